// Kriging with an unknown constant mean, tuned by leave-one-out over a grid.
//
// The Hamming GP and both ridges are this estimator: a ridge with an unpenalised intercept is
// kriging with the inner product of its features as the kernel and its penalty as the nugget.
#pragma once

#include "wwb/kriging/hamming_gp.hpp"
#include "wwb/kriging/solution.hpp"

namespace wwb::WWB_ISA {

// One sequence of masks, which serves the solutions of any number of episodes. A Group is a pack of
// grid points, which are fitted side by side.
template <class Group>
class Kriging {
 public:
  Kriging(Cube cube, const KrigingSettings& settings)
      : cube_(cube),
        settings_(settings),
        kernels_(ProductKernel::each_of(settings.levels, settings.kernels)),
        contrasts_(settings, kernels_),
        design_(cube, settings, kernels_),
        losses_(contrasts_.groups()) {}

  Kriging(const Kriging&) = delete;  // its parts refer to the kernels

  const KrigingSettings& settings() const { return settings_; }
  int size() const { return contrasts_.size(); }
  int groups() const { return contrasts_.groups(); }
  void push(Mask mask) { contrasts_.push(mask); }
  void fork(bool again = true) { contrasts_.fork(again); }
  void truncate(int count) { contrasts_.truncate(count), design_.rewind(count); }

  LastStep<Group> last_step() { return {contrasts_, settings_}; }
  // There must be a measurement that the solution has not taken in.
  void update(Solution<Group>& solution, const LastStep<Group>& step, auto value) {
    solution.update(step, value, losses_.data());
  }

  Mask choose(int point, std::span<const std::uint8_t> open) {
    if (size() > 0) return design_.best(point, contrasts_.at(point), open);
    const std::vector<double> equal(settings_.pool.size());
    return settings_.pool[first_best(settings_.pool, open, equal.data(), 0)];
  }

  void predict(const Solution<Group>& solution, std::span<double> table) const {
    if (size() == 0) throw std::invalid_argument("nothing has been measured");
    const double level =
        interpolate(solution.point(), size(), [&](int i) { return solution.weight(i); }, table);
    const double unit = 1 / solution.scale(), origin = solution.origin();
    change_each(table, [=](auto value) { return origin + (value - level) * unit; });
  }

  // Of the solution that was updated last. Also writes C(z, z), unless `variance` is empty.
  KrigingFit describe(const Solution<Group>& solution, std::span<double> variance) const {
    const int point = solution.point(), n = size();
    double energy = 0;
    for (int i = 0; i < n; ++i) energy += solution.weight(i) * solution.y(i);
    if (!variance.empty()) posterior_variance(point, variance);
    const double loss = losses_[point / Group::kLanes][point % Group::kLanes];
    return {point, std::sqrt(loss / n) / solution.scale(),
            std::sqrt(std::max(energy, 0.0) / std::max(n - 1, 1)) / solution.scale()};
  }

 private:
  const ProductKernel& kernel(int point) const { return kernels_[kernel_at(settings_, point)]; }

  // Writes the sum of weight(i) k(., mask i), and returns its covariance with the first
  // measurement.
  double interpolate(int point, int count, auto weight, std::span<double> table) const {
    std::ranges::fill(table, 0.0);
    for (int i = 0; i < count; ++i) table[contrasts_.mask(i)] += weight(i);
    kernel(point).convolve(table.data());
    return table[contrasts_.mask(0)] + weight(0) * nugget_at(settings_, point);
  }

  void posterior_variance(int point, std::span<double> variance) const {
    const PointContrasts contrasts = contrasts_.at(point);
    const ProductKernel& k = kernel(point);
    const Mask first = contrasts.masks[0];
    const double of_first = k(first, first) + nugget_at(settings_, point);
    for (Mask mask = 0; mask < cube_.size(); ++mask)
      variance[mask] = k(mask, mask) - 2 * k(mask, first) + of_first;
    Buffer<> g(cube_.size());
    for (int n = 1; n < size(); ++n) {
      checkpoint();
      const double level = interpolate(point, n + 1, [&](int i) { return contrasts.u(n, i); }, g);
      const double precision = contrasts.precision(n);
      for (Mask mask = 0; mask < cube_.size(); ++mask)
        variance[mask] -= (g[mask] - level) * (g[mask] - level) * precision;
    }
  }

  Cube cube_;
  const KrigingSettings& settings_;
  std::vector<ProductKernel> kernels_;
  Contrasts<Group> contrasts_;
  VarianceGain design_;
  Buffer<Group> losses_;
};

// Kriging for one episode.
template <class Group>
class KrigingStepper final : public Stepper {
 public:
  KrigingStepper(Cube cube, const KrigingSettings& settings) : model_(cube, settings) {}

  Kriging<Group>& model() { return model_; }
  void reset(std::uint64_t) override { model_.truncate(0), values_.clear(), solution_.clear(); }
  void observe(Mask mask, double value) override { values_.push_back(value), model_.push(mask); }
  void predict(std::span<double> table) override { model_.predict(solved(), table); }
  KrigingFit describe(std::span<double> variance) { return model_.describe(solved(), variance); }

  // Variances need no values, so pending masks count in full.
  Mask propose(std::span<const std::uint8_t> open, std::span<const Mask> pending) override {
    const int point = solved().point(), measured = model_.size();
    if (!pending.empty()) model_.fork();
    for (const Mask mask : pending) model_.push(mask);
    const Mask choice = model_.choose(point, open);
    if (!pending.empty()) model_.truncate(measured), model_.fork(false);
    return choice;
  }

 private:
  WWB_NOINLINE WWB_FLATTEN const Solution<Group>& solved() {
    if (solution_.size() < model_.size())
      model_.update(solution_, model_.last_step(), [&](int i) { return values_[i]; });
    return solution_;
  }

  Kriging<Group> model_;
  Solution<Group> solution_;
  std::vector<double> values_;
};

}  // namespace wwb::WWB_ISA
