// Arrays that begin on a cache line, since a vector that straddles two lines costs two loads.
#pragma once

#include <new>
#include <vector>

namespace wwb::WWB_ISA {

template <class T>
struct OnCacheLines {
  using value_type = T;
  static constexpr std::align_val_t kLine{64};
  OnCacheLines() = default;
  template <class Other>
  OnCacheLines(const OnCacheLines<Other>&) {}
  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), kLine));
  }
  void deallocate(T* data, std::size_t) { ::operator delete(data, kLine); }
  // New elements are left unset, so that pages are touched only when they are used.
  void construct(T* at) { ::new (at) T; }
  bool operator==(const OnCacheLines&) const = default;
};

template <class T = double>
using Buffer = std::vector<T, OnCacheLines<T>>;

}  // namespace wwb::WWB_ISA
