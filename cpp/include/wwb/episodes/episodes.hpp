// The episode loop: anchors, purchases, and an estimate at each budget.
#pragma once

#include <algorithm>

#include "wwb/episodes/checkpoint.hpp"
#include "wwb/kernels.hpp"
#include "wwb/simd/memory.hpp"
#include "wwb/simd/pack.hpp"

namespace wwb::WWB_ISA {

// One episode at a time. `measure(mask)` gives a mask's value.
template <class Method>
class EpisodeLoop {
 public:
  EpisodeLoop(Cube cube, Method& stepper)
      : cube_(cube), stepper_(stepper), open_(cube.size()), known_(cube.size()) {
    for (Mask mask = 0; mask < cube_.size(); ++mask) {
      classes_ += open_[mask] = cube_.canonical(mask) == mask;
    }
  }

  // Calls `reached(i)` once budget i is spent. `order`, unless null, replaces the design.
  void play(std::uint64_t seed, std::span<const std::int64_t> budgets, const Mask* order,
            auto measure, auto reached) {
    for (const Mask mask : masks_) set_measured(mask, false);
    masks_.clear(), values_.clear();
    stepper_.reset(seed);
    for (const Mask anchor : {Mask{0}, cube_.size() - 1}) take(anchor, measure(anchor));
    for (std::int64_t i = 0; i < std::ssize(budgets); ++i) {
      while (bought() < std::min(budgets[i], classes_ - kAnchors)) {
        const Mask mask = order ? order[bought()] : stepper_.propose(open_, {});
        if (mask == kNoMask) break;
        take(mask, measure(mask));
        if (cube_.factors >= kSlowFactors) checkpoint();
      }
      if (i >= kSlowBudgets) checkpoint();
      reached(i);
    }
  }

  // The estimator's own table, clipped, with one value for each class.
  void estimate(Bounds bounds, std::span<double> table) {
    stepper_.predict(table);
    for (double& value : table) value = std::min(std::max(value, bounds.lowest), bounds.highest);
    spread_over_classes(table);
  }

  void restore_measurements(std::span<double> table) const {
    for (std::size_t i = 0; i < masks_.size(); ++i) table[cube_.canonical(masks_[i])] = values_[i];
    spread_over_classes(table);
  }

  const std::vector<Mask>& masks() const { return masks_; }
  const std::vector<double>& values() const { return values_; }
  const std::uint8_t* known() const { return known_.data(); }

 private:
  // From this many factors, or budgets to predict for, one episode may keep Ctrl-C waiting.
  static constexpr int kSlowFactors = 7, kSlowBudgets = 8;

  std::int64_t bought() const { return std::ssize(masks_) - kAnchors; }

  void set_measured(Mask mask, bool measured) {
    open_[cube_.canonical(mask)] = !measured;
    known_[mask] = measured;
  }

  void take(Mask mask, double value) {
    set_measured(mask, true);
    masks_.push_back(mask), values_.push_back(value);
    stepper_.observe(cube_.canonical(mask), value);
  }

  void spread_over_classes(std::span<double> table) const {
    for (Mask mask = 0; mask < std::ssize(cube_.representative); ++mask)
      table[mask] = table[cube_.representative[mask]];
  }

  Cube cube_;
  Method& stepper_;
  std::int64_t classes_ = 0;
  std::vector<std::uint8_t> open_, known_;
  std::vector<Mask> masks_;
  std::vector<double> values_;
};

// One thread's workspace for episodes whose values come from tables.
template <class Method>
class TableEpisodes {
 public:
  TableEpisodes(const EpisodeBatch& batch, Method& stepper)
      : batch_(batch),
        loop_(batch.cube, stepper),
        scorer_(kTableKernels.scorer(batch.cube.factors, batch.settings)),
        table_(batch.cube.size()) {}

  void operator()(std::int64_t first, std::int64_t last) {
    std::int64_t seed = first / batch_.table_count, task = first % batch_.table_count;
    for (; first < last; ++first) {
      run(seed, task);
      if (++task == batch_.table_count) task = 0, ++seed;
    }
  }

 private:
  WWB_FLATTEN void run(std::int64_t seed, std::int64_t task) {
    const std::int64_t episode = seed * batch_.table_count + task;
    const double* truth = batch_.tables + task * batch_.cube.size();
    const Mask* order = batch_.orders ? batch_.orders + seed * batch_.order_seed_stride +
                                            task * batch_.order_table_stride
                                      : nullptr;
    loop_.play(
        batch_.seeds[seed], batch_.budgets, order, [=](Mask mask) { return truth[mask]; },
        [&](std::int64_t budget) { report(budget, episode, truth); });
    if (batch_.purchases) {
      Mask* row = batch_.purchases + episode * batch_.budgets.back();
      std::fill(std::copy(loop_.masks().begin() + kAnchors, loop_.masks().end(), row),
                row + batch_.budgets.back(), kNoMask);
    }
  }

  void report(std::int64_t budget, std::int64_t episode, const double* truth) {
    if (!batch_.scores && !batch_.estimates) return;
    const std::int64_t episodes = batch_.table_count * std::ssize(batch_.seeds);
    const std::int64_t slot = budget * episodes + episode;
    loop_.estimate(batch_.bounds, table_);
    if (batch_.estimates) std::ranges::copy(table_, batch_.estimates + slot * table_.size());
    if (!batch_.scores) return;
    // The scorer restores measured cells itself, but not the rest of their classes.
    if (!batch_.cube.representative.empty()) loop_.restore_measurements(table_);
    scorer_({truth, table_.data(), loop_.known(), 0, batch_.scores + slot,
             std::ssize(batch_.budgets) * episodes},
            0, 1);
  }

  const EpisodeBatch& batch_;
  EpisodeLoop<Method> loop_;
  TableScorer scorer_;
  Buffer<> table_;
};

inline EpisodeRecord explore(const LoneEpisode& episode, Stepper& stepper,
                             std::span<double> table) {
  EpisodeLoop loop(episode.cube, stepper);
  loop.play(episode.seed, {&episode.budget, 1}, episode.order, std::cref(episode.measure),
            [&](std::int64_t) { loop.estimate(episode.bounds, table); });
  loop.restore_measurements(table);
  return {loop.masks(), loop.values()};
}

}  // namespace wwb::WWB_ISA
