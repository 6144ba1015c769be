// The episode loop: anchors, purchases, and an estimate at each budget.
#pragma once

#include <algorithm>

#include "wwb/episodes/checkpoint.hpp"
#include "wwb/kernels.hpp"
#include "wwb/simd/across.hpp"

namespace wwb::WWB_ISA {

// What one episode has measured, and the stepper that it tells.
template <class Method>
class Episode {
 public:
  Episode(Cube cube, Method& stepper, std::int64_t budget)
      : cube_(cube),
        stepper_(stepper),
        open_(cube.size()),
        known_(cube.size()),
        masks_(budget + kAnchors),
        values_(budget + kAnchors) {
    for (Mask mask = 0; mask < cube_.size(); ++mask) {
      purchasable_ += open_[mask] = cube_.canonical(mask) == mask;
    }
  }

  Cube cube() const { return cube_; }
  std::int64_t purchasable() const { return purchasable_; }

  // `order`, unless null, replaces the design.
  void begin(std::uint64_t seed, const Mask* order) {
    std::uint8_t *open = open_.data(), *known = known_.data();
    const Cube cube = cube_;
    for (const Mask mask : masks()) open[cube.canonical(mask)] = 1, known[mask] = 0;
    count_ = 0, order_ = order;
    stepper_.reset(seed);
  }

  // Returns kNoMask once the order has ended.
  Mask choose() { return order_ ? order_[count_ - kAnchors] : stepper_.propose(open_, {}); }

  void take(Mask mask, double value) {
    const Mask representative = cube_.canonical(mask);
    masks_[count_] = mask, values_[count_] = value, ++count_;
    open_[representative] = 0, known_[mask] = 1;
    stepper_.observe(representative, value);
  }

  // The estimator's own table, clipped, with one value for each class.
  void estimate(Bounds bounds, std::span<double> table) {
    stepper_.predict(table);
    change_each(table, [=]<class P>(P value) {
      return min(P(bounds.highest), max(P(bounds.lowest), value));
    });
    spread_over_classes(table);
  }

  void restore_measurements(std::span<double> table) const {
    for (std::size_t i = 0; i < count_; ++i) table[cube_.canonical(masks_[i])] = values_[i];
    spread_over_classes(table);
  }

  std::span<const Mask> masks() const { return {masks_.data(), count_}; }
  std::span<const double> values() const { return {values_.data(), count_}; }
  const std::uint8_t* known() const { return known_.data(); }

 private:
  void spread_over_classes(std::span<double> table) const {
    for (Mask mask = 0; mask < std::ssize(cube_.representative); ++mask)
      table[mask] = table[cube_.representative[mask]];
  }

  Cube cube_;
  Method& stepper_;
  std::int64_t purchasable_ = -kAnchors;
  std::vector<std::uint8_t> open_, known_;
  std::vector<Mask> masks_;
  std::vector<double> values_;
  std::size_t count_ = 0;
  const Mask* order_ = nullptr;
};

// Plays episodes that have begun, a purchase of each in turn, so that the processor can work on one
// while another waits for memory. `measure(e, mask)` gives a value in episode e, and `reached(e,
// i)` is called once it has spent budget i.
template <int kCount>
void play(auto* episodes, std::span<const std::int64_t> budgets, auto measure, auto reached) {
  // From this many factors, or budgets to predict for, one episode may keep Ctrl-C waiting.
  constexpr int kSlowFactors = 7, kSlowBudgets = 8;
  const Cube cube = episodes->cube();
  for (int e = 0; e < kCount; ++e) {
    for (const Mask anchor : {Mask{0}, cube.size() - 1})
      episodes[e].take(anchor, measure(e, anchor));
  }
  std::int64_t turn = 0;
  for (std::int64_t i = 0; i < std::ssize(budgets); ++i) {
    for (const auto end = std::min(budgets[i], episodes->purchasable()); turn < end; ++turn) {
      for (int e = 0; e < kCount; ++e) {
        const Mask mask = episodes[e].choose();
        if (mask != kNoMask) episodes[e].take(mask, measure(e, mask));
      }
      if (cube.factors >= kSlowFactors) checkpoint();
    }
    if (i >= kSlowBudgets) checkpoint();
    for (int e = 0; e < kCount; ++e) reached(e, i);
  }
}

inline EpisodeRecord explore(const LoneEpisode& lone, Stepper& stepper, std::span<double> table) {
  Episode episode(lone.cube, stepper, lone.budget);
  episode.begin(lone.seed, lone.order);
  play<1>(
      &episode, {&lone.budget, 1}, [&](int, Mask mask) { return lone.measure(mask); },
      [&](int, std::int64_t) { episode.estimate(lone.bounds, table); });
  episode.restore_measurements(table);
  const auto masks = episode.masks();
  const auto values = episode.values();
  return {{masks.begin(), masks.end()}, {values.begin(), values.end()}};
}

}  // namespace wwb::WWB_ISA
