// Compiled once per instruction set.
#include "wwb/structured/design.hpp"
#include "wwb/structured/entry.hpp"
#include "wwb/structured/sampler.hpp"

namespace wwb::WWB_ISA {
namespace {

class Structured final : public Stepper {
 public:
  Structured(Cube cube, const StructuredSettings& settings)
      : cube_(cube),
        fits_(cube.factors, settings),
        sampler_(cube.factors, settings, fits_),
        design_(cube, settings, fits_) {}

  void reset(std::uint64_t seed) override {
    seen_ = {};
    population_ = sampler_.from_prior(seed);
  }

  void observe(Mask mask, double value) override {
    seen_.masks.push_back(mask), seen_.values.push_back(value);
  }

  Mask propose(std::span<const std::uint8_t> open, std::span<const Mask> pending) override {
    const Measurements data = sampler_.catch_up(population_, seen_);
    const std::vector<Particle>& all = population_.particles;
    std::vector<Particle> voters(sampler_.effort(data.size()).voters);
    for (std::size_t i = 0; i < voters.size(); ++i) voters[i] = all[i * all.size() / voters.size()];
    return design_.choose(voters, data, open, pending, population_.random);
  }

  // The median over particles, which the mean absolute error rewards.
  void predict(std::span<double> table) override {
    Population copy = population_;
    const Measurements data = sampler_.catch_up(copy, seen_);
    if (data.range == 0) return std::ranges::fill(table, data.origin), void();
    const std::vector<Particle> particles = sampler_.collect(copy, data);

    std::vector<Mask> masks(table.size());
    for (Mask mask = 0; mask < cube_.size(); ++mask) masks[mask] = cube_.canonical(mask);
    const std::size_t count = particles.size();
    medians_.reshape(count / kLanes, table.size());
    for (std::size_t i = 0; i < count; i += kLanes) {
      fits_.fit(&particles[i], data, data.size());
      fits_.predict(masks, medians_[i / kLanes]);
    }
    std::vector<double> votes(count);
    const auto middle = votes.begin() + count / 2;
    for (Mask mask = 0; mask < cube_.size(); ++mask) {
      for (std::size_t i = 0; i < count; i += kLanes) store(&votes[i], medians_[i / kLanes][mask]);
      std::nth_element(votes.begin(), middle, votes.end());
      const double median = (*middle + *std::max_element(votes.begin(), middle)) / 2;
      table[mask] = data.origin + data.range * median;
    }
  }

 private:
  Cube cube_;
  ParticleFits fits_;
  Sampler sampler_;
  StructuredDesign design_;
  Observations seen_;
  Population population_;
  LaneRows medians_;
};

Observations observations(std::span<const Mask> masks, std::span<const double> values) {
  return {{masks.begin(), masks.end()}, {values.begin(), values.end()}};
}

std::unique_ptr<Stepper> structured(Cube cube, const StructuredSettings& settings) {
  return std::make_unique<Structured>(cube, settings);
}

std::vector<Particle> structured_particles(int factors, const StructuredSettings& settings,
                                           std::span<const Mask> masks,
                                           std::span<const double> values, std::uint64_t seed) {
  ParticleFits fits(factors, settings);
  Sampler sampler(factors, settings, fits);
  Population population = sampler.from_prior(seed);
  return sampler.collect(population, sampler.catch_up(population, observations(masks, values)));
}

void structured_likelihoods(int factors, const StructuredSettings& settings,
                            std::span<const Mask> masks, std::span<const double> values,
                            std::span<const Particle> particles, double* out) {
  std::vector<Mask> order(masks.begin(), masks.end());
  std::ranges::sort(order);
  order.erase(std::unique(order.begin(), order.end()), order.end());
  const Measurements data(observations(masks, values), order, settings);
  ParticleFits fits(factors, settings);
  for (std::size_t i = 0; i < particles.size(); i += kLanes) {
    store(out + i, fits.fit(&particles[i], data, data.size()));
  }
}

}  // namespace

constinit const StructuredKernels kStructuredKernels{structured, structured_particles,
                                                     structured_likelihoods};

}  // namespace wwb::WWB_ISA
