// What Python hands the structured model. `wwbcore/_models/structured/priors.py` says what each
// parameter means, and `settings.py` beside it what each setting does.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace wwb {

// A particle has a slot for each shared parameter, and then one for each parameter of each factor.
enum SharedParameter {
  kCoupling,
  kSpread,
  kBoost,
  kSharedCentre,
  kGating,  // this and those before it change every factor's term
  kRoughness,
  kEmptyCell,
  kNoise,
  kPlainNoise,
  kBlockShift,
  kFloor,
  kCeiling,
  kSharedParameters
};

enum FactorParameter {
  kRelevance,
  kGate,
  kSecondGate,
  kCentre,  // this and those after it shape the table of a factor with more than two levels
  kCentreLevel,
  kOddLevel,
  kOddVariance,
  kOwnPart,
  kLength,
  kBend,
  kFactorParameters
};

constexpr int slot_of(int factor, int parameter) {
  return kSharedParameters + factor * kFactorParameters + parameter;
}

constexpr bool is_gate(int slot) {
  const int parameter = (slot - kSharedParameters) % kFactorParameters;
  return slot >= kSharedParameters && (parameter == kGate || parameter == kSecondGate);
}

// A slot holds one of this many equally likely quantiles of its prior, so the prior drops out of
// the chance that a move is accepted. A gate's slot holds 0 for none, and otherwise
// 2 * (1 + the number of its guard's closing level among all levels) + the level acted as.
constexpr int kQuantiles = 256;
constexpr int kGroup = 16;  // particles are worked on this many at a time
constexpr int kMostFactors = 100, kMostLevels = 32, kMostRuns = 2048;

// A run has a code for each factor: that of a level or, on a spline, a place from 0 to kLastPlace.
using Code = std::uint16_t;
constexpr int kLastPlace = 65535;

// What to spend at one number of observations.
struct Effort {
  int groups;       // the size of the population
  int moves;        // for each particle; with none, the population waits for more observations
  int voters;       // the groups that choose a purchase
  int rounds;       // how many states of the population make a prediction
  int round_moves;  // before each of those
};

struct StructuredSettings {
  std::vector<int> levels;             // a spline's coefficients count as its levels
  std::vector<int> splines;            // whether each factor is one
  std::vector<float> places;           // of every level, from 0 to 1
  std::vector<float> priors;           // (slots, kQuantiles)
  std::vector<float> move_weights;     // (slots)
  std::vector<std::uint32_t> typical;  // the particle that buys while all values agree
  std::vector<Effort> efforts;         // by the number of observations; the last serves all above
  std::vector<float> gate_chances;     // that a factor has a first gate, and a second
  std::vector<float> closing;          // for every level: that a gate on its factor closes on it
  float rest_on_chance;

  std::vector<Code> panel_runs;     // (panels, points, factors)
  std::vector<int> panel_edges;     // (panels, edges, 2)
  std::vector<float> edge_weights;  // (edges)
  bool weighs_effects;
  int panels, candidates, most_pending;

  int most_learned, bout_factors, bout_moves, features;
  double resolution;
  float tail_ratio, least_scale, jitter, resample_power, plain_limit, design_nugget;
  float walk_chance, walk_width, further_chance, bold_runs;
  float no_gate_chance, least_effect, unseen_effect;

  std::vector<int> first_level;  // the running sum of `levels`, from 0

  int factors() const { return int(levels.size()); }
  int all_levels() const { return first_level.back(); }
  int slots() const { return slot_of(factors(), 0); }
};

struct Observation {
  double value;
  double weight = 1;           // its noise has this many times less variance than one run's
  double dof = 0, spread = 0;  // of repeats that it stands for: see `TrainingData`
  double block = 0;
};

}  // namespace wwb
