// Episodes whose values come from tables, and what is reported of them.
#pragma once

#include "wwb/episodes/episodes.hpp"
#include "wwb/simd/memory.hpp"
#include "wwb/simd/pack.hpp"

namespace wwb::WWB_ISA {

// One thread's workspace for a batch, with a stepper for each of kTogether episodes.
template <class Method, int kTogether = 1>
class TableEpisodes {
 public:
  TableEpisodes(const EpisodeBatch& batch, Method* steppers)
      : batch_(batch),
        scorer_(kTableKernels.scorer(batch.cube.factors, batch.settings)),
        table_(batch.cube.size()) {
    for (int e = 0; e < kTogether; ++e)
      episodes_.emplace_back(batch.cube, steppers[e], batch.budgets.back());
  }

  // Calls `before(count)` ahead of each round of episodes that are played together.
  void run(std::int64_t first, std::int64_t last, auto before) {
    seed_ = first / batch_.table_count, task_ = first % batch_.table_count;
    for (; first + kTogether <= last; first += kTogether)
      before(kTogether), round<kTogether>(first);
    for (; first < last; ++first) before(1), round<1>(first);
  }

 private:
  template <int kCount>
  WWB_NOINLINE WWB_FLATTEN void round(std::int64_t first) {
    const double* truths[kCount];
    for (int e = 0; e < kCount; ++e) {
      truths[e] = batch_.tables + task_ * batch_.cube.size();
      const std::int64_t row = seed_ * batch_.order_seed_stride + task_ * batch_.order_table_stride;
      episodes_[e].begin(batch_.seeds[seed_], batch_.orders ? batch_.orders + row : nullptr);
      if (++task_ == batch_.table_count) task_ = 0, ++seed_;
    }
    play<kCount>(
        episodes_.data(), batch_.budgets, [&](int e, Mask mask) { return truths[e][mask]; },
        [&](int e, std::int64_t budget) { report(episodes_[e], first + e, budget, truths[e]); });
    for (int e = 0; e < kCount && batch_.purchases; ++e) {
      Mask* row = batch_.purchases + (first + e) * batch_.budgets.back();
      std::fill(std::ranges::copy(episodes_[e].masks().subspan(kAnchors), row).out,
                row + batch_.budgets.back(), kNoMask);
    }
  }

  void report(Episode<Method>& episode, std::int64_t number, std::int64_t budget,
              const double* truth) {
    if (!batch_.scores && !batch_.estimates) return;
    const std::int64_t episodes = batch_.table_count * std::ssize(batch_.seeds);
    const std::int64_t slot = budget * episodes + number;
    episode.estimate(batch_.bounds, table_);
    if (batch_.estimates) std::ranges::copy(table_, batch_.estimates + slot * table_.size());
    if (!batch_.scores) return;
    // The scorer restores measured cells itself, but not the rest of their classes.
    if (!batch_.cube.representative.empty()) episode.restore_measurements(table_);
    const std::int64_t stride = std::ssize(batch_.budgets) * episodes;
    scorer_({truth, table_.data(), episode.known(), 0, batch_.scores + slot, stride}, 0, 1);
  }

  const EpisodeBatch& batch_;
  std::vector<Episode<Method>> episodes_;
  TableScorer scorer_;
  Buffer<> table_;
  std::int64_t seed_ = 0, task_ = 0;  // of the next episode
};

}  // namespace wwb::WWB_ISA
