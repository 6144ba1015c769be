// What every method implements. Free of instruction-set choices, so bindings can include it.
#pragma once

#include <cstdint>
#include <span>

namespace wwb {

using Mask = std::int64_t;
constexpr Mask kNoMask = -1;
constexpr int kMaxFactors = 24;
constexpr double kMaxMagnitude = 1e300;  // sums over a table of such values stay finite

// The cells of a task. A mask is a cell's place in a table, in C order, on any number of levels.
struct Cube {
  int factors;
  Mask cells;
  std::span<const Mask> representative;  // empty, or gives each mask the lowest of its class

  Mask size() const { return cells; }
  Mask canonical(Mask mask) const { return representative.empty() ? mask : representative[mask]; }
};

// One method, advanced a measurement at a time. It sees nothing but what `observe` hands it.
class Stepper {
 public:
  virtual ~Stepper() = default;

  // Forgets every measurement. What follows depends on `seed` and on later calls alone.
  virtual void reset(std::uint64_t seed) = 0;

  // Takes the value of a representative. Masks may repeat, and need not have been proposed.
  virtual void observe(Mask mask, double value) = 0;

  // Picks a mask whose byte in `open` (one per mask, at least one set) is not 0.
  // `pending` masks will be measured but have no value yet.
  virtual Mask propose(std::span<const std::uint8_t> open, std::span<const Mask> pending) = 0;

  // Writes the estimate of every mask, unclipped. It must not change what later calls return,
  // because one run serves every budget.
  virtual void predict(std::span<double> table) = 0;
};

}  // namespace wwb
