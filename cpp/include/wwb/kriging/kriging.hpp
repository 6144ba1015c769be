// Kriging with an unknown constant mean, tuned by leave-one-out over a grid.
//
// The Hamming GP and both ridges are this estimator: a ridge with an unpenalised intercept is
// kriging with the inner product of its features as the kernel and its penalty as the nugget.
#pragma once

#include "wwb/kriging/hamming_gp.hpp"

namespace wwb::WWB_ISA {

class Kriging final : public Stepper {
 public:
  // In a batch the open masks follow from the purchases, so choices can be remembered with them.
  Kriging(Cube cube, const KrigingSettings& settings, bool in_batch)
      : cube_(cube),
        settings_(settings),
        contrasts_(cube.factors, settings, in_batch),
        design_(cube, settings, contrasts_),
        weights_(contrasts_.groups()),
        losses_(contrasts_.groups()) {}

  void reset(std::uint64_t) override {
    contrasts_.clear();
    design_.clear();
    values_.clear();
  }

  void observe(Mask mask, double value) override {
    if (values_.empty()) origin_ = value, lowest_ = highest_ = unit_ = 0, fitted_ = 0;
    value -= origin_;
    if (std::abs(value) > unit_ * kHeadroom) change_unit(std::abs(value));
    values_.push_back(value == 0 ? 0 : value / unit_);
    lowest_ = std::min(lowest_, values_.back()), highest_ = std::max(highest_, values_.back());
    contrasts_.push(mask);
  }

  Mask propose(std::span<const std::uint8_t> open, std::span<const Mask> pending) override {
    if (values_.empty() && pending.empty())
      return std::ranges::find_if(open, std::identity{}) - open.begin();
    const int point = best_point();
    if (pending.empty()) {
      std::int32_t* choices = contrasts_.choices();
      if (!choices) return design_.best(point, open);
      if (choices[point] == kNoMask) choices[point] = std::int32_t(design_.best(point, open));
      return choices[point];
    }
    // Variances need no values, so pending masks count in full.
    for (const Mask mask : pending) contrasts_.push(mask);
    const Mask choice = design_.best(point, open);
    contrasts_.truncate(int(values_.size()));
    design_.clear();
    return choice;
  }

  void predict(std::span<double> table) override {
    if (values_.empty()) throw std::invalid_argument("nothing has been measured");
    const int point = best_point();
    interpolate(point, int(values_.size()), [&](int i) { return weight(point, i); }, table);
    const double unit = unit_, origin = origin_;
    for (double& value : table) value = origin + value * unit;
  }

  // Also writes C(z, z) for every mask, unless `variance` is empty.
  KrigingFit describe(std::span<double> variance) {
    const int point = best_point(), n = int(values_.size());
    double energy = 0;
    for (int i = 0; i < n; ++i) energy += weight(point, i) * values_[i];
    if (!variance.empty()) posterior_variance(point, variance);
    return {point, unit_ * std::sqrt(loss(point) / n),
            unit_ * std::sqrt(std::max(energy, 0.0) / std::max(n - 1, 1))};
  }

 private:
  // Values are held as offsets in a unit near their size, so that no square overflows.
  static constexpr double kHeadroom = 1e30;

  void change_unit(double unit) {
    const double ratio = unit_ / unit;
    for (double& value : values_) value *= ratio;
    lowest_ *= ratio, highest_ *= ratio;
    unit_ = unit;
    fitted_ = 0;
  }

  double weight(int point, int i) const {
    return weights_[point / Block::kCount][i][point % Block::kCount];
  }
  double loss(int point) const { return losses_[point / Block::kCount][point % Block::kCount]; }
  double nugget(int point) const { return settings_.nuggets[point % settings_.nuggets.size()]; }
  std::size_t kernel_start(int point) const {
    return point / settings_.nuggets.size() * (cube_.factors + 1);
  }

  // Brings P y up to date. Leaving out measurement i misses it by (P y)_i / P_ii.
  [[gnu::flatten]] Block leave_one_out_loss(int group) {
    const int count = int(values_.size());
    if (std::ssize(weights_[group]) < count) weights_[group].resize(count);
    Block *weights = weights_[group].data(), loss = Block::all(0);
    for (int i = fitted_; i < count; ++i) weights[i] = Block::all(0);
    if (count == 1) return loss;
    contrasts_.add_product(group, std::max(fitted_, 1), count, values_.data(), weights);
    const Block* inverse = contrasts_.inverse_diagonal(count - 1, group);
    for (int i = 0; i < count; ++i) {
      const Block residual = weights[i] * inverse[i];
      loss = loss + residual * residual;
    }
    return loss;
  }

  // The first grid point whose loss ties with the least.
  int best_point() {
    if (values_.empty()) return 0;
    Lanes low = splat(INFINITY);
    for (int group = 0; group < contrasts_.groups(); ++group) {
      losses_[group] = leave_one_out_loss(group);
      low = min(low, min(losses_[group].low, losses_[group].high));
    }
    fitted_ = int(values_.size());
    const double range = highest_ - lowest_;
    const double threshold =
        least(low) * (1 + settings_.loss_tie) + settings_.loss_floor * range * range * fitted_;
    int point = 0;
    while (point < contrasts_.points() - 1 && !(loss(point) <= threshold)) ++point;
    return point;
  }

  // Writes the sum of weight(i) k(., mask i), less its covariance with the first measurement.
  void interpolate(int point, int count, auto weight, std::span<double> table) const {
    const double* profile = &settings_.profiles[kernel_start(point)];
    std::ranges::fill(table, 0.0);
    double level = weight(0) * nugget(point);
    for (int i = 0; i < count; ++i) {
      table[contrasts_.mask(i)] += weight(i);
      level += weight(i) * profile[factors_on(contrasts_.mask(i) ^ contrasts_.mask(0))];
    }
    convolve(table.data(), cube_.size(), &settings_.spectra[kernel_start(point)]);
    for (double& value : table) value -= level;
  }

  void posterior_variance(int point, std::span<double> variance) const {
    const double* profile = &settings_.profiles[kernel_start(point)];
    for (Mask mask = 0; mask < cube_.size(); ++mask) {
      variance[mask] =
          2 * (profile[0] - profile[factors_on(mask ^ contrasts_.mask(0))]) + nugget(point);
    }
    std::vector<double> u(contrasts_.size()), g(cube_.size());
    for (int n = 1; n < contrasts_.size(); ++n) {
      const double precision = contrasts_.copy_contrast(n, point, u.data());
      interpolate(point, n + 1, [&](int i) { return u[i]; }, g);
      for (Mask mask = 0; mask < cube_.size(); ++mask)
        variance[mask] -= g[mask] * g[mask] * precision;
    }
  }

  Cube cube_;
  const KrigingSettings& settings_;
  Contrasts contrasts_;
  VarianceGain design_;
  std::vector<double> values_;
  double origin_ = 0, unit_ = 0, lowest_ = 0, highest_ = 0;
  int fitted_ = 0;                           // values that weights_ accounts for
  std::vector<std::vector<Block>> weights_;  // P y, by group of grid points
  std::vector<Block> losses_;                // summed squares
};

}  // namespace wwb::WWB_ISA
