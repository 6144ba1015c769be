// The candidates of a design: an ascending list of masks.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "wwb/episodes/stepper.hpp"

namespace wwb::WWB_ISA {

inline int position_in(std::span<const Mask> pool, Mask mask) {
  if (mask < std::ssize(pool) && pool[mask] == mask) return int(mask);
  const auto found = std::ranges::lower_bound(pool, mask);
  if (found == pool.end() || *found != mask)
    throw std::invalid_argument("a mask is not in the pool");
  return int(found - pool.begin());
}

// The position of the first open candidate within `tie` of the best, so that rounding never picks.
inline int first_best(std::span<const Mask> pool, std::span<const std::uint8_t> open,
                      const double* gain, double tie) {
  double best = -INFINITY;
  for (int c = 0; c < std::ssize(pool); ++c) best = std::max(best, open[pool[c]] ? gain[c] : best);
  const double threshold = best - tie * std::abs(best);
  for (int c = 0; c < std::ssize(pool); ++c) {
    if (open[pool[c]] && !(gain[c] < threshold)) return c;
  }
  throw std::invalid_argument("no candidate is open");
}

}  // namespace wwb::WWB_ISA
