// The structured model's entry points, defined in cpp/src/structured.cpp.
#pragma once

#include "wwb/kernels.hpp"

namespace wwb::WWB_ISA {

std::unique_ptr<Stepper> structured(Cube cube, const StructuredSettings& settings);

// Fits from nothing, and returns the particles that `predict` would use.
std::vector<Particle> structured_particles(int factors, const StructuredSettings& settings,
                                           std::span<const Mask> masks,
                                           std::span<const double> values, std::uint64_t seed);

// Writes the log likelihood of each particle; their number is a multiple of 4.
void structured_likelihoods(int factors, const StructuredSettings& settings,
                            std::span<const Mask> masks, std::span<const double> values,
                            std::span<const Particle> particles, double* out);

}  // namespace wwb::WWB_ISA
