// The entry points, as compiled for one instruction set.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "wwb/episodes/stepper.hpp"
#include "wwb/settings.hpp"
#include "wwb/structured/settings.hpp"

namespace wwb {

// Reads `count` tables of 2^factors values, and writes one row of output for each.
using TableKernel = void(const double* tables, std::int64_t count, int factors, double* out);

// Called between purchases on a large cube. It throws to abandon the batch.
using Checkpoint = std::function<void()>;

// Does the items [first, last) of a batch: tables, or episodes numbered seed by seed.
using Worker = std::function<void(std::int64_t first, std::int64_t last)>;

struct Kernels {
  std::string_view instruction_set;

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
  std::unique_ptr<Stepper> (*structured)(Cube cube, const StructuredSettings& settings);
  std::vector<Particle> (*structured_particles)(int factors, const StructuredSettings& settings,
                                                std::span<const Mask> masks,
                                                std::span<const double> values, std::uint64_t seed);
  void (*structured_likelihoods)(int factors, const StructuredSettings& settings,
                                 std::span<const Mask> masks, std::span<const double> values,
                                 std::span<const Particle> particles, double* out);
  Worker (*episodes)(const EpisodeBatch& batch, Stepper& stepper, Checkpoint checkpoint);
};

// The fastest set that this processor runs, unless `use_baseline` is in force.
const Kernels& kernels();
void use_baseline(bool baseline);

}  // namespace wwb
