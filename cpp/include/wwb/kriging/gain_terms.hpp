// The terms of each candidate's gain at one grid point, followed from measurement to measurement.
//
// A candidate c gains N(c) / (C(c, c) + nugget), where N(c) = C(., c)' L C(., c). Measurement n
// subtracts g_n g_n' / var_n from C, with g_n = C(., its mask). N and the diagonal follow that step
// from the g's and from the rows of Q = K L K at measured masks, so C itself is never formed.
#pragma once

#include "wwb/kriging/contrasts.hpp"

namespace wwb::WWB_ISA {

// A measured mask's position in the pool, and its rows of K and Q over the padded pool.
struct MeasuredRows {
  int position;
  const double* k;  // Q's row follows K's
};

class GainTerms {
 public:
  // Without `with_mean`, L gives the mean no weight, and it is not followed.
  GainTerms(int padded, bool with_mean)
      : padded_(padded), with_mean_(with_mean), terms_(4 * padded) {}

  int size() const { return size_; }
  const double* spread() const { return &terms_[0]; }              // N without its constant term
  const double* mean() const { return &terms_[padded_]; }          // of C(., c) over the cube
  const double* variance() const { return &terms_[2 * padded_]; }  // C(c, c)
  double prior_spread() const { return rows_[0].k[padded_ + rows_[0].position]; }

  // After one measurement, C is the covariance of differences from it.
  void start(MeasuredRows first, double nugget, const double* q_diagonal,
             const double* kernel_means) {
    if (rows_.empty()) grow();
    rows_[0] = first, nugget_ = nugget, size_ = 1;
    const double k0 = first.k[first.position], q0 = first.k[padded_ + first.position];
    const double mean0 = kernel_means[first.position];
    for (int c = 0; c < padded_; c += Vector::kLanes) {
      const Vector gap = k0 - Vector::load(first.k + c);
      (Vector::load(q_diagonal + c) - 2 * Vector::load(first.k + padded_ + c) + q0)
          .store(&terms_[c]);
      (Vector::load(kernel_means + c) - mean0 + gap + nugget).store(&terms_[padded_ + c]);
      (2 * gap + nugget).store(&terms_[2 * padded_ + c]);
    }
  }

  WWB_FLATTEN void advance(MeasuredRows added, const PointContrasts& contrasts) {
    const int n = size_++;
    if (n == std::ssize(rows_)) grow();
    rows_[n] = added;
    for_each_strip<8>([&](auto width, int c) { weigh_q_rows<width>(contrasts, n, c); });
    const double g_spread = project(contrasts, n);
    // The strips overwrite the mean at the measured mask.
    const double g_mean = mean()[added.position];
    for_each_strip<reg::kCount / 4>(
        [&](auto width, int c) { update<width>(n, c, g_spread, g_mean); });
  }

 private:
  static constexpr int kTile = Block::kLanes;

  double* b() { return &terms_[3 * padded_]; }
  double* g(int j) { return &g_[std::size_t(j) * padded_]; }
  // Entry i of a tile has u_j[i] / var_j for eight j's in a row.
  double* tile(int index) { return &tiles_[std::size_t(index) * (index + 1) / 2 * kTile * kTile]; }

  WWB_NOINLINE void grow() {
    const std::size_t tiles = std::max<std::size_t>(rows_.size() / kTile * 3 / 2, 3);
    const std::size_t capacity = tiles * kTile;
    rows_.resize(capacity), precisions_.resize(capacity), g_.resize(capacity * padded_);
    slopes_.resize(capacity), projections_.resize(capacity), at_measured_.resize(capacity);
    // A contrast never reaches past its own measurement, so those entries stay 0.
    tiles_.resize(tiles * (tiles + 1) / 2 * kTile * kTile, 0.0);
  }

  // Covers the pool in strips of `width` vectors, each of which has its sums in registers.
  template <int kWidth>
  void for_each_strip(auto body, int c = 0) const {
    for (; c + kWidth * Vector::kLanes <= padded_; c += kWidth * Vector::kLanes)
      body(std::integral_constant<int, kWidth>{}, c);
    if constexpr (kWidth > Block::kParts) for_each_strip<kWidth / 2>(body, c);
  }

  // b = Q u_n, which is K L g_n.
  template <int kWidth>
  void weigh_q_rows(const PointContrasts& contrasts, int n, int c) {
    using Strip = Pack<reg::Widest, kWidth>;
    const MeasuredRows* rows = rows_.data();
    Strip total = Strip::load(rows[n].k + padded_ + c);
    for (int i = 0; i < n; ++i) total += Strip::load(rows[i].k + padded_ + c) * contrasts.u(n, i);
    total.store(b() + c);
  }

  // For each earlier j, sets the slope g_j(mask n) / var_j and the projection g_j' L g_n / var_j,
  // which is u_j . b / var_j. Returns g_n' L g_n.
  double project(const PointContrasts& contrasts, int n) {
    const double precision = precisions_[n] = contrasts.precision(n), *b = this->b();
    double *at_measured = at_measured_.data(), g_spread = 0;
    const double* g_at_added = g(0) + rows_[n].position;
    at_measured[0] = b[rows_[0].position], at_measured[n] = b[rows_[n].position];
    for (int j = 1; j < n; ++j) {
      at_measured[j] = b[rows_[j].position];
      slopes_[j] = g_at_added[std::size_t(j) * padded_] * precisions_[j];
    }
    for (int index = 0; index * kTile < n; ++index) {
      const double* entries = tile(index);
      Block even = 0, odd = 0;
      for (int i = 0; i < std::min(n, (index + 1) * kTile); i += 2) {
        even += Block::load(entries + i * kTile) * at_measured[i];
        odd += Block::load(entries + (i + 1) * kTile) * at_measured[i + 1];
      }
      (even + odd).store(&projections_[index * kTile]);
    }
    double* own = tile(n / kTile) + n % kTile;
    for (int i = 0; i <= n; ++i) {
      const double u = contrasts.u(n, i);
      own[i * kTile] = u * precision, g_spread += u * at_measured[i];
    }
    return g_spread;
  }

  // g_n, and C L g_n, are what the first measurement leaves of K and of b, less their parts along
  // the earlier g's.
  template <int kWidth>
  void update(int n, int c, double g_spread, double g_mean) {
    using Strip = Pack<reg::Widest, kWidth>;
    const MeasuredRows &first = rows_[0], &added = rows_[n];
    const double level = first.k[first.position] - added.k[first.position] + nugget_;
    Strip covariance = Strip::load(added.k + c) - Strip::load(first.k + c) + level;
    Strip pull = Strip::load(b() + c) - at_measured_[0];
    const double* earlier = g(1) + c;
    for (int j = 1; j < n; ++j, earlier += padded_) {
      const Strip along = Strip::load(earlier);
      covariance -= along * slopes_[j], pull -= along * projections_[j];
    }
    covariance.store(g(n) + c);
    const Strip slope = covariance * precisions_[n];
    const auto subtract = [](double* from, const Strip& a, const Strip& b) {
      (Strip::load(from) - a * b).store(from);
    };
    subtract(&terms_[c], slope, (pull + pull) - slope * g_spread);
    if (with_mean_) subtract(&terms_[padded_ + c], slope, g_mean);
    subtract(&terms_[2 * padded_ + c], slope, covariance);
  }

  int padded_, size_ = 0;
  bool with_mean_;
  double nugget_ = 0;
  Buffer<> terms_;  // spread, mean, variance and b
  Buffer<> g_, tiles_;
  std::vector<MeasuredRows> rows_;
  Buffer<> precisions_, slopes_, projections_, at_measured_;
};

}  // namespace wwb::WWB_ISA
