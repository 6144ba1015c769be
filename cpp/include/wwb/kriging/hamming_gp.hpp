// The Hamming GP's design: buy the mask whose measurement removes the most variance.
#pragma once

#include <numeric>

#include "wwb/kriging/gain_terms.hpp"
#include "wwb/kriging/pool.hpp"

namespace wwb::WWB_ISA {

class VarianceGain {
 public:
  VarianceGain(Cube cube, const KrigingSettings& settings, std::span<const ProductKernel> kernels)
      : cube_(cube),
        settings_(settings),
        kernels_(kernels),
        gains_(ProductKernel::each_of(settings.levels, settings.gains)),
        count_(int(settings.pool.size())),
        padded_((count_ + Block::kLanes - 1) / Block::kLanes * Block::kLanes),
        rows_(kernels.size()),
        priors_(kernels.size()),
        terms_(grid_points(settings)),
        open_(padded_),
        gain_(padded_) {}

  void rewind(int size) {
    for (const int point : won_) terms_[point]->rewind(size);
  }

  WWB_NOINLINE Mask best(int point, const PointContrasts& contrasts,
                         std::span<const std::uint8_t> open) {
    kernel_ = kernel_at(settings_, point), nugget_ = nugget_at(settings_, point);
    const GainTerms& terms = caught_up(point, contrasts);
    const int first = first_leader(terms, open);
    if (settings_.sampled || terms.removed()[first] > kTrusted * terms.prior_removed())
      return settings_.pool[first];
    return settings_.pool[recount(terms, contrasts, open, first)];
  }

 private:
  static constexpr int kKeptRows = 512;  // up to this pool, every mask's rows are kept
  static constexpr double kTrusted = 1e-5, kRounding = 1e-12;  // as shares of the prior's M

  struct Rows {
    int position = -1;
    Buffer<> numbers;
  };

  // Only the grid point that won needs its gains, so each is caught up when it is asked for.
  const GainTerms& caught_up(int point, const PointContrasts& contrasts) {
    if (!terms_[point])
      terms_[point].emplace(padded_, nugget_, settings_.mean_weight), won_.push_back(point);
    GainTerms& terms = *terms_[point];
    for (int n = terms.size(); n < std::ssize(contrasts.masks); ++n) {
      if (n >= kCheckedMeasurements) checkpoint();
      const MeasuredRows rows = rows_at(n, contrasts.masks[n]);
      if (n > 0) {
        terms.advance(rows, contrasts);
      } else {
        const double* prior = prior_rows();
        terms.start(rows, prior, prior + padded_);
      }
    }
    return terms;
  }

  // Q's row at a position in the pool, where classes merge masks, and else null.
  const double* merged_row(int position) const {
    if (settings_.gain_matrices.empty()) return nullptr;
    return &settings_.gain_matrices[(std::size_t(kernel_) * count_ + position) * count_];
  }

  // Q's diagonal, and K's means.
  const double* prior_rows() {
    Buffer<>& rows = priors_[kernel_];
    if (!rows.empty()) return rows.data();
    rows.resize(2 * padded_, 0.0);
    for (int c = 0; c < count_; ++c) {
      const Mask mask = settings_.pool[c];
      rows[c] = merged_row(c) ? merged_row(c)[c] : gains_[kernel_](mask, mask);
      rows[padded_ + c] = settings_.kernel_means[kernel_ * count_ + c];
    }
    return rows.data();
  }

  // The rows of measurement n. In a large pool, they replace those that it had on another path.
  MeasuredRows rows_at(int n, Mask mask) {
    const int position = position_in(settings_.pool, mask);
    const std::size_t slot = count_ <= kKeptRows ? position : n;
    std::vector<Rows>& kept = rows_[kernel_];
    if (slot >= kept.size()) kept.resize(slot + 1);
    Buffer<>& rows = kept[slot].numbers;
    if (std::exchange(kept[slot].position, position) != position) [[unlikely]] {
      rows.resize(2 * padded_, 0.0);
      kernels_[kernel_].row(mask, settings_.pool, &rows[0]);
      if (merged_row(position)) {
        std::copy_n(merged_row(position), count_, &rows[padded_]);
      } else {
        gains_[kernel_].row(mask, settings_.pool, &rows[padded_]);
      }
    }
    return {position, &rows[0], &rows[padded_]};
  }

  template <class P>
  P gain(const GainTerms& terms, int c, const P& removed) const {
    return removed / max(P::load(terms.variance() + c) + nugget_, settings_.variance_floor);
  }

  // As first_best, a vector at a time.
  WWB_FLATTEN int first_leader(const GainTerms& terms, std::span<const std::uint8_t> open) {
    const std::uint8_t* flags = open.data();
    if (count_ != cube_.size() || count_ != padded_) {
      for (int c = 0; c < count_; ++c) open_[c] = open[settings_.pool[c]];
      flags = open_.data();
    }
    Vector top = -INFINITY;
    for (int c = 0; c < padded_; c += Vector::kLanes) {
      const Vector any = gain(terms, c, Vector::load(terms.removed() + c));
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

  // As the cube fills, M is what is left of a long subtraction. Recomputes those that might win.
  WWB_NOINLINE int recount(const GainTerms& terms, const PointContrasts& contrasts,
                           std::span<const std::uint8_t> open, int leader) {
    const auto gain_with = [&](int c, double removed) {
      return gain(terms, c, Single(removed))[0];
    };
    const double rounding = kRounding * terms.prior_removed();
    const double rival =
        gain_with(leader, terms.removed()[leader] - rounding) * (1 - settings_.gain_tie);
    contenders_.clear();
    for (int c = 0; c < count_; ++c) {
      if (open[settings_.pool[c]] && gain_with(c, terms.removed()[c] + rounding) >= rival)
        contenders_.push_back(c);
    }
    if (contenders_.size() <= 1) return leader;
    std::ranges::fill(gain_, -INFINITY);
    for (const int c : contenders_)
      gain_[c] = gain_with(c, exactly_removed(contrasts, settings_.pool[c]));
    return first_best(settings_.pool, open, gain_.data(), settings_.gain_tie);
  }

  // M(c, c), from the whole column C(., c). That is k(., c) less its prediction, plus a constant.
  double exactly_removed(const PointContrasts& contrasts, Mask candidate) {
    checkpoint();
    const auto masks = contrasts.masks;
    const ProductKernel& k = kernels_[kernel_];
    cross_.resize(masks.size());
    for (std::size_t i = 0; i < masks.size(); ++i)
      cross_[i] = k(masks[i], candidate) - k(masks[i], masks[0]);
    cross_[0] -= nugget_;
    column_.assign(cube_.size(), 0.0);
    column_[candidate] = 1, column_[masks[0]] -= 1;
    double first_weight = 1;
    for (int n = 1; n < std::ssize(masks); ++n) {
      double slope = 0;
      for (int i = 0; i <= n; ++i) slope += contrasts.u(n, i) * cross_[i];
      slope *= contrasts.precision(n), first_weight += slope * contrasts.u(n, 0);
      for (int i = 0; i <= n; ++i) column_[masks[i]] -= slope * contrasts.u(n, i);
    }
    k.convolve(column_.data());
    change_each(column_, [level = column_[masks[0]]](auto value) { return value - level; });
    if (!settings_.gain_matrices.empty()) {
      for (Mask mask = 0; mask < cube_.size(); ++mask)
        column_[mask] = column_[cube_.canonical(mask)];
    }
    // At a measured mask, C is the nugget times that measurement's weight in the prediction.
    const double mean =
        std::reduce(column_.begin(), column_.end()) / double(cube_.size()) + nugget_ * first_weight;
    weighted_ = column_;
    ProductKernel(settings_.levels, settings_.weights, 0).convolve(weighted_.data());
    return std::inner_product(column_.begin(), column_.end(), weighted_.begin(),
                              settings_.mean_weight * mean * mean);
  }

  Cube cube_;
  const KrigingSettings& settings_;
  std::span<const ProductKernel> kernels_;
  std::vector<ProductKernel> gains_;
  int count_, padded_;
  std::vector<std::vector<Rows>> rows_;          // by kernel
  std::vector<Buffer<>> priors_;                 // by kernel
  std::vector<std::optional<GainTerms>> terms_;  // by grid point
  std::vector<int> won_;                         // the points that have terms
  int kernel_ = 0;                               // of the point in hand
  double nugget_ = 0;
  std::vector<std::uint8_t> open_;  // by pool position
  std::vector<int> contenders_;
  Buffer<> gain_, cross_, column_, weighted_;
};

}  // namespace wwb::WWB_ISA
