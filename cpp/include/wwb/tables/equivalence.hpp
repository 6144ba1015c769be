// Classes of masks that rules declare equal.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "wwb/episodes/checkpoint.hpp"
#include "wwb/episodes/stepper.hpp"

namespace wwb {

// Flipping `bit` changes nothing where the bits of `guards` equal those of `levels`.
struct Rule {
  Mask bit, guards, levels;
};

// Union-find in which the lower root wins, so each class ends up pointing at its lowest mask.
inline void representatives(std::span<const Rule> rules, std::span<Mask> lowest) {
  const Mask size = std::ssize(lowest);
  std::iota(lowest.begin(), lowest.end(), Mask{0});
  const auto root = [&](Mask mask) {
    while (lowest[mask] != mask) mask = lowest[mask] = lowest[lowest[mask]];
    return mask;
  };
  for (const Rule& rule : rules) {
    checkpoint();
    for (Mask mask = 0; mask < size; ++mask) {
      if ((mask & (rule.guards | rule.bit)) != rule.levels) continue;
      const Mask off = root(mask), on = root(mask | rule.bit);
      lowest[std::max(off, on)] = std::min(off, on);
    }
  }
  for (Mask mask = 0; mask < size; ++mask) lowest[mask] = lowest[lowest[mask]];
}

// Gives each class the mean of its cells, in each of `count` tables.
inline void class_means(const double* tables, std::int64_t count, std::span<const Mask> lowest,
                        double* out) {
  const Mask size = std::ssize(lowest);
  std::vector<std::int32_t> members(size);
  for (const Mask first : lowest) ++members[first];
  for (; count > 0; --count, tables += size, out += size) {
    if (count * size % (1 << 16) == 0) checkpoint();
    // Summing offsets from the representative leaves a class that already agrees unchanged.
    std::fill_n(out, size, 0.0);
    for (Mask mask = 0; mask < size; ++mask)
      out[lowest[mask]] += tables[mask] - tables[lowest[mask]];
    for (Mask mask = 0; mask < size; ++mask) {
      out[mask] =
          lowest[mask] == mask ? tables[mask] + out[mask] / members[mask] : out[lowest[mask]];
    }
  }
}

}  // namespace wwb
