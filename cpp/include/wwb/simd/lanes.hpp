// Four doubles at a time. Kernels are compiled once per instruction set, in namespace wwb::WWB_ISA.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

namespace wwb::WWB_ISA {

constexpr int kLanes = 4;

#if defined(__GNUC__) && !defined(WWB_PLAIN_LANES)

using Lanes [[gnu::vector_size(32)]] = double;
using LaneBits [[gnu::vector_size(32)]] = std::int64_t;

inline Lanes abs(Lanes x) { return Lanes(LaneBits(x) & INT64_MAX); }
inline Lanes max(Lanes a, Lanes b) { return a > b ? a : b; }
inline Lanes min(Lanes a, Lanes b) { return a < b ? a : b; }
inline Lanes where_less(Lanes a, Lanes b, Lanes yes, Lanes no) { return a < b ? yes : no; }

#else

struct Lanes {
  double lane[kLanes];
  double& operator[](int i) { return lane[i]; }
  double operator[](int i) const { return lane[i]; }
};

#define WWB_LANE_OPERATOR(op)                                                    \
  inline Lanes operator op(Lanes a, Lanes b) {                                   \
    return {a[0] op b[0], a[1] op b[1], a[2] op b[2], a[3] op b[3]};             \
  }                                                                              \
  inline Lanes operator op(Lanes a, double b) { return a op Lanes{b, b, b, b}; } \
  inline Lanes operator op(double a, Lanes b) { return Lanes{a, a, a, a} op b; } \
  inline Lanes& operator op## = (Lanes & a, Lanes b) { return a = a op b; }      \
  inline Lanes& operator op## = (Lanes & a, double b) { return a = a op b; }
WWB_LANE_OPERATOR(+)
WWB_LANE_OPERATOR(-)
WWB_LANE_OPERATOR(*)
WWB_LANE_OPERATOR(/)
#undef WWB_LANE_OPERATOR

inline Lanes operator-(Lanes x) { return 0.0 - x; }
inline Lanes where_less(Lanes a, Lanes b, Lanes yes, Lanes no) {
  for (int i = 0; i < kLanes; ++i) no[i] = a[i] < b[i] ? yes[i] : no[i];
  return no;
}
inline Lanes max(Lanes a, Lanes b) { return where_less(b, a, a, b); }
inline Lanes min(Lanes a, Lanes b) { return where_less(a, b, a, b); }
inline Lanes abs(Lanes x) { return max(x, -x); }

#endif

inline Lanes splat(double x) { return Lanes{x, x, x, x}; }
inline double sum(Lanes x) { return (x[0] + x[2]) + (x[1] + x[3]); }
inline double greatest(Lanes x) { return std::max(std::max(x[0], x[2]), std::max(x[1], x[3])); }
inline double least(Lanes x) { return std::min(std::min(x[0], x[2]), std::min(x[1], x[3])); }

inline Lanes load(const double* from) {
  Lanes x;
  std::memcpy(&x, from, sizeof x);
  return x;
}

inline void store(double* to, Lanes x) { std::memcpy(to, &x, sizeof x); }

// Calls body(0) to body(kCount - 1) with no loop, so that small arrays can live in registers.
template <int kCount>
void unrolled(auto body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    (body(kIndex), ...);
  }(std::make_integer_sequence<int, kCount>{});
}

// A vector that straddles two cache lines costs two loads.
template <class T>
struct LineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kLine{64};
  LineAllocator() = default;
  template <class Other>
  LineAllocator(const LineAllocator<Other>&) {}
  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), kLine));
  }
  void deallocate(T* data, std::size_t) { ::operator delete(data, kLine); }
  bool operator==(const LineAllocator&) const = default;
};
using Aligned = std::vector<double, LineAllocator<double>>;

}  // namespace wwb::WWB_ISA
