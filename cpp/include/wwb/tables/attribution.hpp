// Shares of one table's change and of its variance. The kernels are as in effects.hpp.
#pragma once

#include <limits>

#include "wwb/tables/low_orders.hpp"

namespace wwb::WWB_ISA {

// A factor's Shapley value weighs its effect in a background of k others by w_k = k! (d-1-k)! / d!.
// So a cell with k on counts +w_(k-1) where the factor is on, and -w_k where it is off. Half their
// gap times the factor's code is a main effect of the weighted table. The rest is the same for
// every factor, and follows from the values' known sum.
template <class Factors>
auto shapley_values(Factors factors) {
  using P = PackFor<Factors>;
  using Sums = LowOrders<Walsh, 1, Factors>;
  std::array<double, kMaxFactors + 1> gaps{};
  double weight = 1.0 / factors;
  for (int k = 0; k < factors; ++k) {
    gaps[k] += weight / 2, gaps[k + 1] += weight / 2;
    if (k + 1 < factors) weight *= (k + 1.0) / (factors - 1 - k);
  }
  return [=, gap = ByOrder<P>(factors, gaps.data()), space = Sums::workspace(factors)](
             Intake& intake, const double* table, double* out) mutable {
    const double origin = table[0];
    P size = 0;
    auto read = [&](Mask at) {
      const P term = (intake.read<P>(table + at) - origin) * gap(at);
      size += abs(term);
      return term;
    };
    const Sums sums(read, factors, space);
    double shared = table[(Mask{1} << factors) - 1] - origin;
    for_each_factor(factors,
                    [&](int factor, int shift) { shared -= out[factor] = sums.single(shift); });
    // What is within the sums' rounding is 0, so that a factor that does nothing gets exactly that.
    const double rounding = sum_of(size) * (factors * 2 * std::numeric_limits<double>::epsilon());
    for_each_factor(factors, [&](int factor, int) {
      const double value = out[factor] + shared * (1.0 / factors);
      out[factor] = std::abs(value) <= rounding ? 0 : value;
    });
  };
}

// Writes the Walsh coefficients but for the mean, in a unit in which their squares can be summed.
template <class Factors>
void scaled_coefficients(Intake& intake, const double* table, Factors factors, double* out) {
  using P = PackFor<Factors, Vector>;
  const double origin = table[0];
  P spread = 0;
  for (Mask at = 0; at < Mask{1} << factors; at += P::kLanes)
    spread = max(spread, abs(intake.read<P>(table + at) - origin));
  auto read = [=, scale = scale_for(greatest(spread))](Mask at) {
    return (P::load(table + at) - origin) * scale;
  };
  transform<Walsh>(read, out, factors);
  out[0] = 0;
}

// Writes the first-order indices, and then the total ones.
template <class Factors>
auto sobol_indices(Factors factors) {
  using P = PackFor<Factors>;
  using Sums = LowOrders<SupersetSums, 1, Factors>;
  return [=, walsh = Buffer<>(Mask{1} << factors), space = Sums::workspace(factors)](
             Intake& intake, const double* table, double* out) mutable {
    scaled_coefficients(intake, table, factors, walsh.data());
    auto power = [x = walsh.data()](Mask at) { return P::load(x + at) * P::load(x + at); };
    const Sums sums(power, factors, space);
    const double variance = sums.total() > 0 ? sums.total() : 1;
    for_each_factor(factors, [&](int factor, int shift) {
      const double alone = walsh[Mask{1} << shift];
      out[factor] = alone * alone, out[factors + factor] = sums.single(shift);
    });
    for (int i = 0; i < 2 * factors; ++i) out[i] /= variance;
  };
}

template <class Factors>
auto variance_by_order(Factors factors) {
  using P = PackFor<Factors>;
  return [=, walsh = Buffer<>(Mask{1} << factors)](Intake& intake, const double* table,
                                                   double* out) mutable {
    scaled_coefficients(intake, table, factors, walsh.data());
    P power[kMaxFactors + 1];
    for (int on = 0; on <= factors - P::kBits; ++on) power[on] = 0;
    for (Mask at = 0; at < Mask{1} << factors; at += P::kLanes)
      power[factors_on(at)] += P::load(&walsh[at]) * P::load(&walsh[at]);
    double by_order[kMaxFactors + 1] = {}, variance = 0;
    for (int on = 0; on <= factors - P::kBits; ++on)
      unrolled<P::kLanes>([&](int lane) { by_order[on + factors_on(lane)] += power[on][lane]; });
    for (int order = 1; order <= factors; ++order) variance += by_order[order];
    for (int order = 1; order <= factors; ++order)
      out[order - 1] = by_order[order] / (variance > 0 ? variance : 1);
  };
}

}  // namespace wwb::WWB_ISA
