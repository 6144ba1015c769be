// The episode loop: anchors, purchases, and a score at each budget.
#pragma once

#include "wwb/episodes/checkpoint.hpp"
#include "wwb/kernels.hpp"
#include "wwb/tables/scores.hpp"

namespace wwb::WWB_ISA {

// One thread's workspace for a batch. Nothing is allocated once it exists.
class Episodes {
 public:
  Episodes(const EpisodeBatch& batch, Stepper& stepper)
      : batch_(batch),
        cube_(batch.cube),
        stepper_(stepper),
        scorer_(cube_.factors, batch.settings),
        open_(cube_.size()),
        known_(cube_.size()),
        table_(cube_.size()) {
    for (Mask mask = 0; mask < cube_.size(); ++mask) {
      classes_ += open_[mask] = cube_.canonical(mask) == mask;
    }
    measured_.reserve(batch.budgets.back() + 2);
  }

  void operator()(std::int64_t first, std::int64_t last) {
    for (std::int64_t episode = first; episode < last; ++episode) run(episode);
  }

 private:
  static constexpr int kAnchors = 2;
  // From this many factors, or budgets to predict for, one episode may keep Ctrl-C waiting.
  static constexpr int kSlowFactors = 7, kSlowBudgets = 8;

  void run(std::int64_t episode) {
    const std::int64_t seed = episode / batch_.table_count, task = episode % batch_.table_count;
    const std::int64_t episodes = batch_.table_count * std::ssize(batch_.seeds);
    const double* truth = batch_.tables + task * cube_.size();
    const Mask* order = batch_.orders ? batch_.orders + seed * batch_.order_seed_stride +
                                            task * batch_.order_table_stride
                                      : nullptr;
    stepper_.reset(batch_.seeds[seed]);
    measure(truth, 0);
    measure(truth, cube_.size() - 1);
    for (std::int64_t i = 0; i < std::ssize(batch_.budgets); ++i) {
      while (bought() < std::min(batch_.budgets[i], classes_ - kAnchors)) {
        const Mask mask = order ? order[bought()] : stepper_.propose(open_, {});
        if (mask == kNoMask) break;
        measure(truth, mask);
        if (cube_.factors >= kSlowFactors) checkpoint();
      }
      if (!batch_.scores) continue;
      if (i >= kSlowBudgets) checkpoint();
      predict(truth);
      double* scores = batch_.scores + i * episodes + episode;
      scorer_.score(
          {truth, table_.data(), known_.data(), 0, scores, std::ssize(batch_.budgets) * episodes},
          0, 1);
    }
    if (batch_.purchases) {
      Mask* row = batch_.purchases + episode * batch_.budgets.back();
      std::fill(std::copy(measured_.begin() + kAnchors, measured_.end(), row),
                row + batch_.budgets.back(), kNoMask);
    }
    for (const Mask mask : measured_) set_measured(mask, false);
    measured_.clear();
  }

  std::int64_t bought() const { return std::ssize(measured_) - kAnchors; }

  void set_measured(Mask mask, bool measured) {
    open_[cube_.canonical(mask)] = !measured;
    known_[mask] = measured;
  }

  void measure(const double* truth, Mask mask) {
    set_measured(mask, true);
    measured_.push_back(mask);
    stepper_.observe(cube_.canonical(mask), truth[mask]);
  }

  // Clips the estimate, then copies each measurement to its class.
  void predict(const double* truth) {
    stepper_.predict(table_);
    const double lowest = batch_.lowest, highest = batch_.highest;
    for (double& value : table_) value = std::min(std::max(value, lowest), highest);
    if (cube_.representative.empty()) return;
    for (const Mask mask : measured_) table_[cube_.canonical(mask)] = truth[mask];
    for (Mask mask = 0; mask < cube_.size(); ++mask) table_[mask] = table_[cube_.canonical(mask)];
  }

  const EpisodeBatch& batch_;
  Cube cube_;
  Stepper& stepper_;
  Scorer scorer_;
  std::int64_t classes_ = 0;
  std::vector<std::uint8_t> open_, known_;
  Aligned table_;
  std::vector<Mask> measured_;
};

}  // namespace wwb::WWB_ISA
