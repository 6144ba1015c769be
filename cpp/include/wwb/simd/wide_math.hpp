// exp and log of sixteen floats, to about two units in the last place.
#pragma once

#include <algorithm>

#include "wwb/simd/wide.hpp"

namespace wwb::WWB_ISA {

// log 2 in two pieces, the first so short that whole multiples of it are exact.
constexpr float kLog2High = 0.693359375f, kLog2Low = -2.12194440e-4f;
constexpr int kMantissaBits = 23;
constexpr std::uint32_t kExponentBias = 127;

// Arguments are held within 60 of zero, so that products of results stay finite.
WWB_INLINE Wide exp(const Wide& argument) {
  const Wide x = min(max(argument, -60.f), 60.f);
  const WideWords biased = to_words(x * 1.44269504f + (kExponentBias + 0.5f));
  const Wide twos = to_reals(biased) - float(kExponentBias);
  const Wide r = (x - twos * kLog2High) - twos * kLog2Low;
  Wide series = r * (1.f / 5040) + 1.f / 720;
  WWB_UNROLL
  for (const float term : {1.f / 120, 1.f / 24, 1.f / 6, 0.5f, 1.f, 1.f})
    series = series * r + term;
  return series * from_bits(biased << kMantissaBits);
}

// For positive, finite arguments. With x = 2^e m and m near 1, log m = 2 atanh((m - 1) / (m + 1)).
WWB_INLINE Wide log(const Wide& x) {
  constexpr std::uint32_t kRootHalf = 0x3F3504F3, kOne = 0x3F800000, kMantissa = 0x007FFFFF;
  const WideWords shifted = bits_of(x) + (kOne - kRootHalf);
  const Wide twos = to_reals((shifted >> kMantissaBits) - kExponentBias);
  const Wide m = from_bits((shifted & kMantissa) + kRootHalf);
  const Wide s = (m - 1.f) / (m + 1.f), square = s * s;
  Wide series = square * (2.f / 9) + 2.f / 7;
  WWB_UNROLL
  for (const float term : {2.f / 5, 2.f / 3, 2.f}) series = series * square + term;
  return twos * (kLog2High + kLog2Low) + s * series;
}

// A sum of logarithms for the price of one: it keeps the product, with its exponent apart.
class LogSum {
 public:
  WWB_INLINE void add_log_of(const Wide& x) {
    const WideWords bits = bits_of(product_ * x);
    twos_ += (bits >> kMantissaBits) - kExponentBias;
    product_ = from_bits((bits & 0x007FFFFFu) | 0x3F800000u);
  }
  WWB_INLINE Wide total() const { return log(product_) + to_reals(twos_) * (kLog2High + kLog2Low); }

 private:
  Wide product_ = 1.f;
  WideWords twos_ = 0u;
};

}  // namespace wwb::WWB_ISA
