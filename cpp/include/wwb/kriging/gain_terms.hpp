// The terms of each candidate's gain at one grid point, followed from measurement to measurement.
//
// A candidate c gains M(c, c) / (C(c, c) + nugget), where C is the posterior covariance and
// M = C L C. Measuring m, whose value has the variance v, is a step of Cholesky's factorisation:
//
//   e = C(., m) / sqrt(v)                         C becomes C - e e'
//   t = M(., m) / sqrt(v) - e M(m, m) / (2 v)     M becomes M - e t' - t e'
//
// Only the diagonals are kept up to date. Column m is made from the prior's and the earlier steps.
#pragma once

#include "wwb/kriging/contrasts.hpp"

namespace wwb::WWB_ISA {

// A measured mask's position in the pool, and its rows of K and Q over the padded pool.
struct MeasuredRows {
  int position;
  const double *k, *q;
};

class GainTerms {
 public:
  GainTerms(int padded, double nugget, double mean_weight)
      : padded_(padded), nugget_(nugget), mean_weight_(mean_weight), first_(3 * padded) {}

  int size() const { return diagonals_.size(); }
  void rewind(int size) { diagonals_.rewind(size), latest_ = diagonals_.data(); }
  const double* removed() const { return latest_; }             // M(c, c)
  const double* variance() const { return latest_ + padded_; }  // C(c, c)
  double prior_removed() const { return prior_removed_; }       // the size of M's rounding

  // After one measurement, C is the covariance of differences from it.
  void start(MeasuredRows first, const double* q_diagonal, const double* kernel_means) {
    const int m = origin_ = first.position;
    latest_ = diagonals_.advance(true, 2 * padded_), prior_removed_ = 0;
    for (int c = 0; c < padded_; ++c) {
      const double gap = first.k[m] - first.k[c];
      const double mean = kernel_means[c] - kernel_means[m] + gap + nugget_;  // of C(., c)
      first_[c] = first.k[c], first_[padded_ + c] = first.q[c], first_[2 * padded_ + c] = mean;
      latest_[c] = q_diagonal[c] - 2 * first.q[c] + first.q[m] + mean_weight_ * mean * mean;
      latest_[padded_ + c] = 2 * gap + nugget_;
      prior_removed_ = std::max(prior_removed_, q_diagonal[c] + mean_weight_ * mean * mean);
    }
  }

  WWB_FLATTEN void advance(MeasuredRows added, const PointContrasts& contrasts) {
    const int n = size(), m = added.position;
    if (steps_.size() < std::size_t(n) * 2 * padded_)
      steps_.resize(steps_.size() * 3 / 2 + 32 * padded_);
    const double precision = contrasts.precision(n), *before = latest_;
    latest_ = diagonals_.advance(contrasts.steps[n].fork, 2 * padded_);
    const Update update{added,
                        before,
                        first_[origin_] - first_[m] + nugget_,
                        first_[padded_ + origin_] - first_[padded_ + m],
                        mean_weight_ * first_[2 * padded_ + m],
                        std::sqrt(precision),
                        before[m] * precision / 2};
    in_strips<reg::kCount / 4>(update, n, 0);
  }

 private:
  struct Update {
    MeasuredRows added;
    const double* before;
    double k_level, q_level, weighted_mean;  // the parts of column m that come from m alone
    double root_precision, along_e;
  };

  // Covers the pool in strips of kWidth vectors, each of which has its sums in registers.
  template <int kWidth>
  void in_strips(const Update& update, int n, int c) {
    using Strip = Pack<reg::Widest, kWidth>;
    const std::size_t padded = padded_;
    const double* first = first_.data();
    double *steps = steps_.data(), *after = latest_;
    for (; std::size_t(c + Strip::kLanes) <= padded; c += Strip::kLanes) {
      const auto at = [c](const double* row) { return Strip::load(row + c); };
      Strip e = at(update.added.k) - at(first) + update.k_level;
      Strip t = at(update.added.q) - at(first + padded) + update.q_level;
      if (update.weighted_mean != 0) t += at(first + 2 * padded) * update.weighted_mean;
      Strip along_t = 0;  // a sum of its own, so that no addition waits for another
      double* step = steps;
      for (int j = 1; j < n; ++j, step += 2 * padded) {
        const double e_m = step[update.added.position], t_m = step[padded + update.added.position];
        const Strip e_j = at(step);
        e -= e_j * e_m, t -= e_j * t_m, along_t += at(step + padded) * e_m;
      }
      e *= update.root_precision, t = (t - along_t) * update.root_precision - e * update.along_e;
      e.store(step + c), t.store(step + padded + c);
      (at(update.before) - (e + e) * t).store(after + c);
      (at(update.before + padded) - e * e).store(after + padded + c);
    }
    if constexpr (kWidth > Block::kParts) in_strips<kWidth / 2>(update, n, c);
  }

  int padded_, origin_ = 0;  // the first measurement's position
  double nugget_, mean_weight_, prior_removed_ = 0;
  Buffer<> first_;  // its rows of K and Q, and the mean of each column of C after it
  Buffer<> steps_;  // e and t of each later measurement
  RunningSums<double> diagonals_;
  double* latest_ = nullptr;
};

}  // namespace wwb::WWB_ISA
