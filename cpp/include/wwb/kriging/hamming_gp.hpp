// The Hamming GP's design: buy the mask whose measurement removes the most variance.
//
// A candidate c gains N(c) / (C(c, c) + nugget), where N(c) = C(., c)' L C(., c). A measurement
// subtracts g g' / var from C, with g = C(., measured). N and the diagonal follow that step using
// only the rows of K and of Q = K L K at measured masks, so C itself is never formed.
#pragma once

#include <array>

#include "wwb/kriging/contrasts.hpp"
#include "wwb/kriging/pool.hpp"
#include "wwb/tables/walsh.hpp"

namespace wwb::WWB_ISA {

class VarianceGain {
 public:
  VarianceGain(Cube cube, const KrigingSettings& settings, const Contrasts& contrasts)
      : cube_(cube),
        settings_(settings),
        contrasts_(contrasts),
        count_(int(settings.pool.size())),
        padded_(padded_to_lanes(count_)),
        states_(contrasts.points()),
        rows_(settings.profiles.size() / (cube.factors + 1) * count_),
        gain_(padded_),
        covariance_(padded_),
        fit_(padded_) {}

  void clear() {
    for (Gains& state : states_) state.size = 0;
    if (count_ > kKeptRows) std::ranges::fill(rows_, Aligned{});
  }

  // Only the grid point that won needs its gains, so each is caught up when it is asked for.
  Mask best(int point, std::span<const std::uint8_t> open) {
    select(point);
    Gains& state = states_[point];
    if (state.size == 0) start(state);
    while (state.size < contrasts_.size()) advance(state, point);

    for (int c = 0; c < padded_; c += kLanes) {
      store(&gain_[c],
            gain(load(&state.spread[c]), load(&state.mean[c]), load(&state.variance[c])));
    }
    const int first = first_best(settings_.pool, open, gain_.data(), settings_.gain_tie);
    if (settings_.sampled || state.spread[first] > kTrusted * state.scale)
      return settings_.pool[first];

    // As the cube fills, N is what is left of a long subtraction. Recompute those that might win.
    const double doubt = kRounding * state.scale;
    const double rival = gain(state, first, state.spread[first] - doubt) * (1 - settings_.gain_tie);
    for (int c = 0; c < count_; ++c) {
      if (!open[settings_.pool[c]]) continue;
      const bool contends = gain(state, c, state.spread[c] + doubt) >= rival;
      gain_[c] = contends ? gain(state, c, exact_spread(state, c)) : -INFINITY;
    }
    return settings_.pool[first_best(settings_.pool, open, gain_.data(), settings_.gain_tie)];
  }

 private:
  static constexpr int kKeptRows = 256;  // up to this pool, rows are kept between episodes
  static constexpr double kTrusted = 1e-5, kRounding = 1e-12;  // as shares of the prior's N

  struct Gains {
    int size = 0;      // measurements taken into account
    double scale = 0;  // the size of Q
    Aligned spread, mean,
        variance;                   // N without its constant term; mean of C(., c); C(c, c)
    Aligned contrasts, precisions;  // this point's copy, padded for whole vectors
  };

  static std::size_t contrast_start(int n) {
    const std::size_t whole = n / kLanes;
    return (whole + 1) * kLanes * (whole * kLanes / 2 + n % kLanes);
  }

  Lanes gain(Lanes spread, Lanes mean, Lanes variance) const {
    return (spread + settings_.order_weights[0] * mean * mean) /
           max(variance + nugget_, splat(settings_.variance_floor));
  }

  double gain(const Gains& state, int c, double spread) const {
    return gain(splat(spread), splat(state.mean[c]), splat(state.variance[c]))[0];
  }

  // Finds the rows of K and Q at each measured mask, for this point's kernel.
  void select(int point) {
    kernel_ = point / int(settings_.nuggets.size());
    nugget_ = settings_.nuggets[point % settings_.nuggets.size()];
    const int n = contrasts_.size();
    if (std::ssize(positions_) < n) {
      positions_.resize(n), measured_rows_.resize(n);
      at_measured_.resize(padded_to_lanes(n)), weights_.resize(padded_to_lanes(n));
    }
    for (int i = 0; i < n; ++i) {
      positions_[i] = position_in(settings_.pool, contrasts_.mask(i));
      Aligned& row = rows_[kernel_ * count_ + positions_[i]];
      if (row.empty()) {
        row.resize(2 * padded_);
        for (int c = 0; c < count_; ++c) {
          row[c] = by_distance(settings_.profiles, positions_[i], c);
          row[padded_ + c] = gain_kernel(positions_[i], c);
        }
      }
      measured_rows_[i] = row.data();
    }
  }

  double by_distance(const std::vector<double>& profiles, int a, int b) const {
    return profiles[kernel_ * (cube_.factors + 1) +
                    factors_on(settings_.pool[a] ^ settings_.pool[b])];
  }

  double gain_kernel(int a, int b) const {
    if (settings_.gain_matrices.empty()) return by_distance(settings_.gain_profiles, a, b);
    return settings_.gain_matrices[(std::size_t(kernel_) * count_ + a) * count_ + b];
  }

  // After one measurement, C is the covariance of differences from it.
  void start(Gains& state) {
    const int first = positions_[0];
    const double *k = measured_rows_[0], *q = k + padded_;
    const double* means = &settings_.kernel_means[kernel_ * count_];
    state.spread.resize(padded_), state.mean.resize(padded_), state.variance.resize(padded_);
    for (int c = 0; c < count_; ++c) {
      state.spread[c] = gain_kernel(c, c) - 2 * q[c] + q[first];
      state.mean[c] = means[c] - means[first] - k[c] + k[first] + nugget_;
      state.variance[c] = 2 * (k[first] - k[c]) + nugget_;
    }
    state.scale = q[first];
    state.size = 1;
  }

  // A contrast is padded with zeros, so whole vectors may be read.
  static double dot(const double* contrast, const double* x, int count) {
    Lanes total{};
    for (int i = 0; i < count; i += kLanes) total += load(contrast + i) * load(x + i);
    return sum(total);
  }

  // Sets weights_ to P at_measured_, over the first n measurements. Four contrasts in a row have
  // one padded length, so they are taken together.
  [[gnu::flatten]] void solve(const Gains& state, int n) {
    const double* x = at_measured_.data();
    double* out = weights_.data();
    for (int j = 0; j < n; j += kLanes) {
      const double* u = &state.contrasts[contrast_start(j)];
      const int length = j + kLanes;
      Lanes product[kLanes] = {};
      for (int i = 0; i < length; i += kLanes) {
        unrolled<kLanes>([&](int r) { product[r] += load(u + r * length + i) * load(x + i); });
      }
      double slope[kLanes];
      unrolled<kLanes>(
          [&](int r) { slope[r] = j + r < n ? sum(product[r]) * state.precisions[j + r] : 0; });
      store(out + j, Lanes{});
      for (int i = 0; i < length; i += kLanes) {
        Lanes total = load(out + i);
        unrolled<kLanes>([&](int r) { total += load(u + r * length + i) * slope[r]; });
        store(out + i, total);
      }
    }
  }

  void advance(Gains& state, int point) {
    const int n = state.size++;
    if (std::ssize(state.precisions) <= n) {
      const int padded = padded_to_lanes(n + 1);
      state.precisions.resize(padded), state.contrasts.resize(contrast_start(padded));
    }
    double* u = &state.contrasts[contrast_start(n)];
    const double precision = state.precisions[n] = contrasts_.copy_contrast(n, point, u);

    // b = K L g. Then C L g is b less what kriging would predict for it from the earlier masks.
    double *b = gain_.data(), *g = covariance_.data(), *fit = fit_.data();
    combine<1>({u}, n + 1, padded_, {b});
    for (int i = 0; i <= n; ++i) at_measured_[i] = b[positions_[i]];
    solve(state, n);
    weights_[n] = 0;
    combine<2>({u, weights_.data()}, n + 1, 0, {g, fit});

    // Both are differences from the first measurement, whose own noise counts.
    const int first = positions_[0];
    const double g_level = g[first] + u[0] * nugget_;
    const double b_level = b[first] - fit[first] - weights_[0] * nugget_;
    const double g_spread = dot(u, at_measured_.data(), n + 1), g_mean = state.mean[positions_[n]];
    double *spread = state.spread.data(), *mean = state.mean.data();
    double* variance = state.variance.data();
    for (int c = 0; c < padded_; c += kLanes) {
      const Lanes covariance = load(g + c) - g_level, slope = covariance * precision;
      const Lanes pull = load(b + c) - load(fit + c) - b_level;
      store(spread + c, load(spread + c) - slope * (2.0 * pull - slope * g_spread));
      store(mean + c, load(mean + c) - slope * g_mean);
      store(variance + c, load(variance + c) - slope * covariance);
    }
  }

  // Writes weighted sums of the first n measured rows, read from `offset`, in one pass over them.
  template <int kSums, int kWidth = 8 / kSums>
  [[gnu::flatten]] void combine(std::array<const double*, kSums> weights, int n, int offset,
                                std::array<double*, kSums> out, int c = 0) const {
    for (; c + kWidth * kLanes <= padded_; c += kWidth * kLanes) {
      Lanes total[kSums][kWidth];
      unrolled<kSums * kWidth>([&](int v) { total[v % kSums][v / kSums] = Lanes{}; });
      for (int i = 0; i < n; ++i) {
        const double* row = measured_rows_[i] + offset + c;
        unrolled<kWidth>([&](int v) {
          const Lanes part = load(row + v * kLanes);
          unrolled<kSums>([&](int s) { total[s][v] += part * weights[s][i]; });
        });
      }
      unrolled<kWidth>([&](int v) {
        unrolled<kSums>([&](int s) { store(out[s] + c + v * kLanes, total[s][v]); });
      });
    }
    if constexpr (kWidth > 1) combine<kSums, kWidth / 2>(weights, n, offset, out, c);
  }

  // N(c) without its constant term, from the Walsh coefficients of C(., c).
  double exact_spread(const Gains& state, int c) {
    const int n = state.size;
    for (int i = 0; i < n; ++i)
      at_measured_[i] = measured_rows_[i][c] - measured_rows_[i][positions_[0]];
    at_measured_[0] -= nugget_;
    solve(state, n);
    column_.assign(cube_.size(), 0.0);
    column_[settings_.pool[c]] = 1;
    column_[contrasts_.mask(0)] -= 1;
    for (int i = 0; i < n; ++i) column_[contrasts_.mask(i)] -= weights_[i];
    convolve(column_.data(), cube_.size(), &settings_.spectra[kernel_ * (cube_.factors + 1)]);
    if (!settings_.gain_matrices.empty()) {
      for (Mask mask = 0; mask < cube_.size(); ++mask)
        column_[mask] = column_[cube_.canonical(mask)];
    }
    walsh(column_.data(), cube_.size());
    double total = 0;
    for (Mask s = 1; s < cube_.size(); ++s) {
      total += settings_.order_weights[factors_on(s)] * column_[s] * column_[s];
    }
    return total / (double(cube_.size()) * double(cube_.size()));
  }

  Cube cube_;
  const KrigingSettings& settings_;
  const Contrasts& contrasts_;
  int count_, padded_;
  std::vector<Gains> states_;
  std::vector<Aligned> rows_;  // by kernel and pool position: K's row, then Q's
  Aligned gain_, covariance_, fit_, column_;

  // For the grid point in hand.
  int kernel_ = 0;
  double nugget_ = 0;
  std::vector<int> positions_;
  std::vector<const double*> measured_rows_;
  Aligned at_measured_, weights_;
};

}  // namespace wwb::WWB_ISA
