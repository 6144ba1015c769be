// Episodes whose values come from tables, and what is reported of them.
#pragma once

#include "wwb/episodes/episodes.hpp"
#include "wwb/simd/memory.hpp"

namespace wwb::WWB_ISA {

// One thread's access to a batch, whose episodes are numbered seed by seed.
class Reporter {
 public:
  explicit Reporter(const EpisodeBatch& batch) : batch_(batch), table_(batch.cube.size()) {
    if (batch.scores) scorer_ = kTableKernels.scorer(batch.cube.factors, batch.settings);
  }

  const double* table_of(std::int64_t number) const {
    return batch_.tables + number % batch_.table_count * batch_.cube.size();
  }
  const Mask* order_of(std::int64_t number) const {
    if (!batch_.orders) return nullptr;
    return batch_.orders + number / batch_.table_count * batch_.order_seed_stride +
           number % batch_.table_count * batch_.order_table_stride;
  }
  bool wants_estimates() const { return batch_.scores || batch_.estimates; }

  // Reports what `predict(table)` writes, at one budget.
  void report(std::int64_t number, std::int64_t budget, const double* truth, const Path& path,
              auto predict) {
    if (!wants_estimates()) return;
    const std::int64_t episodes = batch_.table_count * std::ssize(batch_.seeds);
    const std::int64_t slot = budget * episodes + number;
    predict(table_);
    path.clip(table_, batch_.bounds);
    if (batch_.estimates) std::ranges::copy(table_, batch_.estimates + slot * table_.size());
    if (!batch_.scores) return;
    // The scorer restores measured cells itself, but not the rest of their classes.
    if (!batch_.cube.representative.empty())
      path.restore_measurements(table_, [&](int i) { return truth[path.masks()[i]]; });
    const std::int64_t stride = std::ssize(batch_.budgets) * episodes;
    scorer_({truth, table_.data(), path.known(), 0, batch_.scores + slot, stride}, 0, 1);
  }

  void finish(std::int64_t number, const Path& path) const {
    if (!batch_.purchases) return;
    Mask* row = batch_.purchases + number * batch_.budgets.back();
    std::fill(std::ranges::copy(path.masks().subspan(batch_.anchors), row).out,
              row + batch_.budgets.back(), kNoMask);
  }

 private:
  const EpisodeBatch& batch_;
  TableScorer scorer_;
  Buffer<> table_;
};

// Plays the episodes of any method, one at a time.
inline Worker table_episodes(const EpisodeBatch& batch, Stepper& stepper) {
  return [&, reporter = Reporter(batch), path = Path(batch.cube, batch.allowed)](
             std::int64_t number, std::int64_t last) mutable {
    for (; number < last; ++number) {
      const double* truth = reporter.table_of(number);
      const auto predict = [&](std::span<double> table) { stepper.predict(table); };
      stepper.reset(batch.seeds[number / batch.table_count]);
      play(
          stepper, path, batch.anchors, reporter.order_of(number), batch.budgets,
          [&](Mask mask) { return truth[mask]; },
          [&](std::int64_t budget) { reporter.report(number, budget, truth, path, predict); });
      reporter.finish(number, path);
    }
  };
}

}  // namespace wwb::WWB_ISA
