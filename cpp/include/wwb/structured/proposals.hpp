// What a Metropolis move may change in a particle.
#pragma once

#include <bit>

#include "wwb/structured/data.hpp"

namespace wwb::WWB_ISA {

// Every proposal is symmetric but that of a gate. Gates are many and few are right, so the
// measurements say which to try: those under which the factor has been seen to do little.
class Proposals {
 public:
  Proposals(int factors, const StructuredSettings& settings, const Measurements& data, int n)
      : d_(factors), settings_(settings), cumulative_(factors * 2 * kSums) {
    const std::vector<double> effects = largest_effects(data, n);
    for (int factor = 0; factor < d_; ++factor) {
      double weights[4 * kMaxStructuredFactors] = {1};  // by code
      for (int code = 1; code < 4 * d_; ++code) {
        const int guard = (factor + code / 4) % d_;
        const double seen = effects[(factor * d_ + guard) * 2 + code / 2 % 2];
        weights[code] = 1 / (seen < 0 ? settings.unseen_effect : seen + settings.least_effect);
      }
      for (const int kind : {kGate, kSecondGate}) {
        const double* codes = &settings.priors[kind * kPriorLevels];
        double *sums = &cumulative_[start(factor, kind)], total = 0;
        for (int i = 0; i < kPriorLevels; ++i) sums[i + 1] = total += weights[int(codes[i])];
      }
    }
  }

  // Returns whether the likelihood may have changed: priors have flat stretches, and gates may be
  // switched off. `odds` gets the chance of the reverse proposal over that of this one.
  bool mutate(Particle& particle, Random& random, double& odds) const {
    const int factor = random.below(d_), reach = settings_.walk_reach;
    const bool gating = settings_.priors[kGating * kPriorLevels + particle[kGating]] != 0;
    bool changed = false;
    odds = 1;
    do {
      const int kind = int(settings_.move_kinds[random.below(settings_.move_kinds.size())]);
      auto& level = particle[kind < kSharedParameters ? kind : kind + factor * kFactorParameters];
      int next = 0;
      const bool gate = kind == kGate || kind == kSecondGate;
      if (gate) {
        const double* sums = &cumulative_[start(factor, kind)];
        const double target = random.uniform() * sums[kPriorLevels];
        // A bisection with no branch to mispredict.
        for (int step = kPriorLevels / 2; step; step /= 2)
          next += step * (sums[next + step] <= target);
        odds *= (sums[level + 1] - sums[level]) / (sums[next + 1] - sums[next]);
      } else if (random.uniform() < settings_.walk_chance) {
        next = level + random.below(2 * reach + 1) - reach;
        next = std::min(std::max(next, -1 - next), 2 * kPriorLevels - 1 - next);  // reflected
      } else {
        next = random.below(kPriorLevels);
      }
      const double* prior = &settings_.priors[kind * kPriorLevels];
      changed |= prior[next] != prior[level] && (gating || !gate);
      level = std::int16_t(next);
    } while (random.uniform() < settings_.further_chance);
    return changed;
  }

 private:
  static constexpr int kSums = kPriorLevels + 1;

  static int start(int factor, int kind) { return (2 * factor + kind - kGate) * kSums; }

  // The largest measured effect by (factor, guard, the guard's level); -1 where none is measured.
  std::vector<double> largest_effects(const Measurements& data, int n) const {
    std::vector<double> effects(d_ * d_ * 2, -1);
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < i; ++j) {
        const auto differing = std::uint64_t(data.masks[i] ^ data.masks[j]);
        if (differing & (differing - 1)) continue;
        const int factor = d_ - 1 - std::countr_zero(differing);
        for (int guard = 0; guard < d_; ++guard) {
          double& most =
              effects[(factor * d_ + guard) * 2 + (data.masks[i] >> (d_ - 1 - guard) & 1)];
          most = std::max(most, std::abs(data.means[i] - data.means[j]));
        }
      }
    }
    return effects;
  }

  int d_;
  const StructuredSettings& settings_;
  std::vector<double> cumulative_;  // of the weights of each gate's levels
};

}  // namespace wwb::WWB_ISA
