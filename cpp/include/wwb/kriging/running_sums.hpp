// Sums over the measurements so far, which can be taken back to an earlier length.
#pragma once

#include "wwb/simd/memory.hpp"

namespace wwb::WWB_ISA {

// They are updated in place, but for the lengths that will be returned to. Subtracting again would
// round differently, and a result would then depend on the batch.
template <class T>
class RunningSums {
 public:
  // How many measurements the sums account for.
  int size() const { return sizes_.back(); }
  T* data() { return copies_[sizes_.size() - 1].data(); }

  // Goes back to the last sums that were kept of at most `size` measurements.
  void rewind(int size) {
    while (sizes_.back() > size) sizes_.pop_back();
  }

  // Returns room for `width` sums of one more measurement: the old sums, unless they are kept.
  T* advance(bool keep, std::size_t width) {
    if (keep || size() == 0) sizes_.push_back(size());
    ++sizes_.back();
    if (copies_.size() < sizes_.size()) [[unlikely]]
      copies_.emplace_back();
    Buffer<T>& sums = copies_[sizes_.size() - 1];
    if (sums.size() < width) [[unlikely]]
      sums.resize(width);
    return sums.data();
  }

 private:
  std::vector<int> sizes_{0};
  std::vector<Buffer<T>> copies_{1};
};

}  // namespace wwb::WWB_ISA
