// Doubles side by side. Kernels are compiled once per instruction set, in namespace wwb::WWB_ISA.
//
// A Block has eight lanes on every processor, so sums across lanes do not depend on the width.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__GNUC__) && !defined(WWB_PLAIN_LANES)
#define WWB_VECTORS
// Flattened and then instrumented, the kernels would take minutes to compile.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define WWB_FLATTEN
#else
#define WWB_FLATTEN [[gnu::flatten]]
#endif
#define WWB_NOINLINE [[gnu::noinline]]
#if defined(__AVX2__)
#include <immintrin.h>
#endif
#else
#define WWB_FLATTEN
#define WWB_NOINLINE
#endif

namespace wwb::WWB_ISA {

// Calls body(0) to body(kCount - 1), each index a constant, so that arrays can live in registers.
template <int kCount>
void unrolled(auto body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    (body(std::integral_constant<int, kIndex>{}), ...);
  }(std::make_integer_sequence<int, kCount>{});
}

// What differs between processors, for one register. A plain double is a register of one lane.
namespace reg {

inline void load(const double* from, double& x) { x = *from; }
inline void store(double* to, double x) { *to = x; }
inline void load_flags(const std::uint8_t* from, double& x) { x = *from; }
inline double abs(double x) { return std::abs(x); }
inline unsigned at_most(double a, double b) { return a <= b; }
auto max(auto a, auto b) { return a > b ? a : b; }
auto min(auto a, auto b) { return a < b ? a : b; }

#ifndef WWB_VECTORS
using Widest = double;
constexpr int kCount = 16;
inline void prefetch(std::uintptr_t) {}
template <auto kSource>
Widest shuffle(Widest a, Widest b);  // never called: one lane has no neighbour
#else

#if defined(__AVX512F__)
constexpr int kBytes = 64, kCount = 32;
#elif defined(__AVX2__)
constexpr int kBytes = 32, kCount = 16;
#else
constexpr int kBytes = 16, kCount = 16;
#endif
using Widest [[gnu::vector_size(kBytes)]] = double;
using Bits [[gnu::vector_size(kBytes)]] = std::int64_t;
typedef double Unaligned __attribute__((vector_size(kBytes), aligned(8)));

inline void load(const double* from, Widest& x) { x = *reinterpret_cast<const Unaligned*>(from); }
inline void store(double* to, Widest x) { *reinterpret_cast<Unaligned*>(to) = x; }
inline Widest abs(Widest x) { return Widest(Bits(x) & INT64_MAX); }
inline void prefetch(std::uintptr_t at) { __builtin_prefetch(reinterpret_cast<const void*>(at)); }

#if defined(__AVX512F__)
// The masked forms, because GCC 12 warns of the undefined register in the plain ones.
inline Widest max(Widest a, Widest b) { return _mm512_maskz_max_pd(0xFF, a, b); }
inline Widest min(Widest a, Widest b) { return _mm512_maskz_min_pd(0xFF, a, b); }
inline unsigned at_most(Widest a, Widest b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
inline void load_flags(const std::uint8_t* from, Widest& x) {
  std::int64_t bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  x = _mm512_cvtepi64_pd(_mm512_maskz_cvtepu8_epi64(0xFF, _mm_cvtsi64_si128(bytes)));
}
#elif defined(__AVX2__)
inline Widest max(Widest a, Widest b) { return _mm256_max_pd(a, b); }
inline Widest min(Widest a, Widest b) { return _mm256_min_pd(a, b); }
inline unsigned at_most(Widest a, Widest b) { return _mm256_movemask_pd(Widest(a <= b)); }
inline void load_flags(const std::uint8_t* from, Widest& x) {
  std::int32_t bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  x = _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(bytes)));
}
#else
inline unsigned at_most(Widest a, Widest b) {
  return at_most(a[0], b[0]) | at_most(a[1], b[1]) << 1;
}
inline void load_flags(const std::uint8_t* from, Widest& x) {
  x = Widest{double(from[0]), double(from[1])};
}
#endif

// Lane i of the result is lane kSource(i) of a followed by b.
template <auto kSource>
Widest shuffle(Widest a, Widest b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
#if defined(__clang__)
    return Widest(__builtin_shufflevector(a, b, kSource(kLane)...));
#else
    return __builtin_shuffle(a, b, Bits{kSource(kLane)...});
#endif
  }(std::make_integer_sequence<int, kBytes / sizeof(double)>{});
}
#endif

}  // namespace reg

// kParts registers, taken as one row of lanes.
template <class Register, int kPartCount>
struct Pack {
  static constexpr int kParts = kPartCount, kWidth = sizeof(Register) / sizeof(double);
  static constexpr int kLanes = kParts * kWidth, kBits = std::countr_zero(unsigned{kLanes});
  Register part[kParts];

  Pack() = default;
  // The compiler's own copy goes through the stack, in narrower pieces.
  Pack(const Pack& other) { *this = other; }
  Pack& operator=(const Pack& other) {
    unrolled<kParts>([&](int p) { part[p] = other.part[p]; });
    return *this;
  }
  Pack(double x) {
    unrolled<kParts>([&](int p) { part[p] = x - Register{}; });
  }

  static Pack by_part(auto make) {
    Pack x;
    unrolled<kParts>([&](auto p) { x.part[p] = make(p); });
    return x;
  }
  static Pack by_lane(auto make) {
    double lanes[kLanes];
    unrolled<kLanes>([&](int lane) { lanes[lane] = make(lane); });
    return load(lanes);
  }
  static Pack load(const double* from) {
    Pack x;
    unrolled<kParts>([&](int p) { reg::load(from + p * kWidth, x.part[p]); });
    return x;
  }
  static Pack load_flags(const std::uint8_t* from) {
    Pack x;
    unrolled<kParts>([&](int p) { reg::load_flags(from + p * kWidth, x.part[p]); });
    return x;
  }
  void store(double* to) const {
    unrolled<kParts>([&](int p) { reg::store(to + p * kWidth, part[p]); });
  }

  double operator[](int lane) const {
    if constexpr (kWidth == 1) {
      return part[lane];
    } else {
      return part[lane / kWidth][lane % kWidth];
    }
  }

#define WWB_OPERATOR(op)                                              \
  friend Pack operator op(const Pack& a, const Pack& b) {             \
    return by_part([&](int p) { return a.part[p] op b.part[p]; });    \
  }                                                                   \
  void operator op## = (const Pack& b) {                              \
    unrolled<kParts>([&](int p) { part[p] = part[p] op b.part[p]; }); \
  }
  WWB_OPERATOR(+)
  WWB_OPERATOR(-)
  WWB_OPERATOR(*)
  WWB_OPERATOR(/)
#undef WWB_OPERATOR

  friend Pack abs(const Pack& x) {
    return by_part([&](int p) { return reg::abs(x.part[p]); });
  }
  // Where `a` is NaN, these two give `b`.
  friend Pack max(const Pack& a, const Pack& b) {
    return by_part([&](int p) { return reg::max(a.part[p], b.part[p]); });
  }
  friend Pack min(const Pack& a, const Pack& b) {
    return by_part([&](int p) { return reg::min(a.part[p], b.part[p]); });
  }
  friend Pack where_less(const Pack& a, const Pack& b, const Pack& yes, const Pack& no) {
    return by_part([&](int p) { return a.part[p] < b.part[p] ? yes.part[p] : no.part[p]; });
  }
  // Bit i is set where lane i of `a` is at most that of `b`.
  friend unsigned lanes_at_most(const Pack& a, const Pack& b) {
    unsigned lanes = 0;
    unrolled<kParts>([&](int p) { lanes |= reg::at_most(a.part[p], b.part[p]) << p * kWidth; });
    return lanes;
  }
};

using Single = Pack<double, 1>;
using Vector = Pack<reg::Widest, 1>;
using Block = Pack<reg::Widest, 8 / Vector::kLanes>;

}  // namespace wwb::WWB_ISA
