// The episode loop: anchors, purchases, and an estimate at each budget.
#pragma once

#include <algorithm>

#include "wwb/episodes/checkpoint.hpp"
#include "wwb/kernels.hpp"
#include "wwb/simd/across.hpp"

namespace wwb::WWB_ISA {

// The masks that an episode has measured, and those that it may still buy.
class Path {
 public:
  Path(Cube cube, std::span<const std::uint8_t> allowed) : cube_(cube), known_(cube.size()) {
    for (Mask mask = 0; mask < cube.size(); ++mask)
      candidates_.push_back(cube.canonical(mask) == mask && (allowed.empty() || allowed[mask]));
    open_ = candidates_, left_ = std::ranges::count(open_, 1);
  }

  Cube cube() const { return cube_; }
  int size() const { return int(masks_.size()); }
  bool is_exhausted() const { return left_ <= 0; }
  Mask anchor() const { return masks_.empty() ? 0 : cube_.size() - 1; }  // the next one
  std::span<const Mask> masks() const { return masks_; }
  std::span<const std::uint8_t> open() const { return open_; }
  const std::uint8_t* known() const { return known_.data(); }

  // Returns the mask's representative.
  Mask take(Mask mask) {
    const Mask representative = cube_.canonical(mask);
    masks_.push_back(mask), known_[mask] = 1;
    left_ -= std::exchange(open_[representative], 0);
    return representative;
  }

  void truncate(int count) {
    for (; size() > count; masks_.pop_back()) {
      const Mask representative = cube_.canonical(masks_.back());
      left_ += candidates_[representative] - open_[representative];
      open_[representative] = candidates_[representative], known_[masks_.back()] = 0;
    }
  }

  // Clips an estimator's table, and gives each class one value.
  void clip(std::span<double> table, Bounds bounds) const {
    change_each(table, [=]<class P>(P value) {
      return min(P(bounds.highest), max(P(bounds.lowest), value));
    });
    spread_over_classes(table);
  }

  void restore_measurements(std::span<double> table, auto value) const {
    for (int i = 0; i < size(); ++i) table[cube_.canonical(masks_[i])] = value(i);
    spread_over_classes(table);
  }

 private:
  void spread_over_classes(std::span<double> table) const {
    for (Mask mask = 0; mask < std::ssize(cube_.representative); ++mask)
      table[mask] = table[cube_.representative[mask]];
  }

  Cube cube_;
  std::vector<std::uint8_t> candidates_, open_, known_;
  std::vector<Mask> masks_;
  std::int64_t left_;
};

// Plays one episode, and calls `reached(i)` once it has spent budget i. `order`, unless null,
// replaces the design.
void play(Stepper& stepper, Path& path, int anchors, const Mask* order,
          std::span<const std::int64_t> budgets, auto measure, auto reached) {
  const auto take = [&](Mask mask) { stepper.observe(path.take(mask), measure(mask)); };
  for (path.truncate(0); path.size() < anchors;) take(path.anchor());
  for (std::int64_t i = 0; i < std::ssize(budgets); ++i) {
    while (checkpoint(), path.size() - anchors < budgets[i] && !path.is_exhausted()) {
      const Mask mask = order ? order[path.size() - anchors] : stepper.propose(path.open(), {});
      if (mask == kNoMask) break;
      take(mask);
    }
    reached(i);
  }
}

inline EpisodeRecord explore(const LoneEpisode& lone, Stepper& stepper, std::span<double> table) {
  Path path(lone.cube, {});
  std::vector<double> values;
  stepper.reset(lone.seed);
  play(
      stepper, path, kAnchors, nullptr, {&lone.budget, 1},
      [&](Mask mask) { return values.emplace_back(lone.measure(mask)); },
      [&](std::int64_t) { stepper.predict(table); });
  path.clip(table, lone.bounds);
  path.restore_measurements(table, [&](int i) { return values[i]; });
  return {{path.masks().begin(), path.masks().end()}, values};
}

}  // namespace wwb::WWB_ISA
