// How kernels go through the cells of one table.
#pragma once

#include <algorithm>
#include <array>

#include "wwb/episodes/checkpoint.hpp"
#include "wwb/simd/across.hpp"
#include "wwb/tables/masks.hpp"

namespace wwb::WWB_ISA {

template <int kValue>
using Constant = std::integral_constant<int, kValue>;

// Tables of up to this many factors are unrolled, and larger ones are taken in parts of that size.
constexpr int kUnrolledFactors = 6;
// A part of this many factors takes about a millisecond, so Ctrl-C is looked for between them.
constexpr int kCheckedFactors = 18;

// Calls `body` with the number of factors, as a Constant if the table is small.
template <int kTried = 1>
void with_fixed_size(int factors, auto body) {
  if constexpr (kTried > kUnrolledFactors) {
    body(factors);
  } else if (factors == kTried) {
    body(Constant<kTried>{});
  } else {
    with_fixed_size<kTried + 1>(factors, body);
  }
}

template <class Factors>
constexpr bool kIsFixed = !std::is_same_v<Factors, int>;

// The pack in which to read a table: Wanted, unless the table is smaller than two Blocks.
template <class Factors, class Wanted = Block>
using PackFor =
    std::conditional_t<requires { requires Factors::value <= Block::kBits; }, Single, Wanted>;

// Reads input that nobody has checked. The sum of its magnitudes is NaN or huge if a value is bad,
// and costs two instructions where a search of its own would cost a pass over memory.
class Intake {
 public:
  template <class P>
  P read(const double* at) {
    reg::prefetch(reinterpret_cast<std::uintptr_t>(at) + kAhead);
    const P x = P::load(at);
    if constexpr (P::kLanes == 1) {
      single_ += std::abs(x[0]);
    } else {
      const P size = abs(x);
      unrolled<P::kParts>([&](int p) { vector_.part[0] += size.part[p]; });
    }
    return x;
  }

  void read_all(const double* values, Mask count) {
    Mask at = 0;
    for (; at + Block::kLanes <= count; at += Block::kLanes) read<Block>(values + at);
    for (; at < count; ++at) read<Single>(values + at);
  }

  bool is_plausible() const { return single_ + sum_of(vector_) <= kMaxMagnitude; }

 private:
  // The processor's own prefetching stops at each page, and cannot keep up with a busy core.
  static constexpr int kAhead = 4096;
  Vector vector_ = 0;
  double single_ = 0;
};

// A number for each mask that depends only on how many factors it has on.
template <class P>
class ByOrder {
 public:
  ByOrder(int factors, const double* numbers) {
    for (int on = 0; on <= factors - P::kBits; ++on)
      packs_[on] = P::by_lane([&](int lane) { return numbers[on + factors_on(lane)]; });
  }
  const P& operator()(Mask at) const { return packs_[factors_on(at)]; }

 private:
  std::array<P, kMaxFactors + 1> packs_{};
};

// A power of two that brings `size` near 1, so that squares neither overflow nor vanish.
inline double scale_for(double size) {
  constexpr std::int64_t kBias = 1023, kShift = 52;
  const std::int64_t exponent = std::bit_cast<std::int64_t>(std::abs(size)) >> kShift;
  return std::bit_cast<double>(std::max<std::int64_t>(2 * kBias - exponent, 1) << kShift);
}

template <class P>
struct EdgeEnds {
  P off, on;
  P change() const { return on - off; }
};

// Calls `visit(shift, ends)` for every pack of edges along the bit 1 << shift. `ends(x)` reads them
// in the table x.
template <class P>
void for_each_edge(auto factors, auto visit) {
  const auto along = [&](int shift, Mask off) {
    visit(shift, [=](const double* x) {
      return EdgeEnds<P>{P::load(x + off), P::load(x + off + (Mask{1} << shift))};
    });
  };
  // A part stays in the first cache. It is joined to its twin as soon as both are done.
  const int part_factors = std::min<int>(factors, 10);
  const Mask size = Mask{1} << factors, part = Mask{1} << part_factors;
  for (Mask start = 0; start < size; start += part) {
    for (Mask at = start; P::kLanes > 1 && at < start + part; at += 2 * P::kLanes) {
      unrolled<P::kBits>([&]<int kShift>(Constant<kShift>) {
        visit(kShift, [=](const double* x) {
          const P a = P::load(x + at), b = P::load(x + at + P::kLanes);
          return EdgeEnds<P>{at_level<1 << kShift, false>(a, b), at_level<1 << kShift, true>(a, b)};
        });
      });
    }
    for (int shift = P::kBits; shift < part_factors; ++shift) {
      for (Mask background = 0; background < part / 2; background += P::kLanes)
        along(shift, start + with_gap(background, Mask{1} << shift));
    }
    const Mask end = start + part;
    for (int shift = part_factors; end % (Mask{2} << shift) == 0; ++shift) {
      const Mask bit = Mask{1} << shift;
      for (Mask off = end - 2 * bit; off < end - bit; off += P::kLanes) along(shift, off);
      if (shift == kCheckedFactors) checkpoint();
    }
  }
}

}  // namespace wwb::WWB_ISA
