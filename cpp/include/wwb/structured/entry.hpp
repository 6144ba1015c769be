// The structured model's entry points, defined in cpp/src/structured.cpp.
// Runs are rows of level codes, and particles are (groups, slots, kGroup) words.
#pragma once

#include <memory>

#include "wwb/episodes/stepper.hpp"
#include "wwb/simd/dispatch.hpp"
#include "wwb/structured/settings.hpp"

namespace wwb {

using Runs = std::span<const Code>;

// Learns kernels and chooses runs. Its answers depend on the seed and the observations alone.
class StructuredSampler {
 public:
  virtual ~StructuredSampler() = default;
  virtual void observe(Runs runs, std::span<const Observation> observations) = 0;
  // The population as it stands, or the several states of it that make a prediction.
  virtual std::vector<std::uint32_t> particles(bool final) = 0;
  // The positions of the `count` candidates that teach most about the conditional effects or,
  // whatever the values, that best balance the design.
  virtual std::vector<int> choose(Runs candidates, Runs pending, int count, bool balance) = 0;
};

// Particles conditioned on observations. Values are on the scale of `TrainingData`, and results
// have a row for each run, and a column for each particle, score or draw.
class StructuredMixture {
 public:
  virtual ~StructuredMixture() = default;
  virtual double origin() const = 0;
  virtual double range() const = 0;
  virtual void likelihoods(float* out) = 0;
  virtual void noises(float* out) = 0;
  virtual void held_out(float* out) = 0;  // a row for each observation
  virtual void keys(Runs runs, std::uint32_t* out) = 0;
  virtual void predict(Runs runs, double* out) = 0;  // one column, in the values' own units
  // The values at (each, particles) standard scores; with scores for it, noise is included.
  virtual void quantiles(Runs runs, std::span<const float> scores,
                         std::span<const float> noise_scores, float* out) = 0;
  // Joint draws. Draw i is from particle i modulo their number, with its amplitude stretched.
  virtual void draws(Runs runs, std::span<const std::uint8_t> noisy,
                     std::span<const float> amplitudes, std::uint64_t seed, float* out) = 0;
};

// Each object refers to the settings, which must outlive it.
struct StructuredKernels {
  std::unique_ptr<Stepper> (*stepper)(Cube cube, const StructuredSettings& settings);
  std::unique_ptr<StructuredSampler> (*sampler)(const StructuredSettings& settings,
                                                std::uint64_t seed);
  std::unique_ptr<StructuredMixture> (*mixture)(const StructuredSettings& settings, Runs runs,
                                                std::span<const Observation> observations,
                                                std::span<const std::uint32_t> particles);
};

WWB_PER_INSTRUCTION_SET(StructuredKernels, kStructuredKernels);

}  // namespace wwb
