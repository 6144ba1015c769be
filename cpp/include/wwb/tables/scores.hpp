// How well a predicted table reconstructs the true one.
#pragma once

#include <array>

#include "wwb/settings.hpp"
#include "wwb/tables/effects.hpp"

namespace wwb::WWB_ISA {

// The sums and extremes that the scores are made of. A lane is a table, or a quarter of one.
struct Tally {
  Lanes cell_error{}, worst = splat(INFINITY), best = splat(-INFINITY);
  Lanes low = splat(INFINITY), top = splat(-INFINITY);
  Lanes effect{}, unmeasured_effect{}, effect_error{}, max_error{}, pair_error{};
  // (Factors on) * size + mask, which orders tied masks by a plain minimum.
  Lanes rank = splat(1 << 30);

  Lanes add_cell(Lanes value, Lanes guess) {
    cell_error += abs(guess - value);
    worst = min(worst, value), best = max(best, value);
    low = min(low, guess), top = max(top, guess);
    return guess - value;
  }

  void add_choice(Lanes guess, Lanes threshold, Lanes own_rank) {
    rank = where_less(guess, threshold, rank, min(rank, own_rank));
  }

  void add_edge(Lanes change, Lanes miss) {
    effect += abs(change);
    effect_error += abs(miss);
    max_error = max(max_error, abs(miss));
  }
};

struct EdgeEnds {
  Lanes off, on;
  Lanes change() const { return on - off; }
};

// Calls `visit(ends)` for every four edges within [start, start + size); `ends(x)` reads them in x.
template <class Visit>
void for_each_four_edges(Mask start, Mask size, Visit visit) {
  for (Mask at = start; at < start + size; at += 2 * kLanes) {
    visit([=](const double* x) {
      const Lanes a = load(x + at), b = load(x + at + kLanes);
      return EdgeEnds{{a[0], b[0], a[2], b[2]}, {a[1], b[1], a[3], b[3]}};
    });
    visit([=](const double* x) {
      return EdgeEnds{{x[at], x[at + 1], x[at + 4], x[at + 5]},
                      {x[at + 2], x[at + 3], x[at + 6], x[at + 7]}};
    });
  }
  for (Mask bit = kLanes; bit < size; bit *= 2) {
    for (Mask background = 0; background < size / 2; background += kLanes) {
      const Mask off = start + with_gap(background, bit);
      visit([=](const double* x) { return EdgeEnds{load(x + off), load(x + off + bit)}; });
    }
  }
}

class Scorer {
 public:
  Scorer(int factors, ScoreSettings settings)
      : factors_(factors), settings_(settings), error_(Mask{1} << factors) {}

  // Scores the tables [first, last). Measured cells count as predicted exactly.
  void score(const ScoreBatch& batch, std::int64_t first, std::int64_t last) {
    with_fixed_size<1>(factors_, [&](auto factors) {
      if (batch.measured) return score<true>(batch, first, last, factors);
      score<false>(batch, first, last, factors);
    });
  }

 private:
  static constexpr int kSmall = 4;          // up to these factors, each lane takes a table
  static constexpr Mask kCached = 1 << 10;  // a part of a table that stays in the first cache

  template <bool kMeasured, class Factors>
  [[gnu::flatten]] void score(const ScoreBatch& batch, std::int64_t first, std::int64_t last,
                              Factors factors) {
    if constexpr (requires { requires Factors::value <= kSmall; }) {
      for (; first < last; first += kLanes) {
        const int count = int(std::min<std::int64_t>(kLanes, last - first));
        write(tally_side_by_side<kMeasured, factors>(batch, first, count), batch, first, count,
              factors);
      }
    } else {
      for (; first < last; ++first)
        write(tally_alone<kMeasured>(batch, first, factors), batch, first, 1, factors);
    }
  }

  template <bool kMeasured, int kFactors>
  Tally tally_side_by_side(const ScoreBatch& batch, std::int64_t first, int count) const {
    constexpr int kSize = 1 << kFactors;
    const auto across = [=](const auto* rows, std::int64_t stride, int mask) {
      const auto at = [=](int lane) {
        return double(rows[(first + std::min(lane, count - 1)) * stride + mask]);
      };
      return Lanes{at(0), at(1), at(2), at(3)};
    };
    Tally tally;
    Lanes value[kSize], guess[kSize], error[kSize], known[kSize];
    for (int mask = 0; mask < kSize; ++mask) {
      value[mask] = across(batch.truth, kSize, mask);
      guess[mask] = across(batch.predicted, kSize, mask);
      if constexpr (kMeasured) {
        known[mask] = across(batch.measured, batch.measured_stride, mask);
        guess[mask] = where_less(Lanes{}, known[mask], value[mask], guess[mask]);
      }
      error[mask] = tally.add_cell(value[mask], guess[mask]);
    }
    const Lanes threshold = tally.top - settings_.tie * (tally.top - tally.low);
    for (int mask = 0; mask < kSize; ++mask) {
      tally.add_choice(guess[mask], threshold, splat(factors_on(mask) * kSize + mask));
    }
    unrolled<kFactors>([&](int shift) {
      for_each_edge(kSize, 1 << shift, [&](Mask off, Mask on) {
        const Lanes change = value[on] - value[off];
        tally.add_edge(change, error[on] - error[off]);
        if constexpr (kMeasured)
          tally.unmeasured_effect += abs(change) * (1.0 - known[off] * known[on]);
      });
    });
    unrolled<kFactors>([&](int shift) {
      for_each_edge(kSize, 1 << shift, [&](Mask off, Mask on) {
        const Lanes change = error[on] - error[off];
        error[off] += error[on], error[on] = change;
      });
    });
    for (int s = 0; s < kSize; ++s) {
      if (factors_on(s) == 2) tally.pair_error += abs(error[s]) * (4.0 / kSize);
    }
    if constexpr (!kMeasured) tally.unmeasured_effect = tally.effect;
    return tally;
  }

  // Lanes run along the table, and end up equal.
  template <bool kMeasured>
  Tally tally_alone(const ScoreBatch& batch, std::int64_t index, auto factors) {
    const Mask size = Mask{1} << factors;
    const double *truth = batch.truth + index * size, *predicted = batch.predicted + index * size;
    if constexpr (kMeasured) {
      const std::uint8_t* measured = batch.measured + index * batch.measured_stride;
      known_.assign(measured, measured + size);
    }
    const double* known = known_.data();
    double* error = error_.data();
    const auto guess = [=](Mask at) {
      if constexpr (!kMeasured) return load(predicted + at);
      return where_less(Lanes{}, load(known + at), load(truth + at), load(predicted + at));
    };

    Tally tally;
    for (Mask at = 0; at < size; at += kLanes)
      store(error + at, tally.add_cell(load(truth + at), guess(at)));
    const double top = greatest(tally.top);
    const Lanes threshold = splat(top - settings_.tie * (top - least(tally.low)));
    const Lanes lane_rank = Lanes{0, 1, 1, 2} * double(size) + Lanes{0, 1, 2, 3};
    for (Mask at = 0; at < size; at += kLanes) {
      tally.add_choice(guess(at), threshold, lane_rank + double(factors_on(at) * size + at));
    }

    const auto add_edges = [&](auto ends) {
      const Lanes change = ends(truth).change();
      tally.add_edge(change, ends(error).change());
      if constexpr (kMeasured)
        tally.unmeasured_effect += abs(change) * (1.0 - ends(known).off * ends(known).on);
    };
    // Each part is joined to its twin as soon as both are done, while they are still in a cache.
    const Mask part = std::min(size, kCached);
    for (Mask end = part; end <= size; end += part) {
      for_each_four_edges(end - part, part, add_edges);
      for (Mask bit = part; end % (2 * bit) == 0; bit *= 2) {
        for (Mask on = end - bit; on < end; on += kLanes) {
          add_edges([=](const double* x) { return EdgeEnds{load(x + on - bit), load(x + on)}; });
        }
      }
    }

    std::array<double, kMaxFactors*(kMaxFactors - 1) / 2> pairs;
    pair_interactions(error, factors, error, pairs.data());
    double pair_error = 0;
    for (int pair = 0; pair < factors * (factors - 1) / 2; ++pair)
      pair_error += std::abs(pairs[pair]);

    tally.pair_error = splat(pair_error);
    tally.unmeasured_effect = splat(sum(kMeasured ? tally.unmeasured_effect : tally.effect));
    for (Lanes* total : {&tally.cell_error, &tally.effect, &tally.effect_error})
      *total = splat(sum(*total));
    for (Lanes* most : {&tally.best, &tally.max_error}) *most = splat(greatest(*most));
    for (Lanes* fewest : {&tally.worst, &tally.rank}) *fewest = splat(least(*fewest));
    return tally;
  }

  void write(const Tally& tally, const ScoreBatch& batch, std::int64_t first, int count,
             auto factors) const {
    const Mask size = Mask{1} << factors;
    const auto put = [&](Score row, Lanes values) {
      double* out = batch.scores + row * batch.score_stride + first;
      if (count == kLanes) return store(out, values);
      for (int lane = 0; lane < count; ++lane) out[lane] = values[lane];
    };
    const double per_edge = 2.0 / (double(size) * factors);
    const Lanes magnitude = max(abs(tally.best), abs(tally.worst)),
                zero = magnitude * settings_.zero;
    const Lanes effect_mae = tally.effect_error * per_edge;
    const auto error_relative_to = [&](Lanes mean_effect) {
      return where_less(zero, mean_effect, effect_mae / mean_effect,
                        where_less(zero, effect_mae, splat(1), splat(0)));
    };
    put(kRecovery, max(1.0 - error_relative_to(tally.effect * per_edge), splat(0)));
    put(kEffectMae, effect_mae);
    put(kInteractionMae, tally.pair_error * (1.0 / std::max(factors * (factors - 1) / 2, 1)));
    put(kGridMae, tally.cell_error * (1.0 / size));
    put(kMaxEffectError, tally.max_error);
    // An edge between two measured masks has no error, so the numerator needs no second sum.
    put(kUnmeasuredError, error_relative_to(tally.unmeasured_effect * per_edge));
    put(kMeanEffect, tally.effect * per_edge);
    put(kRange, tally.best - tally.worst);
    put(kMagnitude, magnitude);
    for (int lane = 0; lane < count; ++lane) {
      const Mask selected = Mask(tally.rank[lane]) & (size - 1);
      double* out = batch.scores + first + lane;
      out[kSelected * batch.score_stride] = double(selected);
      out[kRegret * batch.score_stride] =
          tally.best[lane] - batch.truth[(first + lane) * size + selected];
    }
  }

  int factors_;
  ScoreSettings settings_;
  Aligned error_, known_;
};

}  // namespace wwb::WWB_ISA
