// Compiled once per instruction set.
#include "wwb/structured/design.hpp"
#include "wwb/structured/mixture.hpp"
#include "wwb/structured/sampler.hpp"

namespace wwb::WWB_ISA {
namespace {

class Learner final : public StructuredSampler {
 public:
  Learner(const StructuredSettings& settings, std::uint64_t seed)
      : settings_(settings),
        processes_(settings),
        sampler_(settings, processes_),
        design_(settings, processes_),
        data_(settings),
        typical_(settings.typical.begin(), settings.typical.end()) {
    reset(seed);
  }

  const History& history() const { return history_; }

  void reset(std::uint64_t seed) {
    seed_ = seed;
    history_.clear();
    sampler_.start(population_, seed);
  }

  void observe(Runs runs, std::span<const Observation> observations) override {
    history_.add(runs, observations);
  }

  std::vector<WideWords> collect() {
    sampler_.catch_up(population_, history_);
    return sampler_.collect(population_, history_);
  }

  std::vector<std::uint32_t> particles(bool final) override {
    sampler_.catch_up(population_, history_);
    const std::vector<WideWords> groups = final ? collect() : population_.particles;
    std::vector<std::uint32_t> words(groups.size() * kGroup);
    std::memcpy(words.data(), groups.data(), groups.size() * sizeof(WideWords));
    return words;
  }

  // Each purchase has a turn of its own, which picks its panel and its candidates.
  std::uint64_t turn(std::size_t pending) const { return seed_ + history_.size() + pending; }

  std::vector<int> choose(Runs candidates, Runs pending, int count, bool balance) override {
    sampler_.catch_up(population_, history_);
    data_.read(history_, history_.size(), history_.size());
    const int groups = std::min(sampler_.effort(history_.size()).voters, population_.groups());
    auto voters = std::span(population_.particles).first(groups * settings_.slots());
    int panel = int(turn(pending.size() / settings_.factors()) % settings_.panels);
    // The most uncertain run under one typical kernel makes a design nearly D-optimal.
    balance |= data_.range == 0;
    if (balance) voters = typical_;
    if (balance || !settings_.weighs_effects) panel = EffectDesign::kNoPanel;
    return design_.choose(voters, data_, candidates, pending, panel, count);
  }

 private:
  const StructuredSettings& settings_;
  std::uint64_t seed_ = 0;
  History history_;
  Population population_;
  Processes processes_;
  Sampler sampler_;
  EffectDesign design_;
  TrainingData data_;
  std::vector<WideWords> typical_;
};

// The same on masks, for the episode loop.
class MaskLearner final : public Stepper {
 public:
  MaskLearner(Cube cube, const StructuredSettings& settings)
      : cube_(cube), settings_(settings), learner_(settings, 0), mixture_(settings) {}

  void reset(std::uint64_t seed) override { learner_.reset(seed); }

  void observe(Mask mask, double value) override {
    const Observation observation{value};
    learner_.observe(runs_of({&mask, 1}, runs_), {&observation, 1});
  }

  // Candidates are the first open masks of a walk that visits all, as in `method.py`.
  Mask propose(std::span<const std::uint8_t> open, std::span<const Mask> pending) override {
    const std::uint64_t stride = 0x9E3779B97F4A7C15 >> (64 - cube_.factors) | 1;
    const std::uint64_t start = learner_.turn(pending.size()) * (settings_.candidates + 1);
    masks_.clear();
    for (Mask i = 0; i < cube_.size() && std::ssize(masks_) < settings_.candidates; ++i) {
      const Mask mask = Mask((start + i) * stride) & (cube_.size() - 1);
      if (open[mask]) masks_.push_back(mask);
    }
    pending = pending.last(std::min<std::size_t>(pending.size(), settings_.most_pending));
    return masks_[learner_.choose(runs_of(masks_, runs_), runs_of(pending, pending_), 1, false)[0]];
  }

  void predict(std::span<double> table) override {
    mixture_.condition(learner_.history(), learner_.collect());
    constexpr Mask kPart = 4096;
    for (Mask first = 0; first < cube_.size(); first += kPart) {
      masks_.resize(std::min(kPart, cube_.size()));
      for (Mask i = 0; i < std::ssize(masks_); ++i) masks_[i] = cube_.canonical(first + i);
      mixture_.predict(runs_of(masks_, runs_), &table[first]);
    }
  }

 private:
  Runs runs_of(std::span<const Mask> masks, std::vector<Code>& runs) const {
    runs.resize(masks.size() * cube_.factors);
    Code* code = runs.data();
    for (const Mask mask : masks) {
      for (int bit = cube_.factors - 1; bit >= 0; --bit) *code++ = mask >> bit & 1;
    }
    return runs;
  }

  Cube cube_;
  const StructuredSettings& settings_;
  Learner learner_;
  Mixture mixture_;
  std::vector<Mask> masks_;
  std::vector<Code> runs_, pending_;
};

std::unique_ptr<Stepper> new_stepper(Cube cube, const StructuredSettings& settings) {
  return std::make_unique<MaskLearner>(cube, settings);
}

std::unique_ptr<StructuredSampler> new_sampler(const StructuredSettings& settings,
                                               std::uint64_t seed) {
  return std::make_unique<Learner>(settings, seed);
}

std::unique_ptr<StructuredMixture> new_mixture(const StructuredSettings& settings, Runs runs,
                                               std::span<const Observation> observations,
                                               std::span<const std::uint32_t> words) {
  History history;
  history.add(runs, observations);
  std::vector<WideWords> particles(words.size() / kGroup);
  std::memcpy(static_cast<void*>(particles.data()), words.data(), words.size_bytes());
  auto mixture = std::make_unique<Mixture>(settings);
  mixture->condition(history, std::move(particles));
  return mixture;
}

}  // namespace

constinit const StructuredKernels kStructuredKernels{new_stepper, new_sampler, new_mixture};

}  // namespace wwb::WWB_ISA
