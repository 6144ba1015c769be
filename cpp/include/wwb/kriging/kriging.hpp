// Kriging with an unknown constant mean, tuned by leave-one-out over a grid.
//
// The Hamming GP and both ridges are this estimator: a ridge with an unpenalised intercept is
// kriging with the inner product of its features as the kernel and its penalty as the nugget.
#pragma once

#include "wwb/kriging/hamming_gp.hpp"

namespace wwb::WWB_ISA {

// A Group is a pack of grid points, which are fitted side by side.
template <class Group>
class Kriging final : public Stepper {
 public:
  // In a batch the open masks follow from the purchases, so choices can be kept in `sequences`.
  Kriging(Cube cube, const KrigingSettings& settings, SequenceTree* sequences = nullptr)
      : cube_(cube),
        settings_(settings),
        grid_(cube.factors, settings),
        contrasts_(cube.factors, settings, sequences),
        design_(cube, settings, grid_),
        losses_(contrasts_.groups()) {}

  Kriging(const Kriging&) = delete;  // the design refers to the grid

  const KrigingSettings& settings() const { return settings_; }

  void reset(std::uint64_t) override {
    contrasts_.clear();
    design_.clear();
    fitted_ = 0;
  }

  void observe(Mask mask, double value) override {
    if (count() == capacity_) grow();
    values_[count()] = value;
    contrasts_.push(mask);
  }

  Mask propose(std::span<const std::uint8_t> open, std::span<const Mask> pending) override {
    if (count() == 0 && pending.empty())
      return std::ranges::find_if(open, std::identity{}) - open.begin();
    const int point = best_point();
    if (!pending.empty()) return propose_beyond(pending, point, open);
    return contrasts_.choice(point,
                             [&] { return design_.best(point, contrasts_.at(point), open); });
  }

  void predict(std::span<double> table) override {
    if (count() == 0) throw std::invalid_argument("nothing has been measured");
    const int point = best_point();
    const double level = interpolate(point, count(), weights_at(point), table);
    const double unit = 1 / scale_, origin = values_[0];
    change_each(table, [=](auto value) { return origin + (value - level) * unit; });
  }

  // Also writes C(z, z) for every mask, unless `variance` is empty.
  KrigingFit describe(std::span<double> variance) {
    const int point = best_point(), n = count();
    double energy = 0;
    for (int i = 0; i < n; ++i) energy += weights_at(point)(i) * y_[i];
    if (!variance.empty()) posterior_variance(point, variance);
    const double loss = losses_[point / Group::kLanes][point % Group::kLanes];
    return {point, std::sqrt(loss / n) / scale_,
            std::sqrt(std::max(energy, 0.0) / std::max(n - 1, 1)) / scale_};
  }

 private:
  // y is the values less the first, times a power of two that keeps its range within this of 1.
  static constexpr double kHeadroom = 1e30;

  int count() const { return contrasts_.size(); }

  auto weights_at(int point) const {
    const Group* group = &weights_[point / Group::kLanes * capacity_];
    const double* first = reinterpret_cast<const double*>(group) + point % Group::kLanes;
    return [=](int i) { return first[i * Group::kLanes]; };
  }

  WWB_NOINLINE void grow() {
    capacity_ = std::max(2 * capacity_, 40);
    values_.resize(capacity_), y_.resize(capacity_);
    weights_.resize(contrasts_.groups() * capacity_);
    fitted_ = 0;
  }

  // Variances need no values, so pending masks count in full.
  WWB_NOINLINE Mask propose_beyond(std::span<const Mask> pending, int point,
                                   std::span<const std::uint8_t> open) {
    const int measured = count();
    for (const Mask mask : pending) contrasts_.push(mask);
    const Mask choice = design_.best(point, contrasts_.at(point), open);
    contrasts_.truncate(measured);
    design_.clear();
    return choice;
  }

  // Brings y up to date, and returns its range.
  double scale_values() {
    const double *values = values_.data(), origin = values[0];
    double low = fitted_ ? lowest_ : origin, high = fitted_ ? highest_ : origin;
    for (int i = fitted_; i < count(); ++i)
      low = std::min(low, values[i]), high = std::max(high, values[i]);
    lowest_ = low, highest_ = high;
    if (fitted_ == 0 || (high - low) * scale_ > kHeadroom)
      scale_ = scale_for(high - low), fitted_ = 0;
    const double scale = scale_;
    double* y = y_.data();
    for (int i = fitted_, end = count(); i < end; ++i) y[i] = (values[i] - origin) * scale;
    return (high - low) * scale;
  }

  // Brings P y up to date. Leaving out measurement i misses it by (P y)_i / P_ii.
  Group leave_one_out_loss(int group, const Group* inverse_diagonal) {
    const int n = count();
    Group *weights = &weights_[group * capacity_], loss = 0;
    if (fitted_ == n - 1) {
      weights[fitted_] = 0;
    } else {
      std::fill(weights + fitted_, weights + n, 0.0);
    }
    contrasts_.add_product(group, std::max(fitted_, 1), n, y_.data(), weights);
    if (n == 1) return loss;
    const auto add_square = [&, inverse = inverse_diagonal + group * n](Group& total, int i) {
      const Group miss = weights[i] * inverse[i];
      total += miss * miss;
    };
    // Two sums, so that each addition need not wait for the last.
    Group odd = 0;
    for (int i = 1; i < n; i += 2) add_square(loss, i - 1), add_square(odd, i);
    if (n % 2) add_square(loss, n - 1);
    return loss + odd;
  }

  // The first grid point whose loss ties with the least.
  WWB_NOINLINE WWB_FLATTEN int best_point() {
    if (count() == 0) return 0;
    const double range = scale_values();
    const Group* inverse_diagonal = count() > 1 ? contrasts_.inverse_diagonal() : nullptr;
    Group low = INFINITY;
    for (int group = 0; group < contrasts_.groups(); ++group)
      low = min(losses_[group] = leave_one_out_loss(group, inverse_diagonal), low);
    fitted_ = count();
    const double threshold =
        least(low) * (1 + settings_.loss_tie) + settings_.loss_floor * range * range * fitted_;
    int point = contrasts_.points() - 1;
    for (int group = contrasts_.groups() - 1; group >= 0; --group) {
      const unsigned tied = lanes_at_most(losses_[group], threshold);
      point = tied ? group * Group::kLanes + std::countr_zero(tied) : point;
    }
    return point;
  }

  // Writes the sum of weight(i) k(., mask i), and returns its covariance with the first
  // measurement.
  double interpolate(int point, int count, auto weight, std::span<double> table) const {
    const Mask* masks = contrasts_.at(point).masks.data();
    std::ranges::fill(table, 0.0);
    for (int i = 0; i < count; ++i) table[masks[i]] += weight(i);
    grid_.convolve(point, table.data());
    return table[masks[0]] + weight(0) * grid_.nugget(point);
  }

  void posterior_variance(int point, std::span<double> variance) const {
    const PointContrasts contrasts = contrasts_.at(point);
    const double* profile = grid_.profile(point);
    for (Mask mask = 0; mask < cube_.size(); ++mask) {
      variance[mask] =
          2 * (profile[0] - profile[factors_on(mask ^ contrasts.masks[0])]) + grid_.nugget(point);
    }
    Buffer<> g(cube_.size());
    for (int n = 1; n < count(); ++n) {
      checkpoint();
      const double level = interpolate(point, n + 1, [&](int i) { return contrasts.u(n, i); }, g);
      const double precision = contrasts.precision(n);
      for (Mask mask = 0; mask < cube_.size(); ++mask)
        variance[mask] -= (g[mask] - level) * (g[mask] - level) * precision;
    }
  }

  Cube cube_;
  const KrigingSettings& settings_;
  KernelGrid grid_;
  Contrasts<Group> contrasts_;
  VarianceGain design_;

  int capacity_ = 0;
  std::vector<double> values_, y_;
  double scale_ = 1, lowest_ = 0, highest_ = 0;
  int fitted_ = 0;         // how many values y_ and weights_ account for
  Buffer<Group> weights_;  // P y, as (groups, capacity)
  Buffer<Group> losses_;   // summed squares
};

}  // namespace wwb::WWB_ISA
