// Operations across the lanes of a pack.
#pragma once

#include <span>

#include "wwb/simd/pack.hpp"

namespace wwb::WWB_ISA {

// Lane i of the result is lane i ^ kBit of x.
template <int kBit, class P>
P flipped(const P& x) {
  return P::by_part([&](int p) {
    if constexpr (kBit >= P::kWidth) {
      return x.part[p ^ kBit / P::kWidth];
    } else {
      return reg::shuffle<[](int lane) { return lane ^ kBit; }>(x.part[p], x.part[p]);
    }
  });
}

// Gathers, from a and b, the lanes whose index has kBit at the level kOn. The two levels come in
// the same order, so that lane i of one is the neighbour of lane i of the other.
template <int kBit, bool kOn, class P>
P at_level(const P& a, const P& b) {
  return P::by_part([&](int p) {
    if constexpr (kBit >= P::kWidth) {
      constexpr int kPartBit = kBit / P::kWidth;
      return (p & kPartBit ? b : a).part[kOn ? p | kPartBit : p & ~kPartBit];
    } else {
      return reg::shuffle<[](int lane) {
        return (lane & kBit ? P::kWidth : 0) + (kOn ? lane | kBit : lane & ~kBit);
      }>(a.part[p], b.part[p]);
    }
  });
}

// Joins all the lanes, upper half to lower, and leaves the result in each.
template <class P>
P joined(P x, auto join) {
  if constexpr (std::has_single_bit(unsigned{P::kParts})) {
    unrolled<P::kBits>([&](auto step) { x = join(x, flipped<(P::kLanes / 2 >> step)>(x)); });
    return x;
  } else {
    const auto part = [&](int p) { return Vector::by_part([&](int) { return x.part[p]; }); };
    Vector all = part(0);
    unrolled<P::kParts - 1>([&](int p) { all = join(all, part(p + 1)); });
    all = joined(all, join);
    return P::by_part([&](int) { return all.part[0]; });
  }
}

// Replaces each value x by change(x), a vector at a time.
inline void change_each(std::span<double> values, auto change) {
  double *at = values.data(), *end = at + values.size();
  for (; end - at >= Vector::kLanes; at += Vector::kLanes) change(Vector::load(at)).store(at);
  for (; at < end; ++at) change(Single::load(at)).store(at);
}

double sum_of(const auto& x) {
  return joined(x, [](const auto& a, const auto& b) { return a + b; })[0];
}
double greatest(const auto& x) {
  return joined(x, [](const auto& a, const auto& b) { return max(a, b); })[0];
}
double least(const auto& x) {
  return joined(x, [](const auto& a, const auto& b) { return min(a, b); })[0];
}

}  // namespace wwb::WWB_ISA
