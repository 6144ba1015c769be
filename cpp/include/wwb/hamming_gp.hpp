// The Hamming GP's design: buy the mask whose measurement removes the most variance.
//
// A candidate c gains N(c) / (C(c, c) + nugget), where N(c) = C(., c)' L C(., c). A measurement
// subtracts g g' / var from C, with g = C(., measured). N and the diagonal follow that step using
// only the rows of K and of Q = K L K at measured masks, so C itself is never formed.
#pragma once

#include <numeric>

#include "wwb/contrasts.hpp"
#include "wwb/pool.hpp"
#include "wwb/walsh.hpp"

namespace wwb::WWB_ISA {

template <int kVectors>
class VarianceGain {
 public:
  VarianceGain(Cube cube, const KrigingSettings& settings, const Contrasts<kVectors>& contrasts)
      : cube_(cube),
        settings_(settings),
        contrasts_(contrasts),
        count_(int(settings.pool.size())),
        padded_(padded_to_lanes(count_)),
        states_(contrasts.points()),
        rows_(settings.profiles.size() / (cube.factors + 1) * count_),
        gain_(padded_) {}

  void clear() {
    for (State& state : states_) state.size = 0;
    if (count_ > kKeptRows) std::ranges::fill(rows_, std::vector<double>{});
  }

  // Only the grid point that won needs its gains, so each is caught up when it is asked for.
  Mask best(int point, std::span<const std::uint8_t> open) {
    select(point);
    State& state = states_[point];
    if (state.size == 0) start(state);
    while (state.size < contrasts_.size()) advance(state, point);

    for (int c = 0; c < padded_; ++c) gain_[c] = gain(state, c, state.spread[c]);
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

  struct State {
    int size = 0;      // measurements taken into account
    double scale = 0;  // the size of Q
    std::vector<double> spread, mean,
        variance;  // N without its constant term; mean of C(., c); C(c, c)
    std::vector<double> contrasts, precisions;  // this point's copy, padded for whole vectors
  };

  static std::size_t contrast_start(int n) {
    const std::size_t whole = n / kLanes;
    return (whole + 1) * kLanes * (whole * kLanes / 2 + n % kLanes);
  }

  double gain(const State& state, int c, double spread) const {
    const double constant = settings_.order_weights[0] * state.mean[c] * state.mean[c];
    return (spread + constant) / std::max(state.variance[c] + nugget_, settings_.variance_floor);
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
      std::vector<double>& row = rows_[kernel_ * count_ + positions_[i]];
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
  void start(State& state) {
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

  // Sets weights_ to P at_measured_, over the first n measurements.
  void solve(const State& state, int n) {
    std::fill_n(weights_.begin(), padded_to_lanes(n), 0.0);
    for (int j = 1; j < n; ++j) {
      const double* u = &state.contrasts[contrast_start(j)];
      Lanes product{};
      for (int i = 0; i <= j; i += kLanes) product += load(u + i) * load(&at_measured_[i]);
      const double slope = sum(product) * state.precisions[j];
      for (int i = 0; i <= j; i += kLanes)
        store(&weights_[i], load(&weights_[i]) + load(u + i) * slope);
    }
  }

  // The covariance of the first measurement with the sum of weights[i] * y[i], noise included.
  double with_first(const double* weights, int n) const {
    double total = weights[0] * nugget_;
    for (int i = 0; i < n; ++i) total += weights[i] * measured_rows_[0][positions_[i]];
    return total;
  }

  void advance(State& state, int point) {
    const int n = state.size++;
    if (std::ssize(state.precisions) <= n) {
      state.precisions.resize(n + 1), state.contrasts.resize(contrast_start(n + 1));
    }
    const PointContrasts<kVectors> source(contrasts_, point);
    double* u = &state.contrasts[contrast_start(n)];
    source.copy_contrast(n, u);
    const double precision = state.precisions[n] = source.precision(n);

    // b = K L g. Then C L g is b less what kriging would predict for it from the earlier masks.
    double* b = gain_.data();
    combine(u, n + 1, padded_, [&](int c, Lanes total) { store(b + c, total); });
    double g_spread = 0;
    for (int i = 0; i <= n; ++i) g_spread += u[i] * (at_measured_[i] = b[positions_[i]]);
    solve(state, n);
    const double b_level = at_measured_[0] - with_first(weights_.data(), n);
    combine(weights_.data(), n, 0,
            [&](int c, Lanes total) { store(b + c, load(b + c) - total - b_level); });

    const double g_level = with_first(u, n + 1), g_mean = state.mean[positions_[n]];
    double *spread = state.spread.data(), *mean = state.mean.data(),
           *variance = state.variance.data();
    combine(u, n + 1, 0, [&](int c, Lanes total) {
      const Lanes g = total - g_level, slope = g * precision;
      store(spread + c, load(spread + c) - slope * (2.0 * load(b + c) - slope * g_spread));
      store(mean + c, load(mean + c) - slope * g_mean);
      store(variance + c, load(variance + c) - slope * g);
    });
  }

  // Hands `use` the weighted sum of n measured rows, read from `offset`, a vector at a time.
  template <int kWidth = 8>
  void combine(const double* weights, int n, int offset, auto use, int c = 0) const {
    for (; c + kWidth * kLanes <= padded_; c += kWidth * kLanes) {
      Lanes total[kWidth] = {};
      for (int i = 0; i < n; ++i) {
        const double* row = measured_rows_[i] + offset + c;
#pragma GCC unroll 8
        for (int v = 0; v < kWidth; ++v) total[v] += load(row + v * kLanes) * weights[i];
      }
#pragma GCC unroll 8
      for (int v = 0; v < kWidth; ++v) use(c + v * kLanes, total[v]);
    }
    if constexpr (kWidth > 1) combine<kWidth / 2>(weights, n, offset, use, c);
  }

  // N(c) without its constant term, from the Walsh coefficients of C(., c).
  double exact_spread(const State& state, int c) {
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
  const Contrasts<kVectors>& contrasts_;
  int count_, padded_;
  std::vector<State> states_;
  std::vector<std::vector<double>> rows_;  // by kernel and pool position: K's row, then Q's
  std::vector<double> gain_, column_;

  // For the grid point in hand.
  int kernel_ = 0;
  double nugget_ = 0;
  std::vector<int> positions_;
  std::vector<const double*> measured_rows_;
  std::vector<double> at_measured_, weights_;
};

}  // namespace wwb::WWB_ISA
