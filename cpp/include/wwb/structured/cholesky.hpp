// Cholesky factors of sixteen matrices at once, one in each lane.
#pragma once

#include <vector>

#include "wwb/episodes/checkpoint.hpp"
#include "wwb/simd/wide_math.hpp"

namespace wwb::WWB_ISA {

// Room that only ever grows, and that forgets its contents when it does.
template <class T>
T* room(std::vector<T>& store, std::size_t count) {
  if (store.size() < count) {
    const std::size_t spare = std::min<std::size_t>(count / 2, 1 << 14);
    store = {};
    store.resize(count + spare);
  }
  return store.data();
}

// A lower triangle, whose rows have a few entries to spare.
class Triangle {
 public:
  void reshape(int rows) { room(cells_, start(rows)); }
  Wide* operator[](int row) { return cells_.data() + start(row); }
  const Wide* operator[](int row) const { return cells_.data() + start(row); }

 private:
  static std::size_t start(std::size_t row) { return row * (row + 2 * kWideRows - 1) / 2; }
  std::vector<Wide> cells_;
};

// Rows of one length, with a few entries to spare.
class Rows {
 public:
  void reshape(int rows, int width) {
    stride_ = (width + kWideRows) | 1;  // an odd stride spreads rows over the cache
    room(cells_, (rows + kWideRows) * stride_);
  }
  Wide* operator[](int row) { return cells_.data() + row * stride_; }
  const Wide* operator[](int row) const { return cells_.data() + row * stride_; }

 private:
  std::vector<Wide> cells_;
  std::size_t stride_ = 0;
};

WWB_INLINE Wide dot(const Wide* a, const Wide* b, int count) {
  Wide even = 0.f, odd = 0.f;
  int k = 0;
  for (; k + 1 < count; k += 2) even += a[k] * b[k], odd += a[k + 1] * b[k + 1];
  if (k < count) even += a[k] * b[k];
  return even + odd;
}

// Writes the product of each row on the left with each on the right, two by two.
inline void multiply(const Rows& left, int lefts, const Rows& right, int rights, int width,
                     Rows& out) {
  out.reshape(lefts, rights);
  for (int b = 0; b < rights; b += 2) {
    for (int a = 0; a < lefts; a += 2) {
      const Wide *x[] = {left[a], left[a + 1]}, *y[] = {right[b], right[b + 1]};
      Wide sums[] = {0.f, 0.f, 0.f, 0.f};
      for (int k = 0; k < width; ++k) {
        WWB_UNROLL
        for (int i = 0; i < 4; ++i) sums[i] += x[i / 2][k] * y[i % 2][k];
      }
      WWB_UNROLL
      for (int i = 0; i < 4; ++i) out[a + i / 2][b + i % 2] = sums[i];
    }
  }
}

// Holds L, with the reciprocals of its diagonal in place of the diagonal.
class Cholesky {
 public:
  Triangle rows;

  // Factorises the first n rows, after adding `errors` to their diagonal, and multiplies `extra`
  // rows below them by the inverse of L. Gates can make two runs identical, so a pivot never drops
  // below its error. Returns the log determinant.
  Wide factorise(int n, int extra, const Wide* errors) {
    n_ = n;
    LogSum determinant;
    const auto invert = [&](int j, const Wide& left) {
      const Wide pivot = max(left, 0.f) + errors[j];
      determinant.add_log_of(pivot);
      return rows[j][j] = 1.f / sqrt(pivot);
    };
    const auto invert_pair = [&](int j) {
      Wide *a = rows[j], *b = rows[j + 1], aa = a[j], ab = b[j], bb = b[j + 1];
      for (int k = 0; k < j; ++k) aa -= a[k] * a[k], ab -= a[k] * b[k], bb -= b[k] * b[k];
      b[j] = ab *= invert(j, aa);
      invert(j + 1, bb - ab * ab);
    };
    if (n > 1) invert_pair(0);
    for (int first = 0; first < n + extra; first += kPanel) {
      if (first > 0) checkpoint();
      const int last = std::min(first + kPanel, n + extra), end = std::min(last, n);
      int j = 0;
      for (; j + 1 < end; j += 2) {
        int row = std::max(first, j + 2);
        // The next pivots come first, so that the other rows are worked on while roots are taken.
        if (row == j + 2 && row + 1 < end)
          eliminate<2>(rows, row, row + 2, 0, j), invert_pair(row), row += 2;
        eliminate<2>(rows, row, last, 0, j);
      }
      if (j == end) continue;
      if (j >= first) invert(j, rows[j][j] - dot(rows[j], rows[j], j));
      eliminate<1>(rows, std::max(first, j + 1), last, 0, j);
    }
    return determinant.total();
  }

  // Multiplies rows by the inverse of L. Their entries before column `from` must be zero.
  void whiten(Rows& others, int count, int from = 0) const {
    for (int first = 0; first < count; first += kPanel) {
      if (n_ > kPanel) checkpoint();
      const int last = std::min(first + kPanel, count);
      int j = from;
      for (; j + 1 < n_; j += 2) eliminate<2>(others, first, last, from, j);
      if (j < n_) eliminate<1>(others, first, last, from, j);
    }
  }

  // Multiplies a row by the inverse of L's transpose.
  void back_substitute(Wide* row) const {
    for (int j = n_ - 1; j >= 0; --j) {
      const Wide* pivots = rows[j];
      const Wide solved = row[j] *= pivots[j];
      for (int k = 0; k < j; ++k) row[k] -= pivots[k] * solved;
    }
  }

 private:
  static constexpr int kPanel = 32;  // rows that stay in the cache while L streams past

  // Solves kColumns entries, from column j on, of rows `first` to `last`.
  template <int kColumns, int kRows = kWideRows>
  WWB_INLINE void eliminate(auto& others, int first, int last, int from, int j) const {
    const Wide *a = rows[j], *b = rows[j + kColumns - 1];
    for (; first + kRows <= last; first += kRows) {
      Wide *row[kRows], left[kRows], right[kRows];
      WWB_UNROLL
      for (int r = 0; r < kRows; ++r) {
        row[r] = others[first + r], left[r] = row[r][j], right[r] = row[r][j + kColumns - 1];
      }
      for (int k = from; k < j; ++k) {
        WWB_UNROLL
        for (int r = 0; r < kRows; ++r) left[r] -= row[r][k] * a[k], right[r] -= row[r][k] * b[k];
      }
      WWB_UNROLL
      for (int r = 0; r < kRows; ++r) {
        row[r][j] = left[r] *= a[j];
        if constexpr (kColumns == 2) row[r][j + 1] = (right[r] - left[r] * b[j]) * b[j + 1];
      }
    }
    if constexpr (kRows > 1) eliminate<kColumns, kRows / 2>(others, first, last, from, j);
  }

  int n_ = 0;
};

}  // namespace wwb::WWB_ISA
