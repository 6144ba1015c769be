// How well a predicted table reconstructs the true one.
#pragma once

#include <array>

#include "wwb/effects.hpp"
#include "wwb/settings.hpp"

namespace wwb::WWB_ISA {

struct EdgeEnds {
  Lanes off, on;
};

// Calls `visit(ends)` for every four edges of the `factors` lowest bits; `ends(x)` reads them in x.
template <class Visit>
void for_each_four_edges(Mask size, int factors, Visit visit) {
  for (Mask at = 0; at < size; at += 2 * kLanes) {
    visit([=](const double* x) {
      const Lanes a = load(x + at), b = load(x + at + kLanes);
      return EdgeEnds{{a[0], b[0], a[2], b[2]}, {a[1], b[1], a[3], b[3]}};
    });
    if (factors == 1) continue;
    visit([=](const double* x) {
      const Lanes a = load(x + at), b = load(x + at + kLanes);
      return EdgeEnds{{a[0], a[1], b[0], b[1]}, {a[2], a[3], b[2], b[3]}};
    });
  }
  for (Mask bit = kLanes; bit < Mask{1} << factors; bit *= 2) {
    for (Mask background = 0; background < size / 2; background += kLanes) {
      const Mask off = with_gap(background, bit);
      visit([=](const double* x) { return EdgeEnds{load(x + off), load(x + off + bit)}; });
    }
  }
}

class Scorer {
 public:
  Scorer(int factors, ScoreSettings settings)
      : factors_(factors),
        settings_(settings),
        error_(std::max(Mask{1} << factors, kSmallest)),
        unmeasured_(error_.size(), 1.0) {}

  void set_measured(Mask mask, bool measured) { unmeasured_[mask] = measured ? 0.0 : 1.0; }

  // Writes score i to out[i * stride]. Measured cells count as predicted exactly.
  void score(const double* truth, const double* predicted, double* out, std::int64_t stride) {
    std::array<double, kSmallest> tiled_truth, tiled_prediction;
    if (const Mask size = Mask{1} << factors_; size < kSmallest) {
      // Repeating a tiny table fills the vectors and changes no mean.
      for (Mask mask = 0; mask < kSmallest; ++mask) {
        tiled_truth[mask] = truth[mask % size];
        tiled_prediction[mask] = predicted[mask % size];
        unmeasured_[mask] = unmeasured_[mask % size];
      }
      truth = tiled_truth.data();
      predicted = tiled_prediction.data();
    }
    with_fixed_size(factors_, [&](auto factors) { score(truth, predicted, factors, out, stride); });
  }

 private:
  static constexpr Mask kSmallest = 2 * kLanes;

  [[gnu::flatten]] void score(const double* truth, const double* predicted, auto factors,
                              double* out, std::int64_t stride) {
    const Mask size = std::max(Mask{1} << factors, kSmallest);
    const double* unmeasured = unmeasured_.data();
    double* error = error_.data();
    const auto estimate = [=](Mask at) {
      return where_less(Lanes{}, load(unmeasured + at), load(predicted + at), load(truth + at));
    };

    Lanes cell_error{}, true_low = load(truth), true_high = true_low, low = estimate(0), high = low;
    for (Mask at = 0; at < size; at += kLanes) {
      const Lanes value = load(truth + at), guess = estimate(at);
      store(error + at, guess - value);
      cell_error += abs(guess - value);
      true_low = min(true_low, value), true_high = max(true_high, value);
      low = min(low, guess), high = max(high, guess);
    }
    const double best = greatest(true_high), worst = least(true_low), top = greatest(high);
    const Mask selected =
        simplest_reaching(top - settings_.tie * (top - least(low)), size, estimate);

    Lanes effect{}, unmeasured_effect{}, effect_error{}, max_error{};
    for_each_four_edges(size, factors, [&](auto ends) {
      const EdgeEnds value = ends(truth), miss = ends(error), unknown = ends(unmeasured);
      effect += abs(value.on - value.off);
      unmeasured_effect += abs(value.on - value.off) * max(unknown.off, unknown.on);
      effect_error += abs(miss.on - miss.off);
      max_error = max(max_error, abs(miss.on - miss.off));
    });

    const double per_edge = 2.0 / (double(size) * factors);
    const double magnitude = std::max(std::abs(best), std::abs(worst));
    const double effect_mae = sum(effect_error) * per_edge;
    const auto error_relative_to = [&, zero = settings_.zero * magnitude](double mean_effect) {
      return mean_effect > zero ? effect_mae / mean_effect : double(effect_mae > zero);
    };
    out[kRecovery * stride] = std::max(0.0, 1 - error_relative_to(sum(effect) * per_edge));
    out[kEffectMae * stride] = effect_mae;
    out[kInteractionMae * stride] = mean_absolute_interaction(error, factors);
    out[kGridMae * stride] = sum(cell_error) / size;
    out[kMaxEffectError * stride] = greatest(max_error);
    // An edge between two measured masks has no error, so the numerator needs no second sum.
    out[kUnmeasuredError * stride] = error_relative_to(sum(unmeasured_effect) * per_edge);
    out[kRegret * stride] = best - truth[selected];
    out[kSelected * stride] = double(selected);
    out[kMeanEffect * stride] = sum(effect) * per_edge;
    out[kRange * stride] = best - worst;
    out[kMagnitude * stride] = magnitude;
  }

  // Among masks estimated at `threshold` or more: the fewest factors on, then the lowest.
  static Mask simplest_reaching(double threshold, Mask size, auto estimate) {
    // A rank of (factors on) * size + mask orders them so, and lets lanes take a plain minimum.
    const Lanes within_lanes = Lanes{0, 1, 1, 2} * double(size) + Lanes{0, 1, 2, 3};
    Lanes first = splat(INFINITY);
    for (Mask at = 0; at < size; at += kLanes) {
      const Lanes rank = within_lanes + double(factors_on(at) * size + at);
      first = where_less(estimate(at), splat(threshold), first, min(first, rank));
    }
    return Mask(least(first)) & (size - 1);
  }

  // Overwrites the table.
  static double mean_absolute_interaction(double* table, auto factors) {
    std::array<double, kMaxFactors*(kMaxFactors - 1) / 2> pairs;
    const int count = factors * (factors - 1) / 2;
    pair_interactions(table, factors, table, pairs.data());
    double total = 0;
    for (int pair = 0; pair < count; ++pair) total += std::abs(pairs[pair]);
    return total * (1.0 / std::max(count, 1));
  }

  int factors_;
  ScoreSettings settings_;
  std::vector<double> error_, unmeasured_;
};

}  // namespace wwb::WWB_ISA
