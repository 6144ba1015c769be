// The kernels of four particles, one in each lane. Between two masks, with t = phi * phi' for
// each factor:  k = prod(1 + t) - 1 + sum(extra * t) + roughness * [they settle on one mask].
#pragma once

#include "wwb/structured/data.hpp"

namespace wwb::WWB_ISA {

class ParticleKernels {
 public:
  // Rows are read this many at a time, so a matrix needs as many to spare.
  static constexpr int kRows = 4;

  ParticleKernels(int factors, const StructuredSettings& settings)
      : d_(factors), settings_(settings) {}

  Lanes noise{};                       // the variance of one measurement
  int floor[kLanes], ceiling[kLanes];  // positions in the settings' offsets

  void decode(const Particle* particles) {
    const auto value = [&](int kind, int factor = 0) {
      const double* prior = &settings_.priors[kind * kPriorLevels];
      const int at = kind + factor * kFactorParameters;
      return each_lane([&](int lane) { return prior[particles[lane][at]]; });
    };
    const Lanes coupling = value(kCoupling), spread = value(kSpread), boost = value(kBoost);
    const Lanes shared_centre = value(kSharedCentre), gating = value(kGating);
    Lanes total = splat(settings_.least_scale);
    gate_count_ = 0;
    for (int f = 0; f < d_; ++f) {
      // (1 + x/64)^64 is as good a prior as exp(x), and costs six products.
      Lanes size = max(1.0 + value(kRelevance, f) * spread * (1.0 / 64), Lanes{});
      for (int i = 0; i < 6; ++i) size *= size;
      size *= coupling;
      // Interactions grow with a factor's size only up to 1; its main effect takes the rest.
      const Lanes excess = 1.0 + size * size, step = 2.0 * size / sqrt(excess);
      const Lanes own_centre = value(kCentre, f);
      off_[f] = -step * where_less(own_centre, splat(INFINITY), own_centre, shared_centre);
      on_[f] = off_[f] + step;
      extra_[f] = excess * (1.0 + boost) - 1.0;
      total += size * size * (1.0 + boost);

      const Lanes codes[] = {value(kGate, f) * gating, value(kSecondGate, f) * gating};
      for (int lane = 0; lane < kLanes; ++lane) {
        for (const Lanes& code : codes) add_gate(lane, f, int(code[lane]));
        if (size[lane] == 0) gates_[gate_count_++] = {lane, 0, 0, bit(f), 0};
      }
    }
    roughness_ = value(kRoughness) * total;
    empty_cell_ = value(kEmptyCell) * total;
    noise = value(kNoise) * total;
    const Lanes warp = value(kWarp);
    const int offsets = int(settings_.offsets.size());
    for (int lane = 0; lane < kLanes; ++lane) {
      floor[lane] = int(warp[lane]) / offsets, ceiling[lane] = int(warp[lane]) % offsets;
    }
  }

  // A mask's row starts with each factor's phi, then the mask that it settles on.
  int width() const { return d_ + 1; }

  // Starts a row for each mask, with room for `solved` more entries.
  void place(std::span<const Mask> masks, int solved, LaneRows& rows) {
    settle(masks);
    rows.reshape(masks.size() + kRows, width() + solved);
    for (std::size_t i = 0; i < masks.size(); ++i) {
      Lanes* row = rows[i];
      Lanes rest = row[d_] = each_lane([&](int lane) { return double(settled_[lane][i]); });
      for (int f = 0; f < d_; ++f) {
        const Lanes place_value = splat(bit(f));
        row[f] = where_less(rest, place_value, off_[f], on_[f]);
        rest = where_less(rest, place_value, rest, rest - place_value);
      }
    }
  }

  // The kernel between `x` and each of kCount rows, less the product of their `solved` entries.
  template <int kCount>
  void covariances(const Lanes* x, const Lanes* rows, std::size_t stride, int solved,
                   Lanes (&out)[kCount]) const {
    const Lanes own = own_variance(x[d_]);
    Lanes product[kCount], rest[kCount];
    for (int r = 0; r < kCount; ++r) {
      product[r] = splat(1);
      rest[r] = where_less(abs(x[d_] - rows[r * stride + d_]), splat(0.5), own, Lanes{});
    }
    for (int f = 0; f < d_; ++f) {
      for (int r = 0; r < kCount; ++r) {
        const Lanes t = x[f] * rows[r * stride + f];
        product[r] += product[r] * t;
        rest[r] += extra_[f] * t;
      }
    }
    for (int r = 0; r < kCount; ++r) rest[r] += product[r] - 1.0;
    for (int j = width(); j < width() + solved; ++j) {
      for (int r = 0; r < kCount; ++r) rest[r] -= x[j] * rows[r * stride + j];
    }
    for (int r = 0; r < kCount; ++r) out[r] = rest[r];
  }

  Lanes covariance(const Lanes* x, const Lanes* y, int solved) const {
    Lanes out[1];
    covariances(x, y, 0, solved, out);
    return out[0];
  }

  // Writes sum(weights[i] * k(z, rows[i])) for each of `masks`. The weights must sum to 0.
  void interpolate(LaneRows& rows, std::span<const Lanes> weights, std::span<const Mask> masks,
                   Lanes* out) {
    const int size = 1 << d_;
    cubes_.zero(2, size);
    Lanes *smooth = cubes_[0], *rest = cubes_[1], slopes[kMaxStructuredFactors] = {};
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const Lanes* row = rows[i];
      const Lanes own = weights[i] * own_variance(row[d_]);
      for (int lane = 0; lane < kLanes; ++lane) {
        smooth[int(row[d_][lane])][lane] += weights[i][lane];
        rest[int(row[d_][lane])][lane] += own[lane];
      }
      for (int f = 0; f < d_; ++f) slopes[f] += weights[i] * row[f] * extra_[f];
    }
    // The product is a Kronecker product of 2 x 2 matrices, so it is applied a factor at a time.
    for (int f = 0; f < d_; ++f) {
      for (int z = 0; z < size; ++z) {
        if (z & bit(f)) continue;
        Lanes &off = smooth[z], &on = smooth[z | bit(f)];
        const Lanes level = off + on, slope = off * off_[f] + on * on_[f];
        off = level + slope * off_[f], on = level + slope * on_[f];
        rest[z] += slopes[f] * off_[f], rest[z | bit(f)] += slopes[f] * on_[f];
      }
    }
    settle(masks);
    for (std::size_t i = 0; i < masks.size(); ++i) {
      out[i] = each_lane([&](int lane) {
        return smooth[settled_[lane][i]][lane] + rest[settled_[lane][i]][lane];
      });
    }
  }

 private:
  // While a mask's `guard` bit equals `level`, its `bit` acts as `rest`.
  struct Gate {
    int lane, guard, level, bit, rest;
  };

  int bit(int factor) const { return 1 << (d_ - 1 - factor); }

  // A code is 4 * (factors from the gated one on to its guard) + 2 * level + rest; 0 is no gate.
  void add_gate(int lane, int factor, int code) {
    if (code == 0) return;
    const int guard = bit((factor + (code >> 2)) % d_);
    gates_[gate_count_++] = {lane, guard, guard * (code >> 1 & 1), bit(factor),
                             bit(factor) * (code & 1)};
  }

  // Puts every inactive factor at rest.
  void settle(std::span<const Mask> masks) {
    given_.assign(masks.begin(), masks.end());
    for (auto& settled : settled_) settled = given_;
    for (const Gate gate : std::span(gates_, gate_count_)) {
      int* settled = settled_[gate.lane].data();
      for (std::size_t i = 0; i < masks.size(); ++i) {
        const int changed = (given_[i] & gate.guard) == gate.level ? gate.bit : 0;
        settled[i] ^= (settled[i] ^ gate.rest) & changed;
      }
    }
  }

  Lanes own_variance(Lanes settled) const {
    return roughness_ + where_less(settled, splat(0.5), empty_cell_, Lanes{});
  }

  int d_;
  const StructuredSettings& settings_;
  Lanes off_[kMaxStructuredFactors], on_[kMaxStructuredFactors], extra_[kMaxStructuredFactors];
  Lanes roughness_{}, empty_cell_{};
  Gate gates_[3 * kLanes * kMaxStructuredFactors];
  int gate_count_ = 0;
  std::vector<int> given_, settled_[kLanes];
  LaneRows cubes_;
};

}  // namespace wwb::WWB_ISA
