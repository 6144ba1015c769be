// The ridges' design: buy the mask of greatest leverage. Their estimator is in kriging.hpp.
#pragma once

#include "wwb/kriging/pool.hpp"
#include "wwb/settings.hpp"

namespace wwb::WWB_ISA {

// Holds the candidates' features whitened by the posterior, so that leverage is a squared length.
class LeverageDesign final : public Stepper {
 public:
  explicit LeverageDesign(const LeverageSettings& settings)
      : settings_(settings), whitened_(settings.features), work_(settings.pool.size()) {}

  void reset(std::uint64_t) override { whitened_ = settings_.features; }
  void observe(Mask mask, double) override { condition(whitened_, mask); }

  Mask propose(std::span<const std::uint8_t> open, std::span<const Mask> pending) override {
    if (pending.empty()) return greatest_leverage(whitened_, open);
    std::vector<double> ahead = whitened_;
    for (const Mask mask : pending) condition(ahead, mask);
    return greatest_leverage(ahead, open);
  }

  void predict(std::span<double>) override {
    throw std::invalid_argument("a design makes no prediction");
  }

 private:
  // Carlson's square-root update. It only scales the intercept's huge prior, and never subtracts
  // it, so leverages keep the digits that the tie tolerance needs.
  void condition(std::vector<double>& whitened, Mask mask) {
    const std::size_t count = settings_.pool.size();
    const int measured = position_in(settings_.pool, mask);
    std::ranges::fill(work_, 0.0);
    double variance = 1;
    for (std::size_t start = 0; start < whitened.size(); start += count) {
      double* feature = whitened.data() + start;
      const double value = feature[measured], grown = variance + value * value;
      const double keep = std::sqrt(variance / grown), remove = value / std::sqrt(variance * grown);
      for (std::size_t c = 0; c < count; ++c) {
        const double before = feature[c];
        feature[c] = keep * before - remove * work_[c];
        work_[c] += value * before;
      }
      variance = grown;
    }
  }

  Mask greatest_leverage(const std::vector<double>& whitened, std::span<const std::uint8_t> open) {
    const std::size_t count = settings_.pool.size();
    std::ranges::fill(work_, 0.0);
    for (std::size_t start = 0; start < whitened.size(); start += count) {
      for (std::size_t c = 0; c < count; ++c) work_[c] += whitened[start + c] * whitened[start + c];
    }
    return settings_.pool[first_best(settings_.pool, open, work_.data(), settings_.tie)];
  }

  const LeverageSettings& settings_;
  std::vector<double> whitened_, work_;
};

}  // namespace wwb::WWB_ISA
