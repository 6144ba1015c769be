// The structured model's entry points, defined in cpp/src/structured.cpp.
#pragma once

#include <memory>

#include "wwb/episodes/stepper.hpp"
#include "wwb/simd/dispatch.hpp"
#include "wwb/structured/settings.hpp"

namespace wwb {

struct StructuredKernels {
  std::unique_ptr<Stepper> (*stepper)(Cube cube, const StructuredSettings& settings);

  // Fits from nothing, and returns the particles that `predict` would use.
  std::vector<Particle> (*particles)(int factors, const StructuredSettings& settings,
                                     std::span<const Mask> masks, std::span<const double> values,
                                     std::uint64_t seed);

  // Writes the log likelihood of each particle; their number is a multiple of 4.
  void (*likelihoods)(int factors, const StructuredSettings& settings, std::span<const Mask> masks,
                      std::span<const double> values, std::span<const Particle> particles,
                      double* out);
};

WWB_PER_INSTRUCTION_SET(StructuredKernels, kStructuredKernels);

}  // namespace wwb
