// The entries of a transform at masks with one or two factors on, from one pass over the table.
//
// Each half of a table gives its own entries. Those without the halving factor are their sums, and
// those with it come from the entries one order lower. No table is written.
#pragma once

#include "wwb/simd/memory.hpp"
#include "wwb/tables/transforms.hpp"

namespace wwb::WWB_ISA {

// `Step` must sum the two ends into `off`. A factor is named by its bit's shift.
template <class Step, int kOrder, class Factors>
class LowOrders {
 public:
  using P = PackFor<Factors>;

  // Holds the terms of a table, and those of the halves that are being folded.
  static auto workspace(Factors factors) {
    if constexpr (kIsFixed<Factors>) {
      return std::array<P, count(Factors::value - P::kBits)>{};
    } else {
      return Buffer<P>(factors * count(factors - P::kBits));
    }
  }

  // `read(mask)` gives a P of cells.
  LowOrders(auto& read, Factors factors, auto& workspace) : terms_(workspace.data()) {
    if constexpr (kIsFixed<Factors>) {
      fold<Factors::value - P::kBits>(read, 0, terms_);
    } else {
      fold(read, 0, factors - P::kBits, terms_);
    }
    terms_[0] = Step::within(terms_[0]);
    for (int level = 0; kOrder == 2 && level < factors - P::kBits; ++level)
      terms_[count(level)] = Step::within(terms_[count(level)]);
  }

  double total() const { return terms_[0][0]; }

  double single(int shift) const {
    static_assert(kOrder == 1);
    return shift < P::kBits ? terms_[0][1 << shift] : sum_of(terms_[count(shift - P::kBits)]);
  }

  double pair(int high, int low) const {
    if (high < P::kBits) return terms_[0][1 << high | 1 << low];
    const P* with_high = terms_ + count(high - P::kBits);
    return low < P::kBits ? with_high[0][1 << low] : sum_of(with_high[1 + low - P::kBits]);
  }

 private:
  // The terms of 2^levels packs: their sum, then for each level its own and its pairs with lower
  // ones.
  static constexpr int count(int levels) {
    return 1 + levels + (kOrder == 2 ? levels * (levels - 1) / 2 : 0);
  }

  static void join(P* off, const P* on, int levels) {
    P* added = off + count(levels);
    added[0] = Step::new_on(off[0], on[0]);
    for (int level = 0; kOrder == 2 && level < levels; ++level)
      added[1 + level] = Step::new_on(off[count(level)], on[count(level)]);
    for (int i = 0; i < count(levels); ++i) off[i] += on[i];
  }

  template <int kLevels>
  WWB_FLATTEN static void fold(auto& read, Mask start, P* terms) {
    if constexpr (kLevels == 0) {
      terms[0] = read(start);
    } else {
      P off[count(kLevels)], on[count(kLevels - 1)];
      fold<kLevels - 1>(read, start, off);
      fold<kLevels - 1>(read, start + (P::kLanes << (kLevels - 1)), on);
      join(off, on, kLevels - 1);
      unrolled<count(kLevels)>([&](int i) { terms[i] = off[i]; });
    }
  }

  static void fold(auto& read, Mask start, int levels, P* terms) {
    constexpr int kUnrolled = kUnrolledFactors + 1 - P::kBits;
    if (levels == kUnrolled) return fold<kUnrolled>(read, start, terms);
    P* on = terms + count(levels);
    fold(read, start, levels - 1, terms);
    fold(read, start + (Mask{P::kLanes} << (levels - 1)), levels - 1, on);
    join(terms, on, levels - 1);
    if (levels + P::kBits == kCheckedFactors) checkpoint();
  }

  P* terms_;
};

// Calls visit(high, low) for each pair of shifts, in the order of the pairs of factors.
template <class Factors>
void for_each_pair(Factors factors, auto visit) {
  if constexpr (kIsFixed<Factors>) {
    unrolled<Factors::value>([&]<int kFirst>(Constant<kFirst>) {
      constexpr int kHigh = Factors::value - 1 - kFirst;
      unrolled<kHigh>([&](int second) { visit(kHigh, kHigh - 1 - second); });
    });
  } else {
    for (int high = factors - 1; high > 0; --high) {
      for (int low = high - 1; low >= 0; --low) visit(high, low);
    }
  }
}

// Calls visit(factor, shift) for each factor. Factor 0 is the highest bit.
template <class Factors>
void for_each_factor(Factors factors, auto visit) {
  if constexpr (kIsFixed<Factors>) {
    unrolled<Factors::value>([&](int factor) { visit(factor, factors - 1 - factor); });
  } else {
    for (int factor = 0; factor < factors; ++factor) visit(factor, factors - 1 - factor);
  }
}

}  // namespace wwb::WWB_ISA
