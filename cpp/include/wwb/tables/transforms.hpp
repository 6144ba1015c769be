// Transforms that apply one 2 x 2 matrix to the two ends of every edge, a factor at a time.
#pragma once

#include "wwb/tables/cells.hpp"

namespace wwb::WWB_ISA {

// off becomes kA off + kB on, and on becomes kC off + kD on. Each entry is -1, 0 or 1.
template <int kA, int kB, int kC, int kD>
struct Butterfly {
  template <class P>
  static P new_off(const P& off, const P& on) {
    return combine<kA, kB>(off, on);
  }
  template <class P>
  static P new_on(const P& off, const P& on) {
    return combine<kC, kD>(off, on);
  }

  // Along every factor whose two levels lie in the one pack.
  template <class P>
  static P within(P x) {
    unrolled<P::kBits>([&]<int kShift>(Constant<kShift>) {
      const auto by_level = [](double off, double on) {
        return P::by_lane([=](int lane) { return lane >> kShift & 1 ? on : off; });
      };
      if constexpr (kA == 1 && kD == 1) {
        x = x + flipped<1 << kShift>(x) * by_level(kB, kC);
      } else {
        x = x * by_level(kA, kD) + flipped<1 << kShift>(x) * by_level(kB, kC);
      }
    });
    return x;
  }

 private:
  template <int kOff, int kOn, class P>
  static P combine(const P& off, const P& on) {
    if constexpr (kOff == 0) return on;
    if constexpr (kOn == 0) return off;
    if constexpr (kOff < 0) return on - off;
    return kOn < 0 ? off - on : off + on;
  }
};

using Walsh = Butterfly<1, 1, -1, 1>;  // x[s] becomes the sum of x[z] times the codes of s at z
using InverseWalsh = Butterfly<1, -1, 1, 1>;
using Moebius = Butterfly<1, 0, -1, 1>;
using SubsetSums = Butterfly<1, 0, 1, 1>;
using SupersetSums = Butterfly<1, 1, 0, 1>;

// One pass does kLevels factors, on 2^kLevels packs that lie `stride` apart.
template <class Step, int kLevels>
WWB_FLATTEN void butterflies(auto read, double* out, Mask at, Mask stride) {
  decltype(read(at)) x[1 << kLevels];
  unrolled<1 << kLevels>([&](int i) { x[i] = read(at + i * stride); });
  unrolled<kLevels>([&](int level) {
    unrolled<(1 << kLevels) / 2>([&](int background) {
      const Mask off = with_gap(background, 1 << level), on = off + (1 << level);
      const auto before = x[off];
      x[off] = Step::new_off(before, x[on]), x[on] = Step::new_on(before, x[on]);
    });
  });
  unrolled<1 << kLevels>([&](int i) { x[i].store(out + at + i * stride); });
}

constexpr int kLevelsPerPass = 3;

template <class Step, class P, int kLevels>
void join_parts(double* out, Mask start, Mask stride) {
  for (Mask at = start; at < start + stride; at += P::kLanes)
    butterflies<Step, kLevels>([=](Mask from) { return P::load(out + from); }, out, at, stride);
}

// Writes the transform of the cells that `read(mask)` gives, a pack at a time. It reads each once,
// in order, before it writes there. Recursion finishes each part while it is still in a cache.
template <class Step, class Factors>
void transform(auto& read, double* out, Factors factors, Mask start = 0) {
  using P = decltype(read(start));
  if constexpr (!kIsFixed<Factors>) {
    const int levels = std::min(factors - kUnrolledFactors, kLevelsPerPass),
              rest = factors - levels;
    const Mask stride = Mask{1} << rest;
    for (Mask part = start; part < start + (stride << levels); part += stride) {
      if (rest > kUnrolledFactors) {
        transform<Step>(read, out, rest, part);
      } else {
        transform<Step>(read, out, Constant<kUnrolledFactors>{}, part);
      }
    }
    if (factors >= kCheckedFactors) checkpoint();
    if (levels == 1) join_parts<Step, P, 1>(out, start, stride);
    if (levels == 2) join_parts<Step, P, 2>(out, start, stride);
    if (levels == 3) join_parts<Step, P, 3>(out, start, stride);
  } else {
    constexpr int kFirst = std::min(Factors::value - P::kBits, kLevelsPerPass);
    constexpr int kDone = P::kBits + kFirst;
    const auto prepared = [&](Mask at) { return Step::within(read(at)); };
    for (Mask part = start; part < start + (1 << factors); part += 1 << kDone)
      butterflies<Step, kFirst>(prepared, out, part, P::kLanes);
    if constexpr (kDone < Factors::value)
      join_parts<Step, P, Factors::value - kDone>(out, start, 1 << kDone);
  }
}

template <class Step, class Factors>
void transform_in_place(double* x, Factors factors) {
  auto read = [=](Mask at) { return PackFor<Factors, Vector>::load(x + at); };
  transform<Step>(read, x, factors);
}

// Replaces x by the sum of k(., z) x[z], for a kernel given by its Walsh coefficients.
class Convolution {
 public:
  Convolution(int factors, const double* by_order)
      : factors_(factors), by_order_(by_order), packed_(factors, by_order) {}

  WWB_NOINLINE WWB_FLATTEN void operator()(double* x) const {
    with_fixed_size(factors_, [&]<class Factors>(Factors factors) { apply(x, factors); });
  }

 private:
  template <class Factors>
  void apply(double* x, Factors factors) const {
    auto weighted = [&](Mask at) {
      if constexpr (std::is_same_v<PackFor<Factors, Vector>, Vector>) {
        return Vector::load(x + at) * packed_(at);
      } else {
        return Single(x[at] * by_order_[factors_on(at)]);
      }
    };
    transform_in_place<Walsh>(x, factors);
    transform<InverseWalsh>(weighted, x, factors);
  }

  int factors_;
  const double* by_order_;
  ByOrder<Vector> packed_;
};

}  // namespace wwb::WWB_ISA
