// What a Metropolis move may put in a slot.
#pragma once

#include "wwb/structured/measurements.hpp"

namespace wwb::WWB_ISA {

// Every proposal is symmetric but that of a gate. Gates are many and few are right, so the
// measurements say which to try: those under which the factor has been seen to do little.
class Proposals {
 public:
  explicit Proposals(const StructuredSettings& settings)
      : settings_(settings), d_(settings.factors()), guards_(d_) {}

  // Finds the measured effects: the pairs of runs that differ in one factor.
  void read(const TrainingData& data) {
    data_ = &data;
    for (Guards& guards : guards_) guards.effects.clear(), guards.weighed = false;
    for (int i = 0; i < data.size(); ++i) {
      const Runs a = data.runs[i];
      for (int j = 0; j < i; ++j) {
        const Runs b = data.runs[j];
        int differing = 0, factor = 0;
        for (int f = 0; f < d_ && (differing < 2 || f % 8); ++f) {
          differing += a[f] != b[f], factor = a[f] != b[f] ? f : factor;
        }
        if (differing != 1 || data.entries[i].block != data.entries[j].block) continue;
        guards_[factor].effects.push_back(
            {i, std::abs(data.entries[i].mean - data.entries[j].mean)});
      }
    }
  }

  // A draw from the prior. A gate is present or not; then come its guard, level and rest.
  WideWords from_prior(int slot, Random& random) const {
    WideWords drawn = 0u;
    if (!is_gate(slot)) return WideRandom(random).next() & std::uint32_t(kQuantiles - 1);
    const int factor = (slot - kSharedParameters) / kFactorParameters;
    for (int lane = 0; lane < kGroup; ++lane) {
      if (random.uniform() >= settings_.gate_chances[slot - slot_of(factor, kGate)]) continue;
      const int guard = (factor + 1 + random.below(d_ - 1)) % d_;
      int level = settings_.first_level[guard];
      float left = random.uniform();
      while (level + 1 < settings_.first_level[guard + 1] &&
             (left -= settings_.closing[level]) >= 0)
        ++level;
      drawn.set_lane(lane, 2 * (level + 1) + (random.uniform() < settings_.rest_on_chance));
    }
    return drawn;
  }

  // Changes a slot, and multiplies `odds` by the part of the acceptance ratio that is not
  // likelihood.
  void change(int slot, WideWords& held, WideRandom& random, Wide& odds) {
    if (is_gate(slot)) return change_gate(slot, held, random, odds);
    const Wide uniform = random.uniform(), choice = random.uniform();
    Wide step = to_reals(held) + 0.5f + (uniform * 2.f - 1.f) * (settings_.walk_width * kQuantiles);
    step = min(abs(step), 2.f * kQuantiles - step);  // reflected at both ends
    const Wide next = where(choice < settings_.walk_chance, step, uniform * float(kQuantiles));
    held = to_words(min(next, kQuantiles - 1.f));
  }

 private:
  struct Effect {
    int run;
    float size;
  };
  // For one gated factor, by closing level, counted from 1.
  struct Guards {
    std::vector<Effect> effects;
    std::vector<float> cumulative;  // of the chance of proposing it, padded to a power of two
    std::vector<float> ratios;      // its prior over that chance
    bool weighed = false;
  };

  void change_gate(int slot, WideWords& held, WideRandom& random, Wide& odds) {
    const int factor = (slot - kSharedParameters) / kFactorParameters;
    const Guards& guards = weighed(factor);
    const Wide target = random.uniform();
    WideWords level = 0u;
    for (std::uint32_t step = std::uint32_t(guards.cumulative.size()) / 2; step > 0; step /= 2) {
      level += pick(gather(&guards.cumulative[step - 1], level) < target, step, 0u);
    }
    const WideWords gate = (level << 1) + pick(random.uniform() < settings_.rest_on_chance, 1u, 0u);
    const WideWords next = pick(random.uniform() < settings_.no_gate_chance, 0u, gate);

    const float present = settings_.gate_chances[slot - slot_of(factor, kGate)];
    const float none = (1 - present) / settings_.no_gate_chance;
    const float some = present / (1 - settings_.no_gate_chance);
    const auto ratio = [&](const WideWords& of) {
      return where(of == 0u, none, gather(guards.ratios.data(), of >> 1) * some);
    };
    odds *= ratio(next) / ratio(held);
    held = next;
  }

  const Guards& weighed(int factor) {
    Guards& guards = guards_[factor];
    if (guards.weighed) return guards;
    const int count = settings_.all_levels() + 1;
    std::vector<float>&ratios = guards.ratios, &cumulative = guards.cumulative;
    ratios.assign(count, -1), cumulative.assign(std::bit_ceil(unsigned(count)), 0);
    for (const Effect& effect : guards.effects) {
      for (int guard = 0; guard < d_; ++guard) {
        if (settings_.splines[guard]) continue;
        float& largest = ratios[1 + settings_.first_level[guard] + data_->runs[effect.run][guard]];
        largest = std::max(largest, effect.size);
      }
    }
    float total = 0;
    for (int level = 0; level < count - 1; ++level) {
      float& denied = ratios[level + 1];
      denied = denied < 0 ? settings_.unseen_effect : denied + settings_.least_effect;
      const bool own =
          level >= settings_.first_level[factor] && level < settings_.first_level[factor + 1];
      if (!own) total += settings_.closing[level] / denied;
      cumulative[level + 1] = total;
    }
    for (int i = 0; i < count; ++i) cumulative[i] /= total, ratios[i] *= total / (d_ - 1);
    std::fill(cumulative.begin() + count, cumulative.end(), 1.f);
    guards.weighed = true;
    return guards;
  }

  const StructuredSettings& settings_;
  int d_;
  const TrainingData* data_ = nullptr;
  std::vector<Guards> guards_;
};

}  // namespace wwb::WWB_ISA
