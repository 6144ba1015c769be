// The part of kriging that depends on which masks were measured, and not on their values.
//
// Measurement n, less its prediction from the earlier ones, is a contrast u_n . y. The contrasts
// are independent and free of the unknown mean, so P = sum of u_n u_n' / var_n. Adding a
// measurement adds one contrast, and nothing is ever inverted.
#pragma once

#include <deque>
#include <memory>

#include "wwb/settings.hpp"
#include "wwb/simd/lanes.hpp"
#include "wwb/tables/masks.hpp"

namespace wwb::WWB_ISA {

// One value for each of eight grid points. Two vectors are two independent chains of arithmetic.
struct Block {
  static constexpr int kCount = 2 * kLanes;
  Lanes low, high;

  static Block all(double x) { return {splat(x), splat(x)}; }
  double operator[](int point) const {
    double value;
    std::memcpy(&value, reinterpret_cast<const char*>(this) + point * sizeof value, sizeof value);
    return value;
  }
  void set(int point, double value) {
    std::memcpy(reinterpret_cast<char*>(this) + point * sizeof value, &value, sizeof value);
  }

  Block operator+(const Block& b) const { return {low + b.low, high + b.high}; }
  Block operator-(const Block& b) const { return {low - b.low, high - b.high}; }
  Block operator*(const Block& b) const { return {low * b.low, high * b.high}; }
  Block operator/(const Block& b) const { return {low / b.low, high / b.high}; }
  Block operator*(double b) const { return {low * b, high * b}; }
  Block at_least(const Block& b) const { return {max(low, b.low), max(high, b.high)}; }
};

// The contrasts of a sequence of masks, at every grid point.
//
// Episodes on different tables often begin with the same purchases, and under a fixed design all
// do. So steps are kept in a tree, and a sequence seen before costs a lookup.
class Contrasts {
 public:
  struct Step {
    Mask mask = kNoMask;
    Block* data = nullptr;
    std::int32_t* choices = nullptr;  // what the design buys next, by grid point, once known
    Step *child = nullptr, *sibling = nullptr;
  };

  Contrasts(int factors, const KrigingSettings& settings, bool remember)
      : nugget_count_(int(settings.nuggets.size())),
        points_(int(settings.profiles.size()) / (factors + 1) * nugget_count_),
        groups_((points_ + Block::kCount - 1) / Block::kCount),
        distances_(factors + 1),
        kernel_(groups_ * distances_),
        nugget_(groups_) {
    for (int lane = 0; lane < groups_ * Block::kCount; ++lane) {
      const int point = std::min(lane, points_ - 1), group = lane / Block::kCount;
      nugget_[group].set(lane % Block::kCount, settings.nuggets[point % nugget_count_]);
      for (int distance = 0; distance < distances_; ++distance) {
        kernel_[group * distances_ + distance].set(
            lane % Block::kCount, settings.profiles[point / nugget_count_ * distances_ + distance]);
      }
    }
    if (remember) {
      kept_data_.reset(new Block[kKeptBlocks]);
      kept_choices_.reset(new std::int32_t[kKeptSteps * points_]);
      kept_.reserve(kKeptSteps);
    }
  }

  int points() const { return points_; }
  int groups() const { return groups_; }
  int size() const { return int(path_.size()); }
  Mask mask(int n) const { return path_[n]->mask; }
  std::int32_t* choices() const { return path_.back()->choices; }

  // Step n holds, for each group of points: 1 / var_n, then u_n, then 1 / diag(P).
  const Block& precision(int n, int group) const { return *block(n, group); }
  const Block* contrast(int n, int group) const { return block(n, group) + 1; }
  const Block* inverse_diagonal(int n, int group) const { return block(n, group) + n + 2; }

  // Writes u_n at one grid point, and returns its 1 / var_n.
  double copy_contrast(int n, int point, double* u) const {
    const int group = point / Block::kCount, lane = point % Block::kCount;
    const Block* all = contrast(n, group);
    for (int i = 0; i <= n; ++i) u[i] = all[i][lane];
    return precision(n, group)[lane];
  }

  void clear() {
    path_.clear();
    last_kept_ = &root_;
    allowance_ = kept_data_ ? kKeptPerEpisode : 0;
    if (full_) kept_.clear(), root_.child = nullptr, kept_blocks_ = 0, full_ = false;
  }

  void truncate(int count) { path_.resize(count), last_kept_ = nullptr; }

  void push(Mask mask) {
    for (Step* step = last_kept_ ? last_kept_->child : nullptr; step; step = step->sibling) {
      if (step->mask == mask) return path_.push_back(last_kept_ = step);
    }
    path_.push_back(new_step());
    path_.back()->mask = mask;
    for (int group = 0; group < groups_; ++group) extend(group);
  }

  // Adds P x to `out` and returns x' P x, for the part of P made of contrasts [first, last).
  // Taking several contrasts a pass, as many as registers allow, spares loads of x and stores.
  template <int kRows = 4>
  Block add_product(int group, int first, int last, const auto* x, Block* out) const {
    Block energy = Block::all(0);
    for (; first + kRows <= last; first += kRows) {
      const Block* u[kRows];
      Block slope[kRows];
      unrolled<kRows>([&](int r) { u[r] = contrast(first + r, group), slope[r] = Block::all(0); });
      for (int i = 0; i <= first; ++i) {
        unrolled<kRows>([&](int r) { slope[r] = slope[r] + u[r][i] * x[i]; });
      }
      unrolled<kRows>([&](int r) {
        for (int i = 1; i <= r; ++i) slope[r] = slope[r] + u[r][first + i] * x[first + i];
        const Block covariance = slope[r];
        slope[r] = covariance * precision(first + r, group);
        energy = energy + slope[r] * covariance;
        for (int i = 1; i <= r; ++i) out[first + i] = out[first + i] + slope[r] * u[r][first + i];
      });
      for (int i = 0; i <= first; ++i) {
        Block total = out[i];
        unrolled<kRows>([&](int r) { total = total + slope[r] * u[r][i]; });
        out[i] = total;
      }
    }
    if constexpr (kRows > 1) return energy + add_product<1>(group, first, last, x, out);
    return energy;
  }

 private:
  static constexpr std::size_t kKeptBlocks = (std::size_t{8} << 20) / sizeof(Block);
  static constexpr std::size_t kKeptSteps = 4096;
  // Deep steps are seldom met again, and keeping them all would only sweep the cache.
  static constexpr int kKeptPerEpisode = 1;

  static int blocks_in(int n) { return 2 * n + 3; }
  Block* block(int n, int group) const { return path_[n]->data + group * blocks_in(n); }

  Step* new_step() {
    const std::size_t n = path_.size(), blocks = groups_ * blocks_in(int(n));
    if (last_kept_ && allowance_-- > 0) {
      full_ = kept_.size() == kKeptSteps || kept_blocks_ + blocks > kKeptBlocks;
      if (!full_) {
        std::int32_t* choices = kept_choices_.get() + kept_.size() * points_;
        std::fill_n(choices, points_, kNoMask);
        kept_.push_back(
            {kNoMask, kept_data_.get() + kept_blocks_, choices, nullptr, last_kept_->child});
        kept_blocks_ += blocks;
        return last_kept_ = last_kept_->child = &kept_.back();
      }
    }
    last_kept_ = nullptr;
    while (scratch_.size() <= n) {
      scratch_data_.emplace_back(new Block[groups_ * blocks_in(int(scratch_.size()))]);
      scratch_.push_back({.data = scratch_data_.back().get()});
    }
    return &scratch_[n];
  }

  // Kriging on differences from the first measurement, which removes the unknown mean.
  [[gnu::flatten]] void extend(int group) {
    const int n = size() - 1;
    Block *u = block(n, group) + 1, *inverse = u + n + 1;
    const Block one = Block::all(1);
    u[n] = one;
    if (n == 0) return;

    const Block* kernel = &kernel_[group * distances_];
    const auto between = [&](int i, int j) { return kernel[factors_on(mask(i) ^ mask(j))]; };
    Block* cross = inverse;  // free until the end
    for (int i = 0; i < n; ++i) cross[i] = between(i, 0) - between(i, n), u[i] = Block::all(0);
    cross[0] = cross[0] + nugget_[group];
    u[0] = Block::all(-1);
    Block variance = cross[0] * 2.0 - add_product(group, 1, n, cross, u);
    // In exact arithmetic the nugget alone keeps the variance above this.
    variance = variance.at_least(nugget_[group]);
    const Block weight = *block(n, group) = one / variance;

    const Block* before = inverse_diagonal(n - 1, group);
    for (int i = 0; i < n; ++i) {
      inverse[i] = n == 1 ? variance : before[i] / (one + before[i] * u[i] * u[i] * weight);
    }
    inverse[n] = variance;
  }

  int nugget_count_, points_, groups_, distances_;
  std::vector<Block> kernel_, nugget_;
  std::vector<Step*> path_;

  std::deque<Step> scratch_;
  std::vector<std::unique_ptr<Block[]>> scratch_data_;

  Step root_;
  Step* last_kept_ = nullptr;
  std::vector<Step> kept_;
  std::unique_ptr<Block[]> kept_data_;
  std::unique_ptr<std::int32_t[]> kept_choices_;
  std::size_t kept_blocks_ = 0;
  int allowance_ = 0;
  bool full_ = false;
};

}  // namespace wwb::WWB_ISA
