// Enumeration of bit masks. Factor 0 is the highest bit.
#pragma once

#include <bit>

#include "wwb/episodes/checkpoint.hpp"
#include "wwb/episodes/stepper.hpp"

namespace wwb {

// Static, so that no copy compiled for one instruction set stands in for another's.
static inline int factors_on(Mask mask) { return std::popcount(static_cast<std::uint64_t>(mask)); }

// The mask with `bit` off whose other bits spell `background`.
static inline Mask with_gap(Mask background, Mask bit) { return background + (background & -bit); }

// Writes (factors, 2^(factors - 1), 2): the off and on mask of every conditional effect.
static inline void edges(int factors, Mask* out) {
  const Mask half = Mask{1} << (factors - 1);
  for (Mask bit = half; bit > 0; bit >>= 1) {
    for (Mask background = 0; background < half; ++background) {
      *out++ = with_gap(background, bit);
      *out++ = with_gap(background, bit) | bit;
    }
    checkpoint();
  }
}

// Writes, ascending, every mask that has the bits of `on` and any of those of `free`.
static inline void subcube(Mask on, Mask free, Mask* out) {
  Mask part = 0;
  do {
    *out++ = on | part;
    part = (part - free) & free;
  } while (part != 0);
}

static inline void masks_to_bits(std::span<const Mask> masks, int factors, std::uint8_t* bits) {
  for (const Mask mask : masks) {
    for (int shift = factors - 1; shift >= 0; --shift) *bits++ = (mask >> shift) & 1;
  }
}

static inline void bits_to_masks(const std::uint8_t* bits, int factors, std::span<Mask> masks) {
  for (Mask& mask : masks) {
    mask = 0;
    for (int factor = 0; factor < factors; ++factor) mask = mask << 1 | *bits++;
  }
}

}  // namespace wwb
