// The part of kriging that depends on which masks were measured, and not on their values.
//
// Measurement n, less its prediction from the earlier ones, is a contrast u_n . y. The contrasts
// are independent and free of the unknown mean, so P = sum of u_n u_n' / var_n. Adding a
// measurement adds one contrast, and nothing is ever inverted.
#pragma once

#include "wwb/episodes/checkpoint.hpp"
#include "wwb/kriging/sequences.hpp"
#include "wwb/settings.hpp"
#include "wwb/simd/pack.hpp"
#include "wwb/tables/masks.hpp"

namespace wwb::WWB_ISA {

// From this many measurements, one step takes long enough for Ctrl-C to be looked for.
constexpr int kCheckedMeasurements = 64;

inline int grid_points(int factors, const KrigingSettings& settings) {
  return int(settings.profiles.size() / (factors + 1) * settings.nuggets.size());
}

// The contrasts at one grid point. Step n holds, for each group of points, 1 / var_n and then u_n.
struct PointContrasts {
  std::span<const Mask> masks;
  const double* const* steps;
  int group, lane, lanes;

  double precision(int n) const { return *start(n); }
  double u(int n, int i) const { return start(n)[(i + 1) * lanes]; }
  const double* start(int n) const { return steps[n] + group * (n + 2) * lanes + lane; }
};

// The contrasts of a sequence of masks at every grid point. A Group is a pack of grid points.
template <class Group>
class Contrasts {
 public:
  Contrasts(int factors, const KrigingSettings& settings, SequenceTree* sequences)
      : points_(grid_points(factors, settings)),
        groups_((points_ + Group::kLanes - 1) / Group::kLanes),
        distances_(factors + 1),
        sequences_(sequences) {
    const int nuggets = int(settings.nuggets.size());
    for (int group = 0; group < groups_; ++group) {
      const auto point = [&](int lane) {
        return std::min(group * Group::kLanes + lane, points_ - 1);
      };
      nugget_.push_back(
          Group::by_lane([&](int lane) { return settings.nuggets[point(lane) % nuggets]; }));
      for (int distance = 0; distance < distances_; ++distance) {
        kernel_.push_back(Group::by_lane([&](int lane) {
          return settings.profiles[point(lane) / nuggets * distances_ + distance];
        }));
      }
    }
  }

  int points() const { return points_; }
  int groups() const { return groups_; }
  int size() const { return size_; }
  PointContrasts at(int point) const {
    return {{masks_.data(), std::size_t(size_)},
            steps_.data(),
            point / Group::kLanes,
            point % Group::kLanes,
            Group::kLanes};
  }

  void clear() {
    size_ = in_diagonal_ = 0;
    node_ = sequences_ ? sequences_->root() : nullptr, expected_ = nullptr;
  }

  void truncate(int count) { size_ = count, node_ = expected_ = nullptr; }

  void push(Mask mask) {
    const int n = size_;
    if (n == capacity_) grow();
    const bool chosen = expected_ && expected_->mask == mask;
    if (node_) node_ = chosen ? expected_ : sequences_->follow(node_, mask);
    masks_[n] = mask, size_ = n + 1, expected_ = nullptr;
    steps_[n] = node_ && node_->contrast ? node_->contrast : compute_step(chosen);
  }

  // What the design buys next at this grid point. `choose` is asked only if that is not known.
  Mask choice(int point, auto choose) {
    if (!node_) return choose();
    std::uint16_t& next = node_->next[point];
    if (next == 0) {
      const Mask mask = choose();
      next = sequences_->number_of(sequences_->follow(node_, mask));
      if (next == 0) return mask;
    }
    expected_ = sequences_->numbered(next);
    return expected_->mask;
  }

  // 1 / diag(P), as (groups, size). There must be two measurements.
  const Group* inverse_diagonal() {
    const bool kept = node_ && node_->inverse_diagonal;
    return as_groups(kept ? node_->inverse_diagonal : compute_inverse_diagonal());
  }

  // Adds P x to `out` and returns x' P x, for the part of P made of contrasts [first, last).
  WWB_FLATTEN Group add_product(int group, int first, int last, const auto* x, Group* out) const {
    // As many contrasts a pass as registers allow, with those left over taken from the short end.
    constexpr int kRows = std::bit_floor(unsigned{12 / Group::kParts});
    Group energy = 0;
    for (; (last - first) % kRows != 0; ++first) add_rows<1>(group, first, x, out, energy);
    for (; first < last; first += kRows) add_rows<kRows>(group, first, x, out, energy);
    return energy;
  }

 private:
  static constexpr int kInvertedTogether = 4;

  static Group* as_groups(double* numbers) { return reinterpret_cast<Group*>(numbers); }
  const Group* step(int n, int group) const {
    return reinterpret_cast<const Group*>(steps_[n]) + group * (n + 2);
  }

  template <int kRows>
  void add_rows(int group, int first, const auto* x, Group* out, Group& energy) const {
    const Group* u[kRows];
    Group slope[kRows];
    unrolled<kRows>([&](int r) { u[r] = step(first + r, group) + 1, slope[r] = 0; });
    for (int i = 0; i <= first; ++i) {
      const Group factor = x[i];
      unrolled<kRows>([&](int r) { slope[r] += u[r][i] * factor; });
    }
    unrolled<kRows>([&]<int kRow>(std::integral_constant<int, kRow>) {
      unrolled<kRow>([&](int i) { slope[kRow] += u[kRow][first + 1 + i] * x[first + 1 + i]; });
      const Group covariance = slope[kRow];
      slope[kRow] = covariance * u[kRow][-1];
      energy += slope[kRow] * covariance;
      unrolled<kRow>([&](int i) { out[first + 1 + i] += slope[kRow] * u[kRow][first + 1 + i]; });
    });
    for (int i = 0; i <= first; ++i) {
      Group total = out[i];
      unrolled<kRows>([&](int r) { total += slope[r] * u[r][i]; });
      out[i] = total;
    }
  }

  WWB_NOINLINE void grow() {
    capacity_ = std::max(capacity_ * 3 / 2, 40);
    masks_.resize(capacity_), steps_.resize(capacity_), own_steps_.resize(capacity_);
    cross_.resize(capacity_);
    diagonal_.resize(groups_ * (capacity_ + kInvertedTogether));
    own_inverse_.resize(groups_ * capacity_ * Group::kLanes);
    in_diagonal_ = 0;
  }

  WWB_NOINLINE const double* compute_step(bool chosen) {
    const int n = size_ - 1, count = groups_ * (n + 2) * Group::kLanes;
    if (n >= kCheckedMeasurements) checkpoint();
    if (node_) node_->visits += chosen ? 1 : SequenceTree::kGivenVisit;
    double* numbers = node_ ? sequences_->room_for(*node_, count) : nullptr;
    if (numbers) {
      node_->contrast = numbers;
    } else {
      own_steps_[n].resize(count), numbers = own_steps_[n].data();
    }
    for (int group = 0; group < groups_; ++group)
      extend(group, as_groups(numbers) + group * (n + 2));
    return numbers;
  }

  // Kriging on differences from the first measurement, which removes the unknown mean.
  WWB_FLATTEN void extend(int group, Group* out) {
    const int n = size_ - 1;
    Group *u = out + 1, *cross = cross_.data();
    u[n] = 1;
    if (n == 0) return;
    const Group* kernel = &kernel_[group * distances_];
    const Mask* masks = masks_.data();
    for (int i = 0; i < n; ++i) {
      cross[i] = kernel[factors_on(masks[i] ^ masks[0])] - kernel[factors_on(masks[i] ^ masks[n])];
      u[i] = i == 0 ? -1 : 0;
    }
    cross[0] += nugget_[group];
    const Group variance = cross[0] * 2 - add_product(group, 1, n, cross, u);
    // In exact arithmetic the nugget alone keeps the variance above this.
    out[0] = 1 / max(variance, nugget_[group]);
  }

  WWB_NOINLINE WWB_FLATTEN double* compute_inverse_diagonal() {
    double* numbers =
        node_ ? sequences_->room_for(*node_, groups_ * size_ * Group::kLanes) : nullptr;
    if (numbers) node_->inverse_diagonal = numbers;
    if (!numbers) numbers = own_inverse_.data();
    for (int group = 0; group < groups_; ++group) {
      Group* diagonal = &diagonal_[group * (capacity_ + kInvertedTogether)];
      if (in_diagonal_ == 0) diagonal[0] = 0;
      for (int n = std::max(in_diagonal_, 1); n < size_; ++n) {
        const Group precision = *step(n, group), *u = step(n, group) + 1;
        for (int i = 0; i < n; ++i) diagonal[i] += (u[i] * precision) * u[i];
        diagonal[n] = precision;
      }
      invert(diagonal, size_, as_groups(numbers) + group * size_);
    }
    in_diagonal_ = size_;
    return numbers;
  }

  // A division takes as long as thirty products, so four numbers share one.
  static void invert(Group* x, int count, Group* out) {
    unrolled<kInvertedTogether - 1>([&](int i) { x[count + i] = 1; });
    for (int i = 0; i < count; i += kInvertedTogether) {
      const Group low = x[i] * x[i + 1], high = x[i + 2] * x[i + 3], all = 1 / (low * high);
      const Group inverse[] = {all * high, all * low};
      unrolled<kInvertedTogether>([&](int k) {
        if (i + k < count) out[i + k] = inverse[k / 2] * x[i + (k ^ 1)];
      });
    }
  }

  int points_, groups_, distances_;
  Buffer<Group> kernel_, nugget_;  // as (groups, distances) and (groups)

  SequenceTree* sequences_;                                   // or null
  SequenceTree::Node *node_ = nullptr, *expected_ = nullptr;  // this sequence, and its likely next

  int size_ = 0, capacity_ = 0;
  std::vector<Mask> masks_;
  std::vector<const double*> steps_;
  std::vector<Buffer<>> own_steps_;  // for those that the tree does not keep
  Buffer<Group> cross_, diagonal_;
  int in_diagonal_ = 0;  // how many steps diagonal_ accounts for
  Buffer<> own_inverse_;
};

}  // namespace wwb::WWB_ISA
