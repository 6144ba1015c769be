// A group of Gaussian processes on a latent scale, each with its level and its amplitude integrated
// out. A sampler changes a few parameters at a time, so only what they touch is worked out again.
#pragma once

#include "wwb/structured/kernel.hpp"

namespace wwb::WWB_ISA {

// The latent scale of a value y is log((1 + y / below) / (1 - y / (1 + above))).
struct Warp {
  Wide floor, ceiling;  // 1 / below and 1 / (1 + above)

  WWB_INLINE Wide latent(const Wide& y) const {
    return log((y * floor + 1.f) / (1.f - y * ceiling));
  }
  WWB_INLINE Wide slope(const Wide& y) const {
    return (floor + ceiling) / ((y * floor + 1.f) * (1.f - y * ceiling));
  }
  WWB_INLINE Wide value(const Wide& latent) const {
    const Wide ratio = exp(latent);
    return (ratio - 1.f) / (ratio * ceiling + floor);
  }
};

class Processes {
 public:
  ParticleKernels kernels;
  Placed placed;
  Cholesky cholesky;
  Warp warp;
  // Variances, before the amplitude. Plain noise is added to the values, and not on the latent
  // scale.
  Wide noise, plain_noise, block_shift;
  Wide level, precision, amplitude;          // the level's estimate and its precision
  std::vector<Wide> latent, slopes, errors;  // for each measurement

  explicit Processes(const StructuredSettings& settings)
      : kernels(settings), settings_(settings), d_(settings.factors()), stale_(d_) {}

  const TrainingData& data() const { return *data_; }
  int size() const { return data_->size(); }
  // The constant and the values less their level, each times the inverse of the Cholesky factor.
  const Wide* ones() const { return cholesky.rows[size()]; }
  const Wide* white() const { return cholesky.rows[size() + 1]; }

  // Both must stay where they are until the next call.
  void attach(const WideWords* particle, const TrainingData& data) {
    data_ = &data;
    kernels.attach(particle);
    cholesky.rows.reshape(size() + 2);
    room(latent, size()), room(slopes, size()), room(errors, size());
    kernels.decode_tables();
    std::ranges::fill(stale_, kFresh);
    stale_factors_.clear();
    stale_shared_ = stale_gates_ = stale_warp_ = true;
    thaw();
  }

  // Says that a slot of the particle has another value.
  void changed(int slot) {
    kernels.look_up(slot);
    if (slot >= kSharedParameters) {
      const int f = (slot - kSharedParameters) / kFactorParameters;
      const bool table = slot >= slot_of(f, kCentre) && settings_.levels[f] > 2;
      if (stale_[f] == kFresh) stale_factors_.push_back(f);
      stale_[f] |= table ? kStaleTable : kStaleFactor;
    } else if (slot <= kGating) {
      stale_shared_ = true, stale_gates_ |= slot == kGating;
      thaw();
    } else if (slot >= kFloor) {
      stale_warp_ = true;
    }
  }

  // Keeps the terms of all other factors, until `thaw` or a change that touches every factor.
  void freeze_all_but(std::span<const int> moving) {
    update();
    moving_.clear(), still_.clear();
    for (int f = 0; f < d_; ++f) {
      (std::ranges::count(moving, f) ? moving_ : still_).add(f, settings_);
    }
    products_.reshape(size()), totals_.reshape(size());
    for (int a = 0; a < size(); ++a) {
      kernels.start_row(still_, placed, a);
      for (int b = 0; b <= a; b += kWideRows) {
        Wide product[kWideRows], total[kWideRows];
        WWB_UNROLL
        for (int r = 0; r < kWideRows; ++r) product[r] = 1.f, total[r] = 0.f;
        kernels.accumulate(still_, placed, a, placed, b, product, total);
        WWB_UNROLL
        for (int r = 0; r < kWideRows; ++r)
          products_[a][b + r] = product[r], totals_[a][b + r] = total[r];
      }
    }
    frozen_ = true;
  }
  void thaw() { frozen_ = false; }

  // Conditions on the measurements, and returns the log likelihood, up to a constant.
  Wide fit() {
    update();
    const int n = size();
    const Wide total = kernels.decode_variances();
    noise = kernels.value(kNoise) * total;
    plain_noise = kernels.value(kPlainNoise) * total * plain_scale_;
    fill_kernel(total);
    Wide squares = 0.f, cost = weigh_noise(squares);
    Wide *ones = cholesky.rows[n], *white = cholesky.rows[n + 1];
    for (int j = 0; j < n; ++j) ones[j] = 1.f, white[j] = latent[j] - latent[0];
    cost += cholesky.factorise(n, 2, errors.data());

    precision = n > 0 ? dot(ones, ones, n) : 1.f;
    level = dot(ones, white, n) / precision;
    for (int j = 0; j < n; ++j) white[j] -= level * ones[j], squares += white[j] * white[j];
    if (n > 0) level += latent[0];
    // Equal values favour no particle, and any amplitude will do for choosing a run.
    if (!any(squares > 0.f)) return amplitude = kFlatAmplitude, 0.f;
    const float dof = float(data_->dof);
    amplitude = sqrt(squares * (1 / dof));
    cost += log(squares) * dof + log(precision);
    const Wide valid = where(precision > 0.f, squares * precision, INFINITY);
    return where(valid < INFINITY, log_slopes_ - cost * 0.5f, kImpossible);
  }

  // The variance of one measurement's noise on the latent scale.
  // Plain noise follows the warp's slope only so far, or a tight bound would excuse any value at
  // it.
  WWB_INLINE Wide noise_at(int j) const {
    const Wide stretch = slopes[j] * slopes[j];
    return noise + plain_noise * stretch / (stretch * plain_scale_ * settings_.plain_limit + 1.f);
  }

  static constexpr float kImpossible = -1e30f;

 private:
  enum Staleness : std::uint8_t { kFresh = 0, kStaleFactor = 1, kStaleTable = 2 };
  static constexpr float kFlatAmplitude = 1e-3f, kNearness = 0.5f;

  void update() {
    if (stale_shared_) kernels.decode_shared();
    if (stale_gates_) {
      for (int f = 0; f < d_; ++f) kernels.decode_factor(f);
      kernels.place(data_->runs, placed);
    } else if (stale_shared_) {
      for (int f = 0; f < d_; ++f) {
        if (!(stale_[f] & kStaleFactor)) kernels.rescale_factor(f, placed);
      }
    }
    for (const int f : stale_factors_) {
      if (stale_[f] & kStaleTable) kernels.decode_table(f);
      if (stale_[f] & kStaleFactor && !stale_gates_) {
        kernels.decode_factor(f);
        kernels.place_factor<true>(f, placed);
      }
      stale_[f] = kFresh;
    }
    if (stale_warp_) warp_values();
    stale_factors_.clear();
    stale_shared_ = stale_gates_ = stale_warp_ = false;
  }

  void warp_values() {
    Wide floor = kernels.value(kFloor), ceiling = kernels.value(kCeiling);
    if (data_->turned) std::swap(floor, ceiling);
    // Under a long tail, a near floor comes nearer, so that the bulk of the values is spread out.
    if (data_->bulk < 1) {
      floor *= exp(min(max(log(floor) * -kNearness, 0.f), 1.f) * float(std::log(data_->bulk)));
    }
    warp = {1.f / floor, 1.f / (ceiling + 1.f)};
    const Wide span = warp.latent(1.f);
    plain_scale_ = 1.f / (span * span);
    // With the level unknown, n values take n - 1 slopes: the two ends count half each.
    log_slopes_ = log(warp.slope(0.f) * warp.slope(1.f)) * -0.5f;
    LogSum singles;
    for (int j = 0; j < size(); ++j) {
      const TrainingData::Entry& entry = data_->entries[j];
      latent[j] = warp.latent(entry.mean), slopes[j] = warp.slope(entry.mean);
      singles.add_log_of(slopes[j]);
      if (entry.dof > 0) log_slopes_ += log(slopes[j]) * entry.dof;
    }
    log_slopes_ += singles.total();
  }

  void fill_kernel(const Wide& total) {
    for (int a = 0; a < size(); ++a) {
      Wide* out = cholesky.rows[a];
      if (frozen_) {
        kernels.row(moving_, placed, a, placed, 0, a + 1, out, products_[a], totals_[a]);
      } else {
        kernels.row(kernels.all(), placed, a, placed, 0, a + 1, out);
      }
      if (a % 128 == 127) checkpoint();
    }
    if (data_->blocks <= 1) return;
    // The shifts sum to zero, so that the process describes the mean block.
    block_shift = kernels.value(kBlockShift) * total;
    const Wide apart = block_shift * (-1.f / data_->blocks), together = block_shift + apart;
    for (int a = 0; a < size(); ++a) {
      for (int b = 0; b <= a; ++b) {
        cholesky.rows[a][b] +=
            data_->entries[a].block == data_->entries[b].block ? together : apart;
      }
    }
  }

  // Sets each measurement's error. Repeats add their scatter to `squares`, and return their cost.
  Wide weigh_noise(Wide& squares) {
    // Rounding errors grow with the root of the matrix's size, and with the terms in an entry.
    const float jitter = settings_.jitter * std::sqrt(float(size() * (d_ + 6)));
    Wide cost = 0.f;
    for (int j = 0; j < size(); ++j) {
      const TrainingData::Entry& entry = data_->entries[j];
      const Wide variance = noise_at(j);
      errors[j] = variance * (1 / entry.weight) + (cholesky.rows[j][j] + 1.f) * jitter;
      if (entry.dof == 0) continue;
      squares += slopes[j] * slopes[j] * entry.scatter / variance;
      cost += log(variance) * entry.dof;
    }
    return cost;
  }

  const StructuredSettings& settings_;
  int d_;
  const TrainingData* data_ = nullptr;
  std::vector<std::uint8_t> stale_;
  std::vector<int> stale_factors_;
  bool stale_shared_ = true, stale_gates_ = true, stale_warp_ = true, frozen_ = false;
  FactorList moving_, still_;
  Triangle products_, totals_;
  Wide log_slopes_, plain_scale_;
};

// Fitted processes at other runs, on the latent scale. Variances are before the amplitude.
struct Projection {
  static constexpr int kSpare = 4;  // runs that may be read beyond the last
  Placed placed;
  Rows solved;  // covariances with the measurements, whitened
  std::vector<Wide> means, variances, level_loadings;  // loadings on the unknown level

  void project(const Processes& fitted, const RunSet& runs) {
    const int n = fitted.size(), count = runs.size();
    const ParticleKernels& kernels = fitted.kernels;
    kernels.place(runs, placed);
    solved.reshape(count + kSpare, n);
    room(means, count), room(variances, count), room(level_loadings, count + kSpare);
    kernels.matrix(placed, fitted.placed, solved);
    fitted.cholesky.whiten(solved, count);
    const Wide level_std = 1.f / sqrt(fitted.precision), *ones = fitted.ones(),
               *white = fitted.white();
    for (int i = 0; i < count; ++i) {
      const Wide* row = solved[i];
      Wide mean = fitted.level, level_loading = 1.f, variance = kernels.between(placed, i, i);
      for (int j = 0; j < n; ++j) {
        mean += row[j] * white[j], level_loading -= row[j] * ones[j], variance -= row[j] * row[j];
      }
      means[i] = mean, level_loadings[i] = level_loading * level_std;
      variances[i] = max(variance + level_loadings[i] * level_loadings[i], 0.f);
    }
  }
};

}  // namespace wwb::WWB_ISA
