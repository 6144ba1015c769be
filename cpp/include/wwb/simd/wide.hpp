// Sixteen floats at a time, held in as many of the processor's widest vectors as that takes.
// Every instruction set does the same arithmetic on each lane, so results do not depend on a width.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#if defined(__GNUC__)
#define WWB_INLINE [[gnu::always_inline]] inline
#define WWB_UNROLL _Pragma("GCC unroll 16")
#else
#define WWB_INLINE inline
#define WWB_UNROLL
#endif

namespace wwb::WWB_ISA {

constexpr int kWideLanes = 16;

namespace native {

#if !defined(__GNUC__) || defined(WWB_PLAIN_LANES)
constexpr int kWidth = 1;
using Reals = float;
using Words = std::uint32_t;
inline Reals to_reals(Words x) { return Reals(std::int32_t(x)); }
inline Words to_words(Reals x) { return Words(std::int32_t(x)); }
#else
#if defined(__AVX512F__)
constexpr int kWidth = 16;
#elif defined(__AVX2__)
constexpr int kWidth = 8;
#else
constexpr int kWidth = 4;
#endif
using Reals [[gnu::vector_size(4 * kWidth)]] = float;
using Words [[gnu::vector_size(4 * kWidth)]] = std::uint32_t;
using Signed [[gnu::vector_size(4 * kWidth)]] = std::int32_t;
WWB_INLINE Reals to_reals(Words x) { return __builtin_convertvector(Signed(x), Reals); }
WWB_INLINE Words to_words(Reals x) { return Words(__builtin_convertvector(x, Signed)); }
#endif

using Flags = decltype(Reals{} < Reals{});
constexpr int kParts = kWideLanes / kWidth;

#if defined(__AVX512F__) && !defined(WWB_PLAIN_LANES)
WWB_INLINE Reals sqrt(Reals x) { return _mm512_maskz_sqrt_ps(0xFFFF, x); }
WWB_INLINE Words gather(const void* table, Words at) {
  return Words(_mm512_mask_i32gather_epi32(__m512i{}, 0xFFFF, __m512i(at), table, 4));
}
#elif defined(__AVX2__) && !defined(WWB_PLAIN_LANES)
WWB_INLINE Reals sqrt(Reals x) { return _mm256_sqrt_ps(x); }
WWB_INLINE Words gather(const void* table, Words at) {
  return Words(_mm256_i32gather_epi32(static_cast<const int*>(table), __m256i(at), 4));
}
#else
WWB_INLINE Reals sqrt(Reals x) {
  float lanes[kWidth];
  std::memcpy(lanes, &x, sizeof x);
  for (float& lane : lanes) lane = std::sqrt(lane);
  return std::bit_cast<Reals>(lanes);
}
WWB_INLINE Words gather(const void* table, Words at) {
  std::uint32_t lanes[kWidth];
  std::memcpy(lanes, &at, sizeof at);
  for (std::uint32_t& lane : lanes) {
    std::memcpy(&lane, static_cast<const char*>(table) + sizeof lane * lane, sizeof lane);
  }
  return std::bit_cast<Words>(lanes);
}
#endif

}  // namespace native

// How many rows a kernel can work on at once, with two sums for each, and stay in registers.
constexpr int kWideRows = native::kParts == 1 ? 4 : native::kParts == 2 ? 2 : 1;

#define WWB_EACH_PART(Result, expression)                                 \
  Result result;                                                          \
  WWB_UNROLL                                                              \
  for (int p = 0; p < native::kParts; ++p) result.part[p] = (expression); \
  return result

struct WideFlags {
  native::Flags part[native::kParts];
};

template <class Scalar, class Native>
struct WideOf {
  Native part[native::kParts];

  WideOf() = default;
  // The compiler's own copy goes by narrower pieces, and a load that spans two stores stalls.
  WWB_INLINE WideOf(const WideOf& other) { *this = other; }
  WWB_INLINE WideOf& operator=(const WideOf& other) {
    WWB_UNROLL
    for (int p = 0; p < native::kParts; ++p) part[p] = other.part[p];
    return *this;
  }
  WWB_INLINE WideOf(Scalar x) {
    WWB_UNROLL
    for (Native& each : part) each = x - Native{};
  }

  WWB_INLINE Scalar lane(int i) const {
    Scalar x;
    std::memcpy(&x, reinterpret_cast<const char*>(part) + i * sizeof x, sizeof x);
    return x;
  }
  WWB_INLINE void set_lane(int i, Scalar x) {
    std::memcpy(reinterpret_cast<char*>(part) + i * sizeof x, &x, sizeof x);
  }

#define WWB_ARITHMETIC(op)                                                       \
  WWB_INLINE friend WideOf operator op(const WideOf& a, const WideOf& b) {       \
    WWB_EACH_PART(WideOf, a.part[p] op b.part[p]);                               \
  }                                                                              \
  WWB_INLINE friend WideOf& operator op## = (WideOf & a, const WideOf& b) {      \
    WWB_UNROLL                                                                   \
    for (int p = 0; p < native::kParts; ++p) a.part[p] = a.part[p] op b.part[p]; \
    return a;                                                                    \
  }
#define WWB_COMPARISON(op)                                                    \
  WWB_INLINE friend WideFlags operator op(const WideOf& a, const WideOf& b) { \
    WWB_EACH_PART(WideFlags, a.part[p] op b.part[p]);                         \
  }
  WWB_ARITHMETIC(+)
  WWB_ARITHMETIC(-)
  WWB_ARITHMETIC(*)
  WWB_ARITHMETIC(/)
  WWB_ARITHMETIC(&)
  WWB_ARITHMETIC(|)
  WWB_ARITHMETIC(^)
  WWB_COMPARISON(<)
  WWB_COMPARISON(>)
  WWB_COMPARISON(==)
#undef WWB_ARITHMETIC
#undef WWB_COMPARISON

  WWB_INLINE friend WideOf operator>>(const WideOf& a, int n) {
    WWB_EACH_PART(WideOf, a.part[p] >> n);
  }
  WWB_INLINE friend WideOf operator<<(const WideOf& a, int n) {
    WWB_EACH_PART(WideOf, a.part[p] << n);
  }
};

using Wide = WideOf<float, native::Reals>;
using WideWords = WideOf<std::uint32_t, native::Words>;

WWB_INLINE Wide where(const WideFlags& flags, const Wide& yes, const Wide& no) {
  WWB_EACH_PART(Wide, flags.part[p] ? yes.part[p] : no.part[p]);
}
WWB_INLINE WideWords pick(const WideFlags& flags, const WideWords& yes, const WideWords& no) {
  WWB_EACH_PART(WideWords, flags.part[p] ? yes.part[p] : no.part[p]);
}

// Where `a` is NaN, these give `b`.
WWB_INLINE Wide max(const Wide& a, const Wide& b) {
  WWB_EACH_PART(Wide, a.part[p] > b.part[p] ? a.part[p] : b.part[p]);
}
WWB_INLINE Wide min(const Wide& a, const Wide& b) {
  WWB_EACH_PART(Wide, a.part[p] < b.part[p] ? a.part[p] : b.part[p]);
}
WWB_INLINE Wide abs(const Wide& x) { return max(x, 0.f - x); }
WWB_INLINE Wide sqrt(const Wide& x) { WWB_EACH_PART(Wide, native::sqrt(x.part[p])); }

// Words count as signed here, and fractions are dropped.
WWB_INLINE Wide to_reals(const WideWords& x) { WWB_EACH_PART(Wide, native::to_reals(x.part[p])); }
WWB_INLINE WideWords to_words(const Wide& x) {
  WWB_EACH_PART(WideWords, native::to_words(x.part[p]));
}
WWB_INLINE WideWords bits_of(const Wide& x) {
  WWB_EACH_PART(WideWords, std::bit_cast<native::Words>(x.part[p]));
}
WWB_INLINE Wide from_bits(const WideWords& x) {
  WWB_EACH_PART(Wide, std::bit_cast<native::Reals>(x.part[p]));
}

WWB_INLINE WideWords gather(const std::uint32_t* table, const WideWords& at) {
  WWB_EACH_PART(WideWords, native::gather(table, at.part[p]));
}
WWB_INLINE Wide gather(const float* table, const WideWords& at) {
  WWB_EACH_PART(Wide, std::bit_cast<native::Reals>(native::gather(table, at.part[p])));
}

#undef WWB_EACH_PART

WWB_INLINE Wide load_wide(const float* from) {
  Wide x;
  WWB_UNROLL
  for (int p = 0; p < native::kParts; ++p) {
    std::memcpy(&x.part[p], from + p * native::kWidth, sizeof x.part[p]);
  }
  return x;
}

WWB_INLINE void store_wide(float* to, const Wide& x) {
  WWB_UNROLL
  for (int p = 0; p < native::kParts; ++p) {
    std::memcpy(to + p * native::kWidth, &x.part[p], sizeof x.part[p]);
  }
}

// Adds the upper half of the lanes to the lower until one is left, whatever the width.
WWB_INLINE float sum(const Wide& x) {
#if defined(__AVX2__) && !defined(WWB_PLAIN_LANES)
#if defined(__AVX512F__)
  const __m256 eight = _mm512_maskz_extractf32x8_ps(0xFF, x.part[0], 0) +
                       _mm512_maskz_extractf32x8_ps(0xFF, x.part[0], 1);
#else
  const __m256 eight = x.part[0] + x.part[1];
#endif
  const __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
  const __m128 two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
#else
  float lanes[kWideLanes];
  store_wide(lanes, x);
  WWB_UNROLL
  for (int half = kWideLanes / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) lanes[i] += lanes[i + half];
  }
  return lanes[0];
#endif
}

WWB_INLINE bool any(const WideFlags& flags) { return sum(where(flags, 1.f, 0.f)) > 0; }

}  // namespace wwb::WWB_ISA
