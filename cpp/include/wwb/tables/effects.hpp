// Effects of one table of 2^d values.
#pragma once

#include <type_traits>
#include <vector>

#include "wwb/tables/walsh.hpp"

namespace wwb::WWB_ISA {

// Calls `body` with the number of factors, as a constant for the sizes that sweeps use most.
template <int kTried = 3, class Body>
void with_fixed_size(int factors, Body body) {
  if constexpr (kTried > 8) {
    body(factors);
  } else if (factors == kTried) {
    body(std::integral_constant<int, kTried>{});
  } else {
    with_fixed_size<kTried + 1>(factors, body);
  }
}

// Calls `visit(off, on)` for each edge along `bit`, by ascending background.
template <class Visit>
void for_each_edge(Mask size, Mask bit, Visit visit) {
  for (Mask block = 0; block < size; block += 2 * bit) {
    for (Mask off = block; off < block + bit; ++off) visit(off, off + bit);
  }
}

void conditional_effects(const double* __restrict table, auto factors, double* __restrict out) {
  const Mask size = Mask{1} << factors;
  const auto along = [&](auto bit) {
    for_each_edge(size, bit, [&](Mask off, Mask on) { *out++ = table[on] - table[off]; });
  };
  for (Mask bit = size / 2; bit > 2; bit /= 2) along(bit);
  // Spelled out so that the compiler can vectorise runs shorter than a vector.
  if (factors > 1) along(std::integral_constant<Mask, 2>{});
  along(std::integral_constant<Mask, 1>{});
}

// Writes each factor's least and greatest conditional effect.
void effect_extremes(const double* table, auto factors, double* out) {
  const Mask size = Mask{1} << factors;
  for (Mask bit = size / 2; bit > 0; bit /= 2) {
    double least = INFINITY, greatest = -INFINITY;
    for_each_edge(size, bit, [&](Mask off, Mask on) {
      least = std::min(least, table[on] - table[off]);
      greatest = std::max(greatest, table[on] - table[off]);
    });
    *out++ = least;
    *out++ = greatest;
  }
}

// Starts at 0 with all off, and switches factors on from the last to the first.
void table_from_effects(const double* effects, auto factors, double* table) {
  const Mask half = Mask{1} << (factors - 1);
  table[0] = 0;
  for (int factor = factors - 1; factor >= 0; --factor) {
    const Mask bit = half >> factor;
    for (Mask off = 0; off < bit; ++off)
      table[off + bit] = table[off] + effects[factor * half + off];
  }
}

// Folding the table in half sums out its first factor, so all main effects cost two passes.
// `scratch` takes half a table, and may be the table itself. Each output is a sum times `scale`.
inline void summed_effects(const double* table, int factors, double scale, double* scratch,
                           double* out) {
  if (factors == 1) {
    *out = (table[1] - table[0]) * scale;
    return;
  }
  for (Mask half = Mask{1} << (factors - 1); half >= kLanes; half /= 2, table = scratch) {
    Lanes total{};
    for (Mask i = 0; i < half; i += kLanes) {
      const Lanes off = load(table + i), on = load(table + half + i);
      total += on - off;
      store(scratch + i, on + off);
    }
    *out++ = sum(total) * scale;
  }
  out[0] = ((table[2] - table[0]) + (table[3] - table[1])) * scale;
  out[1] = ((table[1] - table[0]) + (table[3] - table[2])) * scale;
}

void main_effects(const double* table, auto factors, double* scratch, double* out) {
  summed_effects(table, factors, 2.0 / (Mask{1} << factors), scratch, out);
}

// The first factor's interactions are the main effects of its conditional effects. The other
// pairs are those of the table with it summed out. `scratch` takes a table, and may be the table.
void pair_interactions(const double* table, auto factors, double* scratch, double* out) {
  const double scale = 4.0 / (Mask{1} << factors);
#pragma GCC unroll 8
  for (int others = factors - 1; others > 0; --others) {
    const Mask half = Mask{1} << others;
    for (Mask i = 0; i < half; ++i) {
      const double off = table[i], on = table[half + i];
      scratch[i] = on + off;
      scratch[half + i] = on - off;
    }
    summed_effects(scratch + half, others, scale, scratch + half, out);
    out += others;
    table = scratch;
  }
}

// The coefficient of each product of codes, with off as -1 and on as +1.
void walsh_transform(const double* table, auto factors, double* out) {
  const Mask size = Mask{1} << factors;
  // Reversing the table flips every factor, which turns (-1)^on into the usual code.
  for (Mask mask = 0; mask < size; ++mask) out[mask] = table[size - 1 - mask] * (1.0 / size);
  walsh(out, size);
}

void variance_by_order(const double* table, auto factors, double* scratch, double* out) {
  const Mask size = Mask{1} << factors;
  std::fill_n(out, int{factors}, 0.0);
  double spread = 0;
  for (Mask mask = 0; mask < size; ++mask)
    spread = std::max(spread, std::abs(table[mask] - table[0]));
  if (spread == 0) return;
  for (Mask mask = 0; mask < size; ++mask) scratch[mask] = (table[mask] - table[0]) / spread;
  walsh(scratch, size);
  for (Mask s = 1; s < size; ++s) out[factors_on(s) - 1] += scratch[s] * scratch[s];
  double total = 0;
  for (int order = 0; order < factors; ++order) total += out[order];
  for (int order = 0; order < factors; ++order) out[order] /= total;
}

}  // namespace wwb::WWB_ISA
