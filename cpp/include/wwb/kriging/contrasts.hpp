// The part of kriging that depends on which masks were measured, and not on their values.
//
// Measurement n, less its prediction from the earlier ones, is a contrast u_n . y. The contrasts
// are independent and free of the unknown mean, so P = sum of u_n u_n' / var_n. Adding a
// measurement adds one contrast, and nothing is ever inverted.
#pragma once

#include "wwb/kriging/product_kernel.hpp"
#include "wwb/kriging/running_sums.hpp"

namespace wwb::WWB_ISA {

// From this many measurements, one step takes long enough for Ctrl-C to be looked for.
constexpr int kCheckedMeasurements = 64;

inline int grid_points(const KrigingSettings& settings) {
  return settings.kernels.count * int(settings.nuggets.size());
}

inline int kernel_at(const KrigingSettings& settings, int point) {
  return point / int(settings.nuggets.size());
}
inline double nugget_at(const KrigingSettings& settings, int point) {
  return settings.nuggets[point % int(settings.nuggets.size())];
}

struct Step {
  Buffer<> numbers;  // for each group of points, 1 / var_n and then u_n
  bool fork;         // whether the sequence will come back to just before this step
};

// The contrasts at one grid point.
struct PointContrasts {
  std::span<const Mask> masks;
  const Step* steps;
  int group, lane, lanes;

  double precision(int n) const { return *start(n); }
  double u(int n, int i) const { return start(n)[(i + 1) * lanes]; }
  const double* start(int n) const { return &steps[n].numbers[group * (n + 2) * lanes + lane]; }
};

// The contrasts of a sequence of masks at every grid point. A Group is a pack of grid points.
template <class Group>
class Contrasts {
 public:
  Contrasts(const KrigingSettings& settings, std::span<const ProductKernel> kernels)
      : kernels_(kernels),
        nuggets_(int(settings.nuggets.size())),
        points_(grid_points(settings)),
        groups_((points_ + Group::kLanes - 1) / Group::kLanes),
        distances_(int(settings.kernels.profiles.size() / kernels.size())) {
    for (int group = 0; group < groups_; ++group) {
      nugget_.push_back(Group::by_lane(
          [&](int lane) { return settings.nuggets[point_at(group, lane) % nuggets_]; }));
      for (int distance = 0; distance < distances_; ++distance)
        by_distance_.push_back(kernels_between(group, 0, (Mask{1} << distance) - 1));
    }
    grow();
  }

  int points() const { return points_; }
  int groups() const { return groups_; }
  int size() const { return size_; }
  Mask mask(int n) const { return masks_[n]; }
  PointContrasts at(int point) const {
    return {{masks_.data(), std::size_t(size_)},
            steps_.data(),
            point / Group::kLanes,
            point % Group::kLanes,
            Group::kLanes};
  }

  // Says whether `truncate` will come back to the present length.
  void fork(bool again) { steps_[size_].fork = again; }
  void truncate(int count) { size_ = count, diagonal_.rewind(count), inverted_ = false; }

  void push(Mask mask) {
    const int n = size_++;
    if (size_ == std::ssize(steps_)) grow();
    steps_[size_].fork = inverted_ = false;
    if (n < computed_ && masks_[n] == mask) return;
    if (n >= kCheckedMeasurements) checkpoint();
    masks_[n] = mask, computed_ = size_;
    steps_[n].numbers.resize(groups_ * (n + 2) * Group::kLanes);
    for (int group = 0; group < groups_; ++group) extend(group);
  }

  // 1 / diag(P), as (groups, size). There must be two measurements.
  const Group* inverse_diagonal() {
    if (!inverted_) compute_inverse_diagonal();
    return inverse_.data();
  }

  // Holds u_n, after 1 / var_n at index -1.
  const Group* contrast(int n, int group) const {
    return reinterpret_cast<const Group*>(steps_[n].numbers.data()) + group * (n + 2) + 1;
  }

  // Adds P x to `out` and returns x' P x, for the part of P made of contrasts [first, last).
  // x[0] is taken as 0, and `out` from index `first` as 0.
  WWB_FLATTEN Group add_product(int group, int first, int last, const auto* x, Group* out) const {
    // As many contrasts a pass as registers allow, with those left over taken from the short end.
    constexpr int kRows = 12 / Group::kParts;
    Group energy = 0;
    const int rest = (last - first) % kRows;
    unrolled<kRows - 1>([&]<int kFewer>(Constant<kFewer>) {
      if (rest == kFewer + 1) add_rows<kFewer + 1>(group, first, x, out, energy);
    });
    for (first += rest; first < last; first += kRows) add_rows<kRows>(group, first, x, out, energy);
    return energy;
  }

 private:
  static constexpr int kInvertedTogether = 4;

  // Spare lanes repeat the last point.
  int point_at(int group, int lane) const {
    return std::min(group * Group::kLanes + lane, points_ - 1);
  }

  WWB_NOINLINE Group kernels_between(int group, Mask a, Mask b) const {
    return Group::by_lane([&, last = -1, value = 0.0](int lane) mutable {
      const int kernel = point_at(group, lane) / nuggets_;
      return std::exchange(last, kernel) == kernel ? value : value = kernels_[kernel](a, b);
    });
  }

  template <int kRows>
  void add_rows(int group, int first, const auto* x, Group* out, Group& energy) const {
    const Group* u[kRows];
    Group slope[kRows];
    unrolled<kRows>([&](int r) { u[r] = contrast(first + r, group), slope[r] = x[first + r]; });
    for (int i = 1; i < first; ++i) {
      const Group factor = x[i];
      unrolled<kRows>([&](int r) { slope[r] += u[r][i] * factor; });
    }
    unrolled<kRows>([&]<int kRow>(Constant<kRow>) {
      unrolled<kRow>([&](int i) { slope[kRow] += u[kRow][first + i] * x[first + i]; });
      const Group covariance = slope[kRow];
      slope[kRow] = covariance * u[kRow][-1];
      energy += slope[kRow] * covariance;
    });
    unrolled<kRows>([&]<int kRow>(Constant<kRow>) {
      Group total = slope[kRow];
      unrolled<kRows - 1 - kRow>(
          [&](int r) { total += slope[kRow + 1 + r] * u[kRow + 1 + r][first + kRow]; });
      out[first + kRow] = total;
    });
    for (int i = 0; i < first; ++i) {
      Group total = out[i];
      unrolled<kRows>([&](int r) { total += slope[r] * u[r][i]; });
      out[i] = total;
    }
  }

  WWB_NOINLINE void grow() {
    const std::size_t capacity = std::max<std::size_t>(steps_.size() * 3 / 2, 40);
    masks_.resize(capacity), steps_.resize(capacity), cross_.resize(capacity);
    inverse_.resize(groups_ * capacity);
  }

  // Kriging on differences from the first measurement, which removes the unknown mean.
  WWB_NOINLINE WWB_FLATTEN void extend(int group) {
    const int n = size_ - 1;
    Group *u = const_cast<Group*>(contrast(n, group)), *cross = cross_.data();
    u[n] = 1;
    if (n == 0) return;
    // cross[i] is minus the covariance of differences i and n. Returns the variance of the latter.
    const auto set_cross = [&, masks = masks_.data()](auto k) {
      const Mask first = masks[0], added = masks[n];
      const Group shared = k(first, first) - k(first, added) + nugget_[group];
      for (int i = 1; i < n; ++i) cross[i] = k(masks[i], first) - k(masks[i], added) - shared;
      return shared + (k(added, added) - k(first, added) + nugget_[group]);
    };
    const Group* profile = by_distance_.data() + group * distances_;
    const Group prior =
        distances_ ? set_cross([=](Mask a, Mask b) { return profile[factors_on(a ^ b)]; })
                   : set_cross([&](Mask a, Mask b) { return kernels_between(group, a, b); });
    u[0] = -1;
    // In exact arithmetic the nugget alone keeps the variance above this.
    u[-1] = 1 / max(prior - add_product(group, 1, n, cross, u), nugget_[group]);
  }

  WWB_NOINLINE WWB_FLATTEN void compute_inverse_diagonal() {
    const int groups = groups_;
    for (int n = diagonal_.size(); n < size_; ++n) {
      const bool fork = steps_[n].fork;
      const Group* kept = diagonal_.data();
      Group* sums = diagonal_.advance(fork, groups * (n + kInvertedTogether));
      const Group* before = fork ? kept : sums;
      for (int group = 0; group < groups; ++group) {
        const Group *u = contrast(n, group), precision = n ? u[-1] : 0;
        for (int i = 0, at = group; i < n; ++i, at += groups)
          sums[at] = before[at] + (u[i] * precision) * u[i];
        sums[n * groups + group] = precision;
      }
    }
    for (int group = 0; group < groups; ++group)
      invert(diagonal_.data() + group, groups, size_, &inverse_[group * size_]);
    inverted_ = true;
  }

  // A division takes as long as thirty products, so four numbers share one.
  static void invert(Group* x, int stride, int count, Group* out) {
    unrolled<kInvertedTogether - 1>([&](int i) { x[(count + i) * stride] = 1; });
    for (int i = 0; i < count; i += kInvertedTogether, x += kInvertedTogether * stride) {
      const Group low = x[0] * x[stride], high = x[2 * stride] * x[3 * stride];
      const Group all = 1 / (low * high), inverse[] = {all * high, all * low};
      unrolled<kInvertedTogether>([&](int k) {
        if (i + k < count) out[i + k] = inverse[k / 2] * x[(k ^ 1) * stride];
      });
    }
  }

  std::span<const ProductKernel> kernels_;
  int nuggets_, points_, groups_;
  int distances_;                       // or 0, where the kernels do not depend on distance alone
  Buffer<Group> by_distance_, nugget_;  // as (groups, distances) and (groups)

  int size_ = 0, computed_ = 0;  // steps beyond size_ hold for as long as the same masks follow
  std::vector<Mask> masks_;
  std::vector<Step> steps_;
  RunningSums<Group> diagonal_;  // of P, as (size, groups)
  Buffer<Group> cross_, inverse_;
  bool inverted_ = false;
};

}  // namespace wwb::WWB_ISA
