// Four Gaussian processes on the hidden scale t = log((y + below) / (1 + above - y)), each with its
// level and its amplitude integrated out.
#pragma once

#include "wwb/structured/kernel.hpp"

namespace wwb::WWB_ISA {

class ParticleFits {
 public:
  static constexpr int kRows = ParticleKernels::kRows;

  ParticleFits(int factors, const StructuredSettings& settings)
      : kernels_(factors, settings), settings_(settings) {
    for (const double offset : settings.offsets) ends_.push_back(std::log(offset * (1 + offset)));
  }

  // Conditions four particles on the first n masks. Returns their log likelihoods.
  Lanes fit(const Particle* particles, const Measurements& data, int n) {
    kernels_.decode(particles);
    kernels_.place({data.masks.data(), std::size_t(n)}, n, rows_);
    n_ = n;
    columns_.reshape(kColumnKinds, n);
    below_ = each_lane([&](int lane) { return settings_.offsets[kernels_.floor[lane]]; });
    above_ = each_lane([&](int lane) { return settings_.offsets[kernels_.ceiling[lane]]; });
    const Lanes log_determinant = factorise(data), width = 1.0 + below_ + above_;

    // Whiten the constant and the values. Repeats add their scatter, taken to the hidden scale.
    Lanes *ones = columns_[kOnes], *white = columns_[kWhite];
    Lanes cross{}, squares{}, log_slopes{};
    double count = 0;
    precision_ = splat(n == 0), base_ = Lanes{};
    for (int j = 0; j < n; ++j) {
      const std::size_t at = j * settings_.offsets.size();
      const Lanes up = at_offsets(&data.above_floor[at], kernels_.floor);
      const Lanes down = at_offsets(&data.below_ceiling[at], kernels_.ceiling);
      if (j == 0) base_ = up - down;
      const Lanes* solved = rows_[j] + kernels_.width();
      Lanes one = splat(1), value = up - down - base_;
      for (int k = 0; k < j; ++k) one -= solved[k] * ones[k], value -= solved[k] * white[k];
      ones[j] = one * columns_[kInverse][j], white[j] = value * columns_[kInverse][j];
      precision_ += ones[j] * ones[j], cross += ones[j] * white[j];
      count += data.counts[j], log_slopes -= (up + down) * data.counts[j];
      if (data.scatter[j] > 0) {
        const Lanes slope = width / ((data.means[j] + below_) * (1 - data.means[j] + above_));
        squares += slope * slope * data.scatter[j] / kernels_.noise;
      }
    }
    level_ = cross / precision_;
    for (int j = 0; j < n; ++j) white[j] -= level_ * ones[j], squares += white[j] * white[j];

    // Equal values favour no particle, and any amplitude will do for choosing a mask.
    if (!(greatest(squares) > 0)) {
      amplitude_ = splat(kFlatAmplitude);
      return Lanes{};
    }
    amplitude_ = sqrt(squares / (count - 1));
    // With the level unknown, n values take n - 1 slopes: the two ends count half each.
    log_slopes += 0.5 * (at_offsets(ends_.data(), kernels_.floor) +
                         at_offsets(ends_.data(), kernels_.ceiling));
    Lanes cost = log_determinant + (count - 1) * log(squares / (width * width));
    cost += log(precision_);
    if (count > n) cost += (count - n) * log(kernels_.noise);
    return log_slopes - 0.5 * cost;
  }

  // Conditions unmeasured masks. Each one's row ends in its share of the unknown level.
  void project(std::span<const Mask> masks, LaneRows& points, Lanes* medians, Lanes* scales) {
    const int width = kernels_.width(), count = int(masks.size());
    kernels_.place(masks, n_ + 1, points);
    for (int i = 0; i < count; i += kRows) {
      for (int j = 0; j < n_; ++j) {
        Lanes left[kRows];
        kernels_.covariances(rows_[j], points[i], points.stride(), j, left);
        for (int r = 0; r < kRows; ++r) points[i + r][width + j] = left[r] * columns_[kInverse][j];
      }
    }
    for (int i = 0; i < count; ++i) {
      Lanes *solved = points[i] + width, mean = level_, slack = splat(1);
      for (int j = 0; j < n_; ++j) {
        mean += solved[j] * columns_[kWhite][j], slack -= solved[j] * columns_[kOnes][j];
      }
      solved[n_] = slack / sqrt(precision_);
      // The warp is taken as straight across one standard deviation either way.
      const Lanes variance = max(covariance(points[i], points[i]), Lanes{}) + noise();
      const Lanes unit = sqrt(variance), reach = unit * amplitude_;
      medians[i] = unwarp(mean);
      scales[i] = (unwarp(mean + reach) - unwarp(mean - reach)) / (2.0 * unit);
    }
  }

  // Posterior covariances of projected rows, before their scales and without noise.
  void covariances(const Lanes* x, const Lanes* rows, std::size_t stride, Lanes (&out)[kRows]) {
    const int slack = kernels_.width() + n_;
    kernels_.covariances(x, rows, stride, n_, out);
    for (int r = 0; r < kRows; ++r) out[r] += x[slack] * rows[r * stride + slack];
  }

  Lanes covariance(const Lanes* x, const Lanes* y) const {
    const int slack = kernels_.width() + n_;
    return kernels_.covariance(x, y, n_) + x[slack] * y[slack];
  }

  Lanes noise() const { return kernels_.noise; }

  // Writes each mask's posterior median. This uses up the fit.
  void predict(std::span<const Mask> masks, Lanes* out) {
    Lanes* weights = columns_[kWhite];
    for (int j = n_ - 1; j >= 0; --j) {
      const Lanes weight = weights[j] *= columns_[kInverse][j],
                  *solved = rows_[j] + kernels_.width();
      for (int k = 0; k < j; ++k) weights[k] -= solved[k] * weight;
    }
    kernels_.interpolate(rows_, {weights, std::size_t(n_)}, masks, out);
    for (std::size_t i = 0; i < masks.size(); ++i) out[i] = unwarp(level_ + out[i]);
  }

 private:
  enum Column { kInverse, kOnes, kWhite, kColumnKinds };
  static constexpr double kFlatAmplitude = 1e-3;
  static constexpr int kPivotsPerLog = 16;  // a longer product could overflow

  static Lanes at_offsets(const double* values, const int* positions) {
    return each_lane([&](int lane) { return values[positions[lane]]; });
  }

  // Cholesky, a column at a time, making each kernel entry where it is used. Gates can make two
  // masks identical, so a pivot never drops below its noise. Returns the log determinant.
  Lanes factorise(const Measurements& data) {
    Lanes logarithm{}, product = splat(1);
    for (int j = 0; j < n_; ++j) {
      const Lanes* x = rows_[j];
      const Lanes least =
          kernels_.noise * (1 / data.counts[j]) + settings_.jitter * kernels_.covariance(x, x, 0);
      Lanes left[kRows], inverse{};
      for (int i = j; i < n_; i += kRows) {
        kernels_.covariances(x, rows_[i], rows_.stride(), j, left);
        if (i == j) {
          const Lanes pivot = max(left[0], Lanes{}) + least;
          columns_[kInverse][j] = inverse = 1.0 / sqrt(pivot);
          product *= pivot;
        }
        for (int r = 0; r < kRows; ++r) rows_[i + r][kernels_.width() + j] = left[r] * inverse;
      }
      if ((j + 1) % kPivotsPerLog == 0) logarithm += log(product), product = splat(1);
    }
    return logarithm + log(product);
  }

  Lanes unwarp(Lanes t) const { return (1.0 + below_ + above_) / (1.0 + exp(-t - base_)) - below_; }

  ParticleKernels kernels_;
  const StructuredSettings& settings_;
  std::vector<double> ends_;
  LaneRows rows_, columns_;
  int n_ = 0;
  Lanes below_{}, above_{}, base_{}, level_{}, precision_{}, amplitude_{};
};

}  // namespace wwb::WWB_ISA
