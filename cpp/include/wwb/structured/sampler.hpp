// Sequential Monte Carlo over kernels: as masks arrive, reweight, resample and move.
#pragma once

#include <unordered_set>

#include "wwb/structured/fit.hpp"
#include "wwb/structured/proposals.hpp"

namespace wwb::WWB_ISA {

// All that the sampler remembers. Working on a copy leaves the original's future unchanged.
struct Population {
  std::vector<Particle> particles;
  std::vector<double> likelihoods;
  std::vector<Mask> order;   // the distinct masks that it has taken in
  std::size_t observed = 0;  // how many observations those came from
  Random random;
};

class Sampler {
 public:
  Sampler(int factors, const StructuredSettings& settings, ParticleFits& fits)
      : d_(factors), settings_(settings), fits_(fits) {}

  const Effort& effort(int masks) const { return settings_.efforts[learned(masks)]; }

  Population from_prior(std::uint64_t seed) const {
    Population population;
    population.random.state = Random{seed}.next();
    population.particles.resize(effort(0).particles);
    population.likelihoods.resize(effort(0).particles);
    for (Particle& particle : population.particles) {
      for (auto& level : particle) level = std::int16_t(population.random.below(kPriorLevels));
    }
    return population;
  }

  // Takes in what is new. Many masks come in a few at a time, since early fits are cheap.
  Measurements catch_up(Population& population, const Observations& seen) {
    int n = learned(int(population.order.size()));
    const std::size_t fresh = seen.masks.size() - population.observed;
    extend_order(population, seen);
    const Measurements data(seen, population.order, settings_);
    if (fresh == 0) return data;
    do {
      n = std::min(learned(data.size()), std::max(n + 2, int(n * settings_.growth)));
      resample(population, data, n);
      move(population, data, n, fresh > 1 ? effort(n).cold_moves : effort(n).moves);
    } while (n < learned(data.size()));
    return data;
  }

  // The particles that a prediction averages over: the population, after each of a few rounds.
  std::vector<Particle> collect(Population& population, const Measurements& data) {
    const int n = learned(data.size());
    std::vector<Particle> all = population.particles;
    for (int round = 1; round < effort(n).rounds; ++round) {
      move(population, data, n, effort(n).moves);
      all.insert(all.end(), population.particles.begin(), population.particles.end());
    }
    return all;
  }

 private:
  int learned(int masks) const { return std::min(masks, int(settings_.efforts.size()) - 1); }

  // New masks are shuffled, or those from a sorted file would show one corner of the cube first.
  static void extend_order(Population& population, const Observations& seen) {
    std::vector<Mask>& order = population.order;
    std::unordered_set<Mask> known(order.begin(), order.end());
    const std::size_t before = order.size();
    for (; population.observed < seen.masks.size(); ++population.observed) {
      const Mask mask = seen.masks[population.observed];
      if (known.insert(mask).second) order.push_back(mask);
    }
    population.random.shuffle(std::span(order).subspan(before), order.size() - before);
  }

  Lanes likelihoods(const Particle* particles, const Measurements& data, int n) {
    const Lanes found = fits_.fit(particles, data, n);
    return where_less(abs(found), splat(INFINITY), found, splat(kImpossible));
  }

  // Systematic resampling, by how well each particle foresaw the new masks.
  void resample(Population& population, const Measurements& data, int n) {
    const int before = int(population.particles.size()), after = effort(n).particles;
    std::vector<double> now(before), weights(before);
    for (int i = 0; i < before; i += kLanes) {
      store(&now[i], likelihoods(&population.particles[i], data, n));
    }
    for (int i = 0; i < before; ++i) weights[i] = now[i] - population.likelihoods[i];
    const double best = std::ranges::max(weights);
    double total = 0;
    for (double& weight : weights) {
      weight = total += std::exp(settings_.resample_power * (weight - best));
    }
    std::vector<Particle> survivors(after);
    population.likelihoods.resize(after);
    const double start = population.random.uniform();
    for (int i = 0, parent = 0; i < after; ++i) {
      while (parent < before - 1 && weights[parent] <= (i + start) * total / after) ++parent;
      survivors[i] = population.particles[parent], population.likelihoods[i] = now[parent];
    }
    population.particles = std::move(survivors);
  }

  // Metropolis moves. Each lane works through a particle's moves, then takes the next particle.
  void move(Population& population, const Measurements& data, int n, int moves) {
    if (data.range == 0) return;
    std::vector<Particle>& particles = population.particles;
    int held[kLanes] = {}, left[kLanes] = {}, waiting = 0;
    const Proposals proposer(d_, settings_, data, n);
    Particle proposals[kLanes] = {};
    double odds[kLanes];
    const auto propose = [&](int lane) {
      for (;;) {
        while (left[lane] > 0) {
          --left[lane];
          proposals[lane] = particles[held[lane]];
          if (proposer.mutate(proposals[lane], population.random, odds[lane])) return true;
          if (population.random.uniform() < odds[lane]) particles[held[lane]] = proposals[lane];
        }
        if (waiting == std::ssize(particles)) return false;
        held[lane] = waiting++, left[lane] = moves;
      }
    };
    for (;;) {
      bool busy[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) busy[lane] = propose(lane);
      if (std::ranges::none_of(busy, std::identity{})) return;
      const Lanes proposed = likelihoods(proposals, data, n);
      for (int lane = 0; lane < kLanes; ++lane) {
        if (!busy[lane]) continue;
        const double gain = proposed[lane] - population.likelihoods[held[lane]];
        if (population.random.uniform() < odds[lane] * std::exp(gain)) {
          particles[held[lane]] = proposals[lane];
          population.likelihoods[held[lane]] = proposed[lane];
        }
      }
    }
  }

  static constexpr double kImpossible = -1e300;

  int d_;
  const StructuredSettings& settings_;
  ParticleFits& fits_;
};

}  // namespace wwb::WWB_ISA
