// A kernel between cells, as `ProductKernels` in settings.hpp defines it.
#pragma once

#include <optional>

#include "wwb/settings.hpp"
#include "wwb/tables/transforms.hpp"

namespace wwb::WWB_ISA {

class ProductKernel {
 public:
  ProductKernel(std::span<const Mask> levels, const ProductKernels& all, int index)
      : levels_(levels), factors_(int(levels.size())), states_(all.states) {
    for (int f = factors_ - 1; f >= 0; --f) strides_[f] = cells_, cells_ *= levels[f];
    widest_ = std::ranges::max(levels);
    blocks_ = &all.blocks[all.blocks.size() / all.count * index];
    if (all.profiles.empty()) return;
    profile_ = &all.profiles[index * (factors_ + 1)];
    by_walsh_.emplace(factors_, &all.spectra[index * (factors_ + 1)]);
  }

  static std::vector<ProductKernel> each_of(std::span<const Mask> levels,
                                            const ProductKernels& all) {
    std::vector<ProductKernel> kernels;
    for (int index = 0; index < all.count; ++index) kernels.emplace_back(levels, all, index);
    return kernels;
  }

  double operator()(Mask a, Mask b) const {
    double value;
    row(a, {&b, 1}, &value);
    return value;
  }

  // Writes k(a, cell) for each of some cells, which must ascend.
  WWB_NOINLINE void row(Mask a, std::span<const Mask> cells, double* out) const {
    if (profile_) {
      for (const Mask cell : cells) *out++ = profile_[factors_on(a ^ cell)];
    } else {
      Row row{.cells = cells, .out = out, .codes = {}};
      for (int f = 0; f < factors_; ++f) row.codes[f] = a / strides_[f], a %= strides_[f];
      descend(row, 0, 0, {1});
    }
  }

  // Replaces x by the sum of k(., z) x[z].
  void convolve(double* x) const { by_walsh_ ? (*by_walsh_)(x) : convolve_by_factors(x); }

 private:
  // The top row of a product of blocks.
  using State = std::array<double, ProductKernels::kMaxStates>;
  struct Row {
    std::span<const Mask> cells;
    double* out;
    Mask codes[kMaxFactors];
  };

  // Returns `total` plus `state` times a factor's block for the levels a and b.
  State step(const State& state, int f, Mask a, Mask b, State total) const {
    const double* block = blocks_ + ((f * widest_ + a) * widest_ + b) * states_ * states_;
    unrolled<ProductKernels::kMaxStates>([&]<int kColumn>(Constant<kColumn>) {
      for (int i = 0; kColumn < states_ && i <= kColumn; ++i)
        total[kColumn] += state[i] * block[i * states_ + kColumn];
    });
    return total;
  }

  // Cells that agree in their first factors share that part of the product.
  void descend(Row& row, int f, Mask start, const State& state) const {
    for (Mask level = 0; level < levels_[f] && !row.cells.empty(); ++level, start += strides_[f]) {
      if (row.cells[0] >= start + strides_[f]) continue;
      const State next = step(state, f, row.codes[f], level, {});
      if (f + 1 < factors_) {
        descend(row, f + 1, start, next);
      } else {
        *row.out++ = next[states_ - 1], row.cells = row.cells.subspan(1);
      }
    }
  }

  WWB_NOINLINE void convolve_by_factors(double* x) const {
    std::vector<State> states(cells_), along(widest_);
    for (Mask cell = 0; cell < cells_; ++cell) states[cell][0] = x[cell];
    for (int f = 0; f < factors_; ++f) {
      const Mask stride = strides_[f], count = levels_[f];
      for (Mask start = 0; start < cells_; start += stride * count) {
        for (Mask first = start; first < start + stride; ++first) {
          for (Mask b = 0; b < count; ++b) along[b] = states[first + b * stride];
          for (Mask a = 0; a < count; ++a) {
            State total{};
            for (Mask b = 0; b < count; ++b) total = step(along[b], f, a, b, total);
            states[first + a * stride] = total;
          }
        }
      }
    }
    for (Mask cell = 0; cell < cells_; ++cell) x[cell] = states[cell][states_ - 1];
  }

  std::span<const Mask> levels_;
  int factors_, states_;
  Mask cells_ = 1, widest_, strides_[kMaxFactors];
  const double *blocks_, *profile_ = nullptr;
  std::optional<Convolution> by_walsh_;
};

}  // namespace wwb::WWB_ISA
