// Effects of one table of 2^d values.
//
// Each kernel is made once for a number of factors, and then called with (intake, table, out) for
// one table after another. It reads every value through the intake.
#pragma once

#include "wwb/tables/low_orders.hpp"

namespace wwb::WWB_ISA {

// Calls `visit(off, on)` for each edge along each factor, by ascending background.
template <class Factors>
void for_each_edge_in_order(Factors factors, auto visit) {
  const Mask size = Mask{1} << factors;
  const auto along = [&](auto bit) {
    for (Mask block = 0; block < size; block += 2 * bit) {
      for (Mask off = block; off < block + bit; ++off) visit(off, off + bit);
    }
    if (factors >= kCheckedFactors) checkpoint();
  };
  for (Mask bit = size / 2; bit > 4; bit /= 2) along(bit);
  // Spelled out so that the compiler can vectorise runs shorter than a vector.
  if (factors > 2) along(Constant<4>{});
  if (factors > 1) along(Constant<2>{});
  along(Constant<1>{});
}

auto conditional_effects(auto factors) {
  return [=](Intake& intake, const double* __restrict table, double* __restrict out) {
    intake.read_all(table, Mask{1} << factors);
    for_each_edge_in_order(factors, [&](Mask off, Mask on) { *out++ = table[on] - table[off]; });
  };
}

// Writes each factor's least and greatest conditional effect.
template <class Factors>
auto effect_extremes(Factors factors) {
  using P = PackFor<Factors>;
  return [=](Intake& intake, const double* table, double* out) {
    intake.read_all(table, Mask{1} << factors);
    P low[kMaxFactors], high[kMaxFactors];
    for (int shift = 0; shift < factors; ++shift) low[shift] = INFINITY, high[shift] = -INFINITY;
    for_each_edge<P>(factors, [&](int shift, auto ends) {
      const P change = ends(table).change();
      low[shift] = min(low[shift], change), high[shift] = max(high[shift], change);
    });
    for_each_factor(factors, [&](int factor, int shift) {
      out[2 * factor] = least(low[shift]), out[2 * factor + 1] = greatest(high[shift]);
    });
  };
}

// Starts at 0 with all off, and switches factors on from the last to the first.
auto table_from_effects(auto factors) {
  return [=](Intake& intake, const double* effects, double* table) {
    const Mask half = Mask{1} << (factors - 1);
    intake.read_all(effects, factors * half);
    table[0] = 0;
    for (int factor = factors - 1; factor >= 0; --factor) {
      const Mask bit = half >> factor;
      for (Mask off = 0; off < bit; ++off)
        table[off + bit] = table[off] + effects[factor * half + off];
    }
  };
}

template <class Factors>
auto main_effects(Factors factors) {
  using Sums = LowOrders<Walsh, 1, Factors>;
  return [=, space = Sums::workspace(factors)](Intake& intake, const double* table,
                                               double* out) mutable {
    auto read = [&](Mask at) { return intake.read<PackFor<Factors>>(table + at); };
    const Sums sums(read, factors, space);
    const double scale = 2.0 / (Mask{1} << factors);
    for_each_factor(factors,
                    [&](int factor, int shift) { out[factor] = sums.single(shift) * scale; });
  };
}

template <class Factors>
auto pair_interactions(Factors factors) {
  using Sums = LowOrders<Walsh, 2, Factors>;
  return [=, space = Sums::workspace(factors)](Intake& intake, const double* table,
                                               double* out) mutable {
    auto read = [&](Mask at) { return intake.read<PackFor<Factors>>(table + at); };
    const Sums sums(read, factors, space);
    const double scale = 4.0 / (Mask{1} << factors);
    for_each_pair(factors, [&](int high, int low) { *out++ = sums.pair(high, low) * scale; });
  };
}

// The Walsh transform is a mean over the cells, and the others are sums.
template <class Step, class Factors>
auto whole_transform(Factors factors) {
  return [=](Intake& intake, const double* table, double* out) {
    const double scale = std::is_same_v<Step, Walsh> ? 1.0 / (Mask{1} << factors) : 1.0;
    auto read = [&, scale](Mask at) {
      return intake.read<PackFor<Factors, Vector>>(table + at) * scale;
    };
    transform<Step>(read, out, factors);
  };
}

}  // namespace wwb::WWB_ISA
