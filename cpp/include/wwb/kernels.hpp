// The entry points, as compiled for one instruction set.
#pragma once

#include <functional>
#include <memory>

#include "wwb/episodes/stepper.hpp"
#include "wwb/settings.hpp"
#include "wwb/simd/dispatch.hpp"

namespace wwb {

// Reads `count` tables of 2^factors values, and writes one row of output for each.
using TableKernel = void(const double* tables, std::int64_t count, int factors, double* out);

// Does the items [first, last) of a batch: tables, or episodes numbered seed by seed.
using Worker = std::function<void(std::int64_t first, std::int64_t last)>;

struct Kernels {
  TableKernel* conditional_effects;
  TableKernel* main_effects;
  TableKernel* pair_interactions;
  TableKernel* walsh_transform;
  TableKernel* variance_by_order;
  TableKernel* effect_extremes;
  TableKernel* table_from_effects;
  Worker (*scorer)(int factors, ScoreSettings settings, const ScoreBatch& batch);

  std::unique_ptr<Stepper> (*kriging)(Cube cube, const KrigingSettings& settings, bool in_batch);
  std::unique_ptr<Stepper> (*leverage)(const LeverageSettings& settings);
  KrigingFit (*kriging_fit)(Cube cube, const KrigingSettings& settings, std::span<const Mask> masks,
                            std::span<const double> values, std::span<double> variance);
  Worker (*episodes)(const EpisodeBatch& batch, Stepper& stepper);
  EpisodeRecord (*explore)(const LoneEpisode& episode, Stepper& stepper, std::span<double> table);
};

WWB_PER_INSTRUCTION_SET(Kernels, kKernels);

#ifndef WWB_ISA
inline const Kernels& kernels() { return WWB_FASTEST_UP_TO_AVX2(kKernels); }
#endif

}  // namespace wwb
