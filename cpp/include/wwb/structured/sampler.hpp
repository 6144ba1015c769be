// Sequential Monte Carlo over kernels: as observations arrive, reweight, resample and move.
// The stages depend on the number of observations alone, and not on when it is asked to catch up.
#pragma once

#include "wwb/structured/process.hpp"
#include "wwb/structured/proposals.hpp"

namespace wwb::WWB_ISA {

// All that the sampler remembers. Working on a copy leaves the original's future unchanged.
struct Population {
  std::vector<WideWords> particles;  // (groups, slots)
  std::vector<Wide> likelihoods;
  int observed = 0;
  Random random;

  int groups() const { return int(likelihoods.size()); }
};

class Sampler {
 public:
  Sampler(const StructuredSettings& settings, Processes& processes)
      : settings_(settings),
        d_(settings.factors()),
        slots_(settings.slots()),
        processes_(processes),
        data_(settings),
        proposals_(settings),
        factors_(d_) {}

  const Effort& effort(int observed) const {
    return settings_.efforts[std::min<std::size_t>(observed, settings_.efforts.size() - 1)];
  }

  void start(Population& population, std::uint64_t seed) const {
    population.random.state = Random::mix(seed), population.observed = 0;
    population.likelihoods.assign(effort(0).groups, 0.f);
    population.particles.resize(population.groups() * slots_);
    for (std::size_t i = 0; i < population.particles.size(); ++i) {
      population.particles[i] = proposals_.from_prior(int(i % slots_), population.random);
    }
  }

  void catch_up(Population& population, const History& history) {
    while (population.observed < history.size()) {
      const Effort& now = effort(++population.observed);
      if (now.moves == 0) continue;
      read(history, population.observed);
      resample(population, now.groups);
      move(population, now.moves);
    }
  }

  // The particles that a prediction averages over: the population, after each of a few rounds.
  std::vector<WideWords> collect(Population population, const History& history) {
    const Effort& now = effort(history.size());
    read(history, history.size());
    if (now.moves == 0) resample(population, now.groups);
    std::vector<WideWords> all;
    for (int round = 0; round < now.rounds; ++round) {
      move(population, now.round_moves);
      all.insert(all.end(), population.particles.begin(), population.particles.end());
    }
    return all;
  }

 private:
  void read(const History& history, int count) {
    data_.read(history, count, settings_.most_learned);
    proposals_.read(data_);
    // Few runs leave the posterior broad, so that bolder moves are accepted.
    further_chance_ = settings_.further_chance / (1 + data_.size() / settings_.bold_runs);
  }

  // Systematic resampling, by how well each particle foresaw the new observations. Survivors are
  // dealt to the groups in turn, so that each group is an even sample.
  void resample(Population& population, int groups) {
    const int before = population.groups() * kGroup, after = groups * kGroup;
    now_.resize(before), weights_.resize(before);
    for (int g = 0; g < population.groups(); ++g) {
      processes_.attach(&population.particles[g * slots_], data_);
      const Wide now = processes_.fit(), earlier = population.likelihoods[g];
      store_wide(&now_[g * kGroup], now);
      store_wide(&weights_[g * kGroup], where(min(now, earlier) > Processes::kImpossible,
                                              now - earlier, Processes::kImpossible));
    }
    const float best = std::ranges::max(weights_);
    for (int i = 0; i < before; i += kGroup) {
      store_wide(&weights_[i], exp((load_wide(&weights_[i]) - best) * settings_.resample_power));
    }
    std::partial_sum(weights_.begin(), weights_.end(), weights_.begin());

    parents_.resize(groups);
    const float start = population.random.uniform(), step = weights_.back() / after;
    for (int i = 0, parent = 0; i < after; ++i) {
      while (parent < before - 1 && weights_[parent] <= (i + start) * step) ++parent;
      parents_[i % groups].set_lane(i / groups, parent);
    }
    survivors_.resize(groups * slots_), population.likelihoods.resize(groups);
    const auto* words = reinterpret_cast<const std::uint32_t*>(population.particles.data());
    for (int g = 0; g < groups; ++g) {
      const WideWords lanes = parents_[g] & std::uint32_t(kGroup - 1);
      const WideWords at = (parents_[g] - lanes) * std::uint32_t(slots_) + lanes;
      for (int slot = 0; slot < slots_; ++slot) {
        const bool fixed = settings_.move_weights[slot] == 0;
        survivors_[g * slots_ + slot] = fixed ? 0u : gather(words + slot * kGroup, at);
      }
      population.likelihoods[g] = gather(now_.data(), parents_[g]);
    }
    std::swap(population.particles, survivors_);
  }

  // Metropolis moves. A group changes the same slots in every lane, each to a value of its own.
  // With many factors it works in bouts on a few of them, while the others' terms stay frozen.
  void move(Population& population, int moves) {
    if (data_.range == 0) return;
    const bool in_bouts = d_ > settings_.bout_factors;
    Random& random = population.random;
    std::iota(factors_.begin(), factors_.end(), 0);
    if (!in_bouts) list_slots(factors_);
    for (int g = 0; g < population.groups(); ++g) {
      WideWords* particle = &population.particles[g * slots_];
      WideRandom lanes(random);
      checkpoint();
      processes_.attach(particle, data_);
      for (int done = 0, left = 0; done < moves; ++done) {
        if (in_bouts && left-- == 0) left = start_bout(random) - 1;
        step(particle, population.likelihoods[g], random, lanes);
      }
    }
  }

  // Returns the bout's length. Parameters that touch every factor have short bouts of their own.
  int start_bout(Random& random) {
    checkpoint();
    const auto weights = std::span(settings_.move_weights);
    const float wide = std::reduce(weights.begin(), weights.begin() + kGating + 1);
    const float narrow = std::accumulate(weights.begin() + kGating + 1, weights.end(), 0.f);
    if (random.uniform() * (wide + narrow / settings_.bout_moves) < wide) {
      listed_.clear(), cumulative_.clear();
      for (int slot = 0; slot <= kGating; ++slot) list_slot(slot, 1);
      processes_.thaw();
      return 1;
    }
    const int count = settings_.bout_factors;
    for (int i = 0; i < count; ++i) std::swap(factors_[i], factors_[i + random.below(d_ - i)]);
    list_slots(std::span(factors_).first(count));
    processes_.freeze_all_but(std::span(factors_).first(count));
    return settings_.bout_moves;
  }

  void list_slots(std::span<const int> factors) {
    listed_.clear(), cumulative_.clear();
    const bool all = std::ssize(factors) == d_;
    for (int slot = all ? 0 : kGating + 1; slot < kSharedParameters; ++slot) {
      if (slot != kBlockShift || data_.blocks > 1) list_slot(slot, float(factors.size()) / d_);
    }
    for (const int f : factors) {
      for (int slot = slot_of(f, 0); slot < slot_of(f + 1, 0); ++slot) list_slot(slot, 1);
    }
  }

  void list_slot(int slot, float share) {
    const float weight = settings_.move_weights[slot] * share;
    if (weight == 0) return;
    cumulative_.push_back(weight + (listed_.empty() ? 0 : cumulative_.back()));
    listed_.push_back(slot);
  }

  int draw_slot(Random& random) const {
    const float target = random.uniform() * cumulative_.back();
    int below = 0;  // counting has no branch to mispredict
    for (std::size_t i = 0; i + 1 < cumulative_.size(); ++i) below += cumulative_[i] <= target;
    return listed_[below];
  }

  void step(WideWords* particle, Wide& likelihood, Random& random, WideRandom& lanes) {
    int slots[kMostChanges], count = 0;
    WideWords before[kMostChanges];
    Wide odds = 1.f;
    do {
      const int slot = slots[count] = draw_slot(random);
      before[count++] = particle[slot];
      proposals_.change(slot, particle[slot], lanes, odds);
      processes_.changed(slot);
    } while (count < kMostChanges && random.uniform() < further_chance_);
    const Wide proposed = processes_.fit();
    const WideFlags accepted = lanes.uniform() < odds * exp(proposed - likelihood);
    likelihood = where(accepted, proposed, likelihood);
    while (count-- > 0) {
      particle[slots[count]] = pick(accepted, particle[slots[count]], before[count]);
      processes_.changed(slots[count]);
    }
  }

  static constexpr int kMostChanges = 6;

  const StructuredSettings& settings_;
  int d_, slots_;
  float further_chance_ = 0;
  Processes& processes_;
  TrainingData data_;
  Proposals proposals_;
  std::vector<int> factors_, listed_;
  std::vector<float> cumulative_, now_, weights_;
  std::vector<WideWords> parents_, survivors_;
};

}  // namespace wwb::WWB_ISA
