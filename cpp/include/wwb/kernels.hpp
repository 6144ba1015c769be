// The entry points, as compiled for one instruction set.
#pragma once

#include <functional>
#include <memory>

#include "wwb/episodes/stepper.hpp"
#include "wwb/settings.hpp"
#include "wwb/simd/dispatch.hpp"

namespace wwb {

// Does the items [first, last) of a batch: tables, or episodes numbered seed by seed.
using Worker = std::function<void(std::int64_t first, std::int64_t last)>;

// Makes one thread's worker, which writes a row of output for each row of input.
using TableKernel = Worker(const TableBatch& batch);
using TableScorer = std::function<void(const ScoreBatch&, std::int64_t first, std::int64_t last)>;

struct TableKernels {
  TableKernel *conditional_effects, *table_from_effects, *effect_extremes;
  TableKernel *main_effects, *pair_interactions;
  TableKernel *walsh_transform, *inverse_walsh_transform;
  TableKernel *moebius_transform, *subset_sums, *superset_sums;
  TableKernel *shapley_values, *sobol_indices, *variance_by_order;
  // Whether the values are surely finite, and within kMaxMagnitude.
  bool (*is_plausible)(std::span<const double> values);
  TableScorer (*scorer)(int factors, ScoreSettings settings);
  std::unique_ptr<Stepper> (*leverage)(const LeverageSettings& settings);
};

struct EpisodeKernels {
  std::unique_ptr<Stepper> (*kriging)(Cube cube, const KrigingSettings& settings);
  KrigingFit (*kriging_fit)(Cube cube, const KrigingSettings& settings, std::span<const Mask> masks,
                            std::span<const double> values, std::span<double> variance);
  Worker (*episodes)(const EpisodeBatch& batch, Stepper& stepper);
  EpisodeRecord (*explore)(const LoneEpisode& episode, Stepper& stepper, std::span<double> table);
};

WWB_PER_INSTRUCTION_SET(TableKernels, kTableKernels);
WWB_PER_INSTRUCTION_SET(EpisodeKernels, kEpisodeKernels);

}  // namespace wwb
