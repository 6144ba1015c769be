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

// The sums of a table's squared effects, by the shift of the factor's bit, and of its squared
// deviations. Recursion finishes each part while it is in a cache, and no table is written.
template <class P>
struct Squares {
  P effects[kMaxFactors], deviations;

  template <class Factors>
  WWB_FLATTEN void add(const double* x, Factors factors, double origin, double mean) {
    P along[Factors::value], total = 0;
    unrolled<Factors::value>([&](int shift) { along[shift] = 0; });
    for_each_edge<P>(factors,
                     [&](int shift, auto ends) { along[shift] += square(ends(x).change()); });
    for (int at = 0; at < 1 << factors; at += P::kLanes)
      total += square(P::load(x + at) - origin - mean);
    unrolled<Factors::value>([&](int shift) { effects[shift] += along[shift]; });
    deviations += total;
  }

  void add(const double* x, int factors, double origin, double mean) {
    if (factors == kUnrolledFactors) return add(x, Constant<kUnrolledFactors>{}, origin, mean);
    const int levels = 2 - (factors - kUnrolledFactors) % 2, rest = factors - levels;
    for (Mask part = 0; part < 1 << levels; ++part) add(x + (part << rest), rest, origin, mean);
    if (factors >= kCheckedFactors) checkpoint();
    levels == 1 ? join<1>(x, rest) : join<2>(x, rest);
  }

  // One pass takes the edges between 2^kLevels parts, each into a sum of its own.
  template <int kLevels>
  WWB_FLATTEN void join(const double* x, int shift) {
    constexpr int kEdges = kLevels << (kLevels - 1);
    const Mask stride = Mask{1} << shift;
    P sums[kEdges];
    unrolled<kEdges>([&](int edge) { sums[edge] = 0; });
    for (const double* at = x; at < x + stride; at += P::kLanes) {
      unrolled<kEdges>([&](int edge) {
        const Mask bit = 1 << edge % kLevels, off = with_gap(edge / kLevels, bit);
        sums[edge] += square(P::load(at + (off + bit) * stride) - P::load(at + off * stride));
      });
    }
    unrolled<kEdges>([&](int edge) { effects[shift + edge % kLevels] += sums[edge]; });
  }

  static P square(const P& x) { return x * x; }
};

// Writes the first-order indices, and then the total ones. Times the variance, they are a quarter
// of the squared mean effect and of the mean squared effect.
template <class Factors>
auto sobol_indices(Factors factors) {
  using P = PackFor<Factors>;
  using Sums = LowOrders<Walsh, 1, Factors>;
  return [=, space = Sums::workspace(factors), rescaled = Buffer<>()](
             Intake& intake, const double* table, double* out) mutable {
    const Mask size = Mask{1} << factors;
    P spread = 0;
    auto read = [&, origin = table[0]](Mask at) {
      const P deviation = intake.read<P>(table + at) - origin;
      spread = max(spread, abs(deviation));
      return deviation;
    };
    const Sums sums(read, factors, space);
    double scale = scale_for(greatest(spread));
    if (scale > 1e-100 && scale < 1e100) {
      scale = 1;
    } else {  // squares would overflow or vanish
      rescaled.assign(table, table + size);
      change_each(rescaled, [=](auto value) { return (value - table[0]) * scale; });
      table = rescaled.data();
    }
    Squares<P> squares;
    squares.deviations = 0;
    for_each_factor(factors, [&](int, int shift) { squares.effects[shift] = 0; });
    squares.add(table, factors, table[0], sums.total() * scale / size);
    const double total = sum_of(squares.deviations), share = total > 0 ? 1 / total : 0;
    for_each_factor(factors, [&](int factor, int shift) {
      const double contrast = sums.single(shift) * scale;
      out[factor] = contrast * contrast / size * share;
      out[factors + factor] = sum_of(squares.effects[shift]) / 2 * share;
    });
  };
}

template <class Factors>
auto variance_by_order(Factors factors) {
  using P = PackFor<Factors>;
  using Read = PackFor<Factors, Vector>;
  return [=, walsh = Buffer<>(Mask{1} << factors)](Intake& intake, const double* table,
                                                   double* out) mutable {
    // The Walsh coefficients but for the mean, in a unit in which their squares can be summed.
    const double origin = table[0];
    Read spread = 0;
    for (Mask at = 0; at < Mask{1} << factors; at += Read::kLanes)
      spread = max(spread, abs(intake.read<Read>(table + at) - origin));
    auto read = [=, scale = scale_for(greatest(spread))](Mask at) {
      return (Read::load(table + at) - origin) * scale;
    };
    transform<Walsh>(read, walsh.data(), factors);
    walsh[0] = 0;
    P power[kMaxFactors + 1];
    std::fill_n(power, kIsFixed<Factors> ? factors + 1 : kMaxFactors + 1, 0.0);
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
