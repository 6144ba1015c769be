// What Python hands the structured model. `wwbcore/_priors.py` says what each parameter means.
#pragma once

#include <array>
#include <vector>

#include "wwb/episodes/stepper.hpp"

namespace wwb {

enum Parameter {
  kCoupling,
  kSpread,
  kBoost,
  kSharedCentre,
  kGating,
  kRoughness,
  kEmptyCell,
  kNoise,
  kWarp,
  // Each factor has its own of the rest.
  kRelevance,
  kCentre,
  kGate,
  kSecondGate,
  kParameterKinds
};

constexpr int kSharedParameters = kRelevance;
constexpr int kFactorParameters = kParameterKinds - kSharedParameters;
constexpr int kMaxStructuredFactors = 16;

// A prior is a list of equally likely values, and a particle holds one position in each list.
// The prior then drops out of every move's chance of being accepted.
constexpr int kPriorLevels = 1024;
using Particle =
    std::array<std::int16_t, kSharedParameters + kFactorParameters * kMaxStructuredFactors>;

// How much to spend at one number of distinct masks.
struct Effort {
  int particles;   // a multiple of 8
  int moves;       // for each particle, after one new measurement
  int cold_moves;  // after several
  int voters;      // the particles that choose a purchase; a multiple of 4
  int rounds;      // how many states of the population make a prediction
};

struct StructuredSettings {
  std::vector<double> priors;            // (kParameterKinds, kPriorLevels)
  std::vector<double> offsets;           // how far a floor or ceiling may lie beyond the values
  std::vector<std::int64_t> move_kinds;  // a move changes one of these, drawn evenly
  std::vector<Effort> efforts;           // by the number of masks; the last serves all above
  double resolution;                     // normalised values are rounded to multiples of this
  double least_scale, jitter;            // keep kernels away from 0 and from singular
  double growth;                         // a cold fit takes on masks by this factor at a time
  double resample_power;                 // below 1, weak particles get a chance to recover
  double walk_chance, further_chance;    // of a step in place of a redraw; of one more change
  int walk_reach;                        // in prior levels
  double least_effect, unseen_effect;    // a gate is tried less, the more effect it would deny
  int whole_cube, candidates, faces;     // a cube with more classes than the first is sampled
  int most_pending;
};

}  // namespace wwb
