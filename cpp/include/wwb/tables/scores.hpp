// How well a predicted table reconstructs the true one.
#pragma once

#include "wwb/settings.hpp"
#include "wwb/tables/low_orders.hpp"

namespace wwb::WWB_ISA {

// Measured cells count as predicted exactly, unless the measurements were noisy.
template <class Factors>
class Scorer {
 public:
  Scorer(Factors factors, ScoreSettings settings)
      : factors_(factors),
        settings_(settings),
        guess_(size()),
        error_(size()),
        unknown_(size()),
        pair_space_(Pairs::workspace(factors)) {}

  void operator()(const ScoreBatch& batch, std::int64_t first, std::int64_t last) {
    for (; first < last; ++first) {
      if (!batch.measured) {
        score<false, false>(batch, first);
      } else if (settings_.noisy) {
        score<true, false>(batch, first);
      } else {
        score<true, true>(batch, first);
      }
    }
  }

 private:
  using P = PackFor<Factors>;
  using Pairs = LowOrders<Walsh, 2, Factors>;

  struct CellTally {
    double error, worst, best, best_run;
    Mask selected;
  };
  struct EdgeTally {
    double effect, unmeasured_effect, error, unmeasured_error, max_error;
  };

  Mask size() const { return Mask{1} << factors_; }

  // Also fills error_, and unknown_ with 1 where a cell was not measured.
  template <bool kMeasured, bool kExact>
  CellTally tally_cells(const double* truth, const double* predicted,
                        const std::uint8_t* measured) {
    double *error = error_.data(), *unknown = unknown_.data(), *guesses = guess_.data();
    P total = 0, worst = INFINITY, best = -INFINITY, low = INFINITY, top = -INFINITY;
    P best_run = -INFINITY;
    for (Mask at = 0; at < size(); at += P::kLanes) {
      const P value = P::load(truth + at);
      P guess = P::load(predicted + at);
      if constexpr (kMeasured) {
        const P known = P::load_flags(measured + at);
        if constexpr (kExact) guess = where_less(0, known, value, guess);
        best_run = max(best_run, where_less(0, known, value, best_run));
        guess.store(guesses + at), (1 - known).store(unknown + at);
      }
      (guess - value).store(error + at);
      total += abs(guess - value);
      worst = min(worst, value), best = max(best, value);
      low = min(low, guess), top = max(top, guess);
    }
    const double threshold = greatest(top) - settings_.tie * (greatest(top) - least(low));
    return {sum_of(total), least(worst), greatest(best), std::max(greatest(best_run), least(worst)),
            first_reaching(kMeasured ? guesses : predicted, threshold)};
  }

  // Ties go to fewer factors on, then to the lower mask: to the least (factors on) * size + mask.
  Mask first_reaching(const double* guesses, double threshold) const {
    const auto rank = [this](Mask mask) { return double(factors_on(mask) * size() + mask); };
    const P lane_ranks = P::by_lane(rank);
    P first = rank(size() - 1);
    for (Mask at = 0; at < size(); at += P::kLanes)
      first =
          where_less(P::load(guesses + at), threshold, first, min(first, lane_ranks + rank(at)));
    return Mask(least(first)) & (size() - 1);
  }

  template <bool kMeasured, bool kExact>
  EdgeTally tally_edges(const double* truth) const {
    const double *error = error_.data(), *unknown = unknown_.data();
    P effect = 0, unmeasured = 0, total = 0, unmeasured_total = 0, most = 0;
    for_each_edge<P>(factors_, [&](int, auto ends) {
      const P change = abs(ends(truth).change()), miss = abs(ends(error).change());
      effect += change, total += miss, most = max(most, miss);
      if constexpr (kMeasured) {
        const P touches_unknown = max(ends(unknown).off, ends(unknown).on);
        unmeasured += change * touches_unknown;
        if constexpr (!kExact) unmeasured_total += miss * touches_unknown;
      }
    });
    // An edge between two exact measurements has no error, so then one sum serves for both.
    return {sum_of(effect), sum_of(kMeasured ? unmeasured : effect), sum_of(total),
            sum_of(kMeasured && !kExact ? unmeasured_total : total), greatest(most)};
  }

  double interaction_mae() {
    auto read = [error = error_.data()](Mask at) { return P::load(error + at); };
    const Pairs pairs(read, factors_, pair_space_);
    double total = 0;
    for_each_pair(factors_, [&](int high, int low) { total += std::abs(pairs.pair(high, low)); });
    return total * (4.0 / double(size() * std::max(factors_ * (factors_ - 1) / 2, 1)));
  }

  template <bool kMeasured, bool kExact>
  WWB_FLATTEN void score(const ScoreBatch& batch, std::int64_t index) {
    const double* truth = batch.truth + index * size();
    const CellTally cells = tally_cells<kMeasured, kExact>(
        truth, batch.predicted + index * size(), batch.measured + index * batch.measured_stride);
    const EdgeTally edges = tally_edges<kMeasured, kExact>(truth);

    const double per_edge = 2.0 / double(size() * factors_), effect_mae = edges.error * per_edge;
    const double magnitude = std::max(std::abs(cells.best), std::abs(cells.worst));
    const auto relative = [&, zero = magnitude * settings_.zero](double errors, double effects) {
      if (effects * per_edge > zero) return errors * per_edge / (effects * per_edge);
      return errors * per_edge > zero ? 1.0 : 0.0;
    };
    const auto put = [out = batch.scores + index, stride = batch.score_stride](
                         Score row, double value) { out[row * stride] = value; };
    put(kRecovery, max(Single(1 - relative(edges.error, edges.effect)), 0)[0]);
    put(kEffectMae, effect_mae);
    put(kInteractionMae, interaction_mae());
    put(kGridMae, cells.error * (1.0 / size()));
    put(kMaxEffectError, edges.max_error);
    put(kUnmeasuredError, relative(edges.unmeasured_error, edges.unmeasured_effect));
    put(kRegret, cells.best - truth[cells.selected]);
    put(kSelected, double(cells.selected));
    put(kMeanEffect, edges.effect * per_edge);
    put(kRange, cells.best - cells.worst);
    put(kBestRunRegret, cells.best - cells.best_run);
    put(kMagnitude, magnitude);
  }

  Factors factors_;
  ScoreSettings settings_;
  Buffer<> guess_, error_, unknown_;
  decltype(Pairs::workspace(Factors{})) pair_space_;
};

}  // namespace wwb::WWB_ISA
