// The Hamming GP's design: buy the mask whose measurement removes the most variance.
#pragma once

#include "wwb/kriging/gain_terms.hpp"
#include "wwb/kriging/grid.hpp"
#include "wwb/kriging/pool.hpp"

namespace wwb::WWB_ISA {

class VarianceGain {
 public:
  VarianceGain(Cube cube, const KrigingSettings& settings, const KernelGrid& grid)
      : cube_(cube),
        settings_(settings),
        grid_(grid),
        count_(int(settings.pool.size())),
        padded_((count_ + Block::kLanes - 1) / Block::kLanes * Block::kLanes),
        rows_(grid.kernels() * count_),
        priors_(grid.kernels()),
        open_(padded_),
        gain_(padded_) {}

  void clear() {
    if (count_ > kKeptRows && !points_.empty()) std::ranges::fill(rows_, Buffer<>{});
    points_.clear();
  }

  WWB_NOINLINE Mask best(int point, const PointContrasts& contrasts,
                         std::span<const std::uint8_t> open) {
    const GainTerms& terms = caught_up(point, contrasts);
    const int first = first_leader(terms, point, open);
    if (settings_.sampled || terms.spread()[first] > kTrusted * terms.prior_spread())
      return settings_.pool[first];
    return settings_.pool[recount(terms, point, contrasts, open, first)];
  }

 private:
  static constexpr int kKeptRows = 256;  // up to this pool, rows are kept between episodes
  static constexpr double kTrusted = 1e-5, kRounding = 1e-12;  // as shares of the prior's N

  // Only the grid point that won needs its gains, so each is caught up when it is asked for.
  const GainTerms& caught_up(int point, const PointContrasts& contrasts) {
    const std::size_t slot = std::ranges::find(points_, point) - points_.begin();
    if (slot == terms_.size()) terms_.emplace_back(padded_, settings_.order_weights[0] != 0);
    GainTerms& terms = terms_[slot];
    if (slot == points_.size()) {
      points_.push_back(point);
      const double* prior = prior_rows(point);
      terms.start(rows_at(point, contrasts.masks[0]), grid_.nugget(point), prior, prior + padded_);
    }
    while (terms.size() < std::ssize(contrasts.masks)) {
      if (terms.size() >= kCheckedMeasurements) checkpoint();
      terms.advance(rows_at(point, contrasts.masks[terms.size()]), contrasts);
    }
    return terms;
  }

  double q_entry(int point, int a, int b) const {
    if (settings_.gain_matrices.empty())
      return grid_.gain_profile(point)[factors_on(settings_.pool[a] ^ settings_.pool[b])];
    return settings_.gain_matrices[(std::size_t(grid_.kernel(point)) * count_ + a) * count_ + b];
  }

  // Two rows over the padded pool, worked out when they are first needed.
  const double* two_rows(Buffer<>& rows, auto first, auto second) const {
    if (rows.empty()) [[unlikely]] {
      rows.resize(2 * padded_, 0.0);
      for (int c = 0; c < count_; ++c) rows[c] = first(c), rows[padded_ + c] = second(c);
    }
    return rows.data();
  }

  // Q's diagonal, and K's means.
  const double* prior_rows(int point) {
    const int kernel = grid_.kernel(point);
    return two_rows(
        priors_[kernel], [&](int c) { return q_entry(point, c, c); },
        [&](int c) { return settings_.kernel_means[kernel * count_ + c]; });
  }

  MeasuredRows rows_at(int point, Mask mask) {
    const int position = position_in(settings_.pool, mask);
    const double* rows = two_rows(
        rows_[grid_.kernel(point) * count_ + position],
        [&](int c) { return grid_.profile(point)[factors_on(mask ^ settings_.pool[c])]; },
        [&](int c) { return q_entry(point, position, c); });
    return {position, rows};
  }

  template <class P>
  P gain(const GainTerms& terms, int point, int c, const P& spread) const {
    const P mean = P::load(terms.mean() + c);
    return (spread + settings_.order_weights[0] * mean * mean) /
           max(P::load(terms.variance() + c) + grid_.nugget(point), settings_.variance_floor);
  }

  // As first_best, a vector at a time.
  WWB_FLATTEN int first_leader(const GainTerms& terms, int point,
                               std::span<const std::uint8_t> open) {
    const std::uint8_t* flags = open.data();
    if (count_ != cube_.size() || count_ != padded_) {
      for (int c = 0; c < count_; ++c) open_[c] = open[settings_.pool[c]];
      flags = open_.data();
    }
    Vector top = -INFINITY;
    for (int c = 0; c < padded_; c += Vector::kLanes) {
      const Vector any = gain(terms, point, c, Vector::load(terms.spread() + c));
      const Vector own = where_less(0, Vector::load_flags(flags + c), any, -INFINITY);
      own.store(&gain_[c]), top = max(own, top);
    }
    const double best = greatest(top), threshold = best - settings_.gain_tie * std::abs(best);
    for (int start = 0; start < padded_ && threshold > -INFINITY; start += 64) {
      std::uint64_t tied = 0;
      for (int c = start; c < std::min(start + 64, padded_); c += Vector::kLanes)
        tied |= std::uint64_t{lanes_at_most(threshold, Vector::load(&gain_[c]))} << (c - start);
      if (tied) return start + std::countr_zero(tied);
    }
    return first_best(settings_.pool, open, gain_.data(), settings_.gain_tie);
  }

  // As the cube fills, N is what is left of a long subtraction. Recomputes those that might win.
  WWB_NOINLINE int recount(const GainTerms& terms, int point, const PointContrasts& contrasts,
                           std::span<const std::uint8_t> open, int leader) {
    const auto gain_with = [&](int c, double spread) {
      return gain(terms, point, c, Single(spread))[0];
    };
    const double rounding = kRounding * terms.prior_spread();
    const double rival =
        gain_with(leader, terms.spread()[leader] - rounding) * (1 - settings_.gain_tie);
    contenders_.clear();
    for (int c = 0; c < count_; ++c) {
      if (open[settings_.pool[c]] && gain_with(c, terms.spread()[c] + rounding) >= rival)
        contenders_.push_back(c);
    }
    if (contenders_.size() <= 1) return leader;
    std::ranges::fill(gain_, -INFINITY);
    for (const int c : contenders_)
      gain_[c] = gain_with(c, exact_spread(point, contrasts, settings_.pool[c]));
    return first_best(settings_.pool, open, gain_.data(), settings_.gain_tie);
  }

  // N(c) without its constant term, from the Walsh coefficients of C(., c).
  double exact_spread(int point, const PointContrasts& contrasts, Mask candidate) {
    checkpoint();
    const auto masks = contrasts.masks;
    const double* profile = grid_.profile(point);
    cross_.resize(masks.size());
    for (std::size_t i = 0; i < masks.size(); ++i)
      cross_[i] =
          profile[factors_on(masks[i] ^ candidate)] - profile[factors_on(masks[i] ^ masks[0])];
    cross_[0] -= grid_.nugget(point);
    column_.assign(cube_.size(), 0.0);
    column_[candidate] = 1, column_[masks[0]] -= 1;
    for (int n = 1; n < std::ssize(masks); ++n) {
      double slope = 0;
      for (int i = 0; i <= n; ++i) slope += contrasts.u(n, i) * cross_[i];
      slope *= contrasts.precision(n);
      for (int i = 0; i <= n; ++i) column_[masks[i]] -= slope * contrasts.u(n, i);
    }
    grid_.convolve(point, column_.data());
    if (!settings_.gain_matrices.empty()) {
      for (Mask mask = 0; mask < cube_.size(); ++mask)
        column_[mask] = column_[cube_.canonical(mask)];
    }
    with_fixed_size(cube_.factors, [&](auto d) { transform_in_place<Walsh>(column_.data(), d); });
    double total = 0;
    for (Mask s = 1; s < cube_.size(); ++s)
      total += settings_.order_weights[factors_on(s)] * column_[s] * column_[s];
    return total / (double(cube_.size()) * double(cube_.size()));
  }

  Cube cube_;
  const KrigingSettings& settings_;
  const KernelGrid& grid_;
  int count_, padded_;
  std::vector<Buffer<>> rows_, priors_;  // by kernel and pool position; by kernel
  // The grid points that have won in this episode. Their terms take the same few places each time.
  std::vector<int> points_;
  std::vector<GainTerms> terms_;
  std::vector<std::uint8_t> open_;  // by pool position
  std::vector<int> contenders_;
  Buffer<> gain_, cross_, column_;
};

}  // namespace wwb::WWB_ISA
