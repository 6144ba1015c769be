// Random numbers: one stream for what a group of particles shares, and one for each particle.
#pragma once

#include "wwb/simd/wide_math.hpp"

namespace wwb::WWB_ISA {

// SplitMix64.
struct Random {
  std::uint64_t state = 0;

  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }
  std::uint64_t next() { return mix(state += 0x9E3779B97F4A7C15); }
  float uniform() { return float(std::int32_t(next() >> 40)) * 0x1p-24f; }
  int below(std::size_t count) { return int((next() >> 32) * count >> 32); }
};

// A counter for each lane, scrambled by MurmurHash3's finaliser.
struct WideRandom {
  WideWords state;

  explicit WideRandom(const WideWords& seeds) : state(seeds) {}
  explicit WideRandom(Random& seeds) {
    for (int lane = 0; lane < kWideLanes; ++lane) state.set_lane(lane, std::uint32_t(seeds.next()));
  }

  WWB_INLINE static WideWords mix(WideWords z) {
    z = (z ^ z >> 16) * 0x85EBCA6Bu;
    z = (z ^ z >> 13) * 0xC2B2AE35u;
    return z ^ z >> 16;
  }
  WWB_INLINE WideWords next() { return mix(state += 0x9E3779B9u); }
  // Strictly between 0 and 1.
  WWB_INLINE Wide uniform() { return (to_reals(next() >> 9) + 0.5f) * 0x1p-23f; }
  WWB_INLINE Wide sign() { return from_bits((next() & 0x80000000u) | bits_of(1.f)); }

  // Box and Muller's method, with the sine as its series.
  Wide normal() {
    const Wide radius = sqrt(log(uniform()) * -2.f), angle = (uniform() - 0.5f) * 3.14159265f;
    const Wide square = angle * angle;
    Wide series = square * (1.f / 362880) - 1.f / 5040;
    for (const float term : {1.f / 120, -1.f / 6, 1.f}) series = series * square + term;
    return radius * angle * series;
  }
};

}  // namespace wwb::WWB_ISA
