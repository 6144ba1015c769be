// What Python decides and the kernels are handed. No grid, tolerance or prior is set in C++.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "wwb/episodes/stepper.hpp"

namespace wwb {

struct TableBatch {
  int factors;
  const double* rows;
  std::int64_t row_size;
  double* out;
  std::int64_t out_size;
  std::atomic<bool>* needs_check;  // set if a value may be NaN, or beyond kMaxMagnitude
};

struct ScoreSettings {
  double zero;  // effects below this share of the largest true magnitude count as none
  double tie;   // predictions within this share of their range tie for the best
  bool noisy;   // measured cells count as they were estimated, and not at their true values
};

// The rows of a score array.
enum Score {
  kRecovery,
  kEffectMae,
  kInteractionMae,
  kGridMae,
  kMaxEffectError,
  kUnmeasuredError,
  kRegret,
  kSelected,
  kMeanEffect,
  kRange,
  kBestRunRegret,
  kMagnitude,
  kScoreCount
};

struct ScoreBatch {
  const double* truth;           // (tables, 2^d)
  const double* predicted;       // (tables, 2^d)
  const std::uint8_t* measured;  // 0 or 1, as (tables, 2^d); one row with a stride of 0; or null
  std::int64_t measured_stride;
  double* scores;  // (kScoreCount, tables)
  std::int64_t score_stride;
};

// An anchored episode begins by measuring all off and all on, which costs it nothing.
constexpr int kAnchors = 2;

struct Bounds {
  double lowest, highest;
};

struct EpisodeBatch {
  Cube cube;
  std::int64_t table_count;
  const double* tables;  // (tables, cells)
  std::span<const std::uint64_t> seeds;
  std::span<const std::int64_t> budgets;  // ascending
  int anchors;                            // kAnchors, or 0
  std::span<const std::uint8_t> allowed;  // by mask: whether a design may buy it; empty for all
  // Purchases to make in place of the stepper's own, or null. Each row has the largest budget's
  // length and ends early with kNoMask. Rows are shared between tables with a stride of 0.
  const Mask* orders = nullptr;
  std::int64_t order_seed_stride = 0, order_table_stride = 0;
  Bounds bounds;
  ScoreSettings settings;
  double* scores = nullptr;     // (kScoreCount, budgets, seeds, tables) on two levels, or null
  Mask* purchases = nullptr;    // (seeds, tables, largest budget), or null
  double* estimates = nullptr;  // (budgets, seeds, tables, cells), or null
};

// An episode whose values are measured as it goes.
struct LoneEpisode {
  Cube cube;
  std::function<double(Mask)> measure;
  std::uint64_t seed;
  std::int64_t budget;
  Bounds bounds;
};

struct EpisodeRecord {
  std::vector<Mask> masks;  // the anchors first
  std::vector<double> values;
};

// Kernels that are products over the factors. Each factor has an upper triangular block for each
// pair of its levels, and k(a, b) is the top right entry of the product of those that a and b pick.
struct ProductKernels {
  static constexpr int kMaxStates = 3;
  int count, states;
  std::vector<double> blocks;  // (kernels, d, most levels, most levels, states, states)
  // On two levels, as (kernels, d + 1): k by Hamming distance, and its Walsh coefficient by order.
  std::vector<double> profiles, spectra;
};

// A grid of kernels, each tried with every nugget.
struct KrigingSettings {
  std::vector<Mask> levels;
  ProductKernels kernels;  // K
  std::vector<double> nuggets;
  double loss_tie, loss_floor;

  // The design, which needs k(c, c) to be constant. A column x of covariances counts for
  // x' L x + mean_weight mean(x)^2, where L takes no notice of a constant.
  std::vector<Mask> pool;             // candidates, ascending; holds every measured mask too
  ProductKernels weights, gains;      // L, and Q = K L K for each kernel
  std::vector<double> gain_matrices;  // (kernels, pool, pool): Q, where classes merge masks
  std::vector<double> kernel_means;   // (kernels, pool): the mean of k(., c) over the cube
  double mean_weight;
  double gain_tie, variance_floor;
  bool sampled;  // the pool is a sample of a cube too large to transform for each candidate
};

struct KrigingFit {
  int point;         // the chosen kernel times the number of nuggets, plus the chosen nugget
  double loo_error;  // root mean square
  double amplitude;  // the standard deviation, in the values' units, of a kernel variance of 1
};

struct LeverageSettings {
  std::vector<Mask> pool;
  std::vector<double> features;  // (features, pool), each scaled by its prior standard deviation
  double tie;
};

}  // namespace wwb
