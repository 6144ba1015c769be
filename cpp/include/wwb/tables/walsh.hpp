// The Walsh-Hadamard transform, unnormalised: x[s] becomes the sum of (-1)^|s & z| x[z].
#pragma once

#include <algorithm>

#include "wwb/simd/lanes.hpp"
#include "wwb/tables/masks.hpp"

namespace wwb::WWB_ISA {

inline Lanes walsh_within_lanes(Lanes x) {
  x = Lanes{x[1], x[0], x[3], x[2]} + x * Lanes{1, -1, 1, -1};
  return Lanes{x[2], x[3], x[0], x[1]} + x * Lanes{1, 1, -1, -1};
}

// Two levels in one pass over four parts of `stride` values.
template <class Prepare>
void walsh_quarters(double* x, Mask stride, Prepare prepare) {
  for (double* at = x; at < x + stride; at += kLanes) {
    const Lanes a = prepare(load(at)), b = prepare(load(at + stride));
    const Lanes c = prepare(load(at + 2 * stride)), d = prepare(load(at + 3 * stride));
    store(at, (a + b) + (c + d));
    store(at + stride, (a - b) + (c - d));
    store(at + 2 * stride, (a + b) - (c + d));
    store(at + 3 * stride, (a - b) - (c - d));
  }
}

// Recursion finishes each part while it is still in the cache.
inline void walsh(double* x, Mask size) {
  if (size == 16) return walsh_quarters(x, kLanes, [](Lanes v) { return walsh_within_lanes(v); });
  if (size == kLanes) return store(x, walsh_within_lanes(load(x)));
  if (size >= 64) {
    for (int part = 0; part < 4; ++part) walsh(x + part * (size / 4), size / 4);
    return walsh_quarters(x, size / 4, [](Lanes v) { return v; });
  }
  if (size == 1) return;
  const Mask half = size / 2;
  walsh(x, half);
  walsh(x + half, half);
  for (Mask i = 0; i < half; ++i) {
    const double off = x[i], on = x[i + half];
    x[i] = off + on;
    x[i + half] = off - on;
  }
}

// Replaces x by the sum of k(., z) x[z], for the kernel with this Walsh coefficient by order.
inline void convolve(double* x, Mask size, const double* spectrum) {
  walsh(x, size);
  for (Mask s = 0; s < size; ++s) x[s] *= spectrum[factors_on(s)];
  walsh(x, size);
}

}  // namespace wwb::WWB_ISA
