// The part of kriging that depends on the values: P y, and the grid point that it favours.
#pragma once

#include "wwb/kriging/contrasts.hpp"

namespace wwb::WWB_ISA {

// What an update reads of the last measurement, gathered once for all the episodes that made it.
template <class Group>
struct LastStep {
  const Contrasts<Group>& contrasts;
  int size, groups, last_point;
  const Group *contrast, *inverse_diagonal;  // of the first group; the others follow
  double tie, floor;

  LastStep(Contrasts<Group>& all, const KrigingSettings& settings)
      : contrasts(all),
        size(all.size()),
        groups(all.groups()),
        last_point(all.points() - 1),
        contrast(size > 1 ? all.contrast(size - 1, 0) : nullptr),
        inverse_diagonal(size > 1 ? all.inverse_diagonal() : nullptr),
        tie(1 + settings.loss_tie),
        floor(settings.loss_floor * size) {}
};

// y is the values less the first, times a power of two that keeps its squares finite.
template <class Group>
class Solution {
 public:
  void clear() { size_ = point_ = 0; }
  int size() const { return size_; }  // how many values it accounts for
  double origin() const { return origin_; }
  double scale() const { return scale_; }
  double y(int i) const { return y_[i]; }
  int point() const { return point_; }
  // (P y)_i at that point.
  double weight(int i) const {
    return weights_[point_ / Group::kLanes * capacity_ + i][point_ % Group::kLanes];
  }

  WWB_NOINLINE void reserve(int count, int groups) {
    capacity_ = count, y_.resize(count), weights_.resize(groups * count), clear();
  }

  // Takes in the new measurements, of which `value(i)` gives one, and finds the first grid point
  // whose loss ties with the least. `losses` is left with each group's summed squares.
  void update(const LastStep<Group>& step, auto value, Group* losses) {
    const int last = step.size - 1;
    if (size_ != last || last == 0 || last >= capacity_ || !append(value(last))) [[unlikely]]
      catch_up(step, value);
    size_ = step.size;
    Group low = INFINITY;
    for (int group = 0; group < step.groups; ++group)
      low = min(losses[group] = last ? add_last_contrast(step, group) : 0, low);
    const double threshold = least(low) * step.tie + step.floor * range_ * range_;
    int point = step.last_point;
    for (int group = step.groups - 1; group >= 0; --group) {
      const unsigned tied = lanes_at_most(losses[group], threshold);
      point = tied ? group * Group::kLanes + std::countr_zero(tied) : point;
    }
    point_ = point;
  }

 private:
  static constexpr double kHeadroom = 1e30;  // the range of y stays below this

  // Returns whether the scale still serves.
  bool append(double value) {
    lowest_ = std::min(lowest_, value), highest_ = std::max(highest_, value);
    y_[size_] = (value - origin_) * scale_, range_ = (highest_ - lowest_) * scale_;
    return range_ <= kHeadroom;
  }

  // Brings y up to date, and P y up to the last contrast.
  WWB_NOINLINE WWB_FLATTEN void catch_up(const LastStep<Group>& step, auto value) {
    if (step.size > capacity_) reserve(2 * step.size, step.groups);
    if (size_ == 0) origin_ = lowest_ = highest_ = value(0);
    for (int i = size_; i < step.size; ++i) {
      const double added = value(i);
      lowest_ = std::min(lowest_, added), highest_ = std::max(highest_, added);
    }
    if (size_ == 0 || (highest_ - lowest_) * scale_ > kHeadroom)
      scale_ = scale_for(highest_ - lowest_), size_ = 0;
    range_ = (highest_ - lowest_) * scale_;
    for (int i = size_; i < step.size; ++i) y_[i] = (value(i) - origin_) * scale_;
    for (int group = 0, first = std::max(size_, 1); group < step.groups; ++group) {
      Group* weights = &weights_[group * capacity_];
      if (size_ == 0) weights[0] = 0;
      if (first < step.size - 1)
        step.contrasts.add_product(group, first, step.size - 1, y_.data(), weights);
    }
  }

  // Returns the loss. Leaving out measurement i misses it by (P y)_i / P_ii.
  Group add_last_contrast(const LastStep<Group>& step, int group) {
    const std::ptrdiff_t last = step.size - 1;
    const Group* u = step.contrast + group * (last + 2);
    const Group* inverse = step.inverse_diagonal + group * (last + 1);
    const double* y = y_.data();
    Group *weights = &weights_[group * capacity_], slope = y[last];
    for (std::ptrdiff_t i = 1; i < last; ++i) slope += u[i] * y[i];
    slope *= u[-1], weights[last] = slope;
    Group loss = (slope * inverse[last]) * (slope * inverse[last]);
    for (std::ptrdiff_t i = 0; i < last; ++i) {
      const Group weight = weights[i] + slope * u[i], miss = weight * inverse[i];
      weights[i] = weight, loss += miss * miss;
    }
    return loss;
  }

  double origin_ = 0, scale_ = 1, lowest_ = 0, highest_ = 0, range_ = 0;
  int size_ = 0, capacity_ = 0, point_ = 0;
  Buffer<> y_;
  Buffer<Group> weights_;  // P y, as (groups, capacity)
};

}  // namespace wwb::WWB_ISA
