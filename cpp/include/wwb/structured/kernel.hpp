// The kernels of a group of particles, one in each lane. Between two runs, each factor has a term
// t = phi * phi' * table[level, level'], where two levels need no table, and
//
//   k = prod(1 + t) - 1 + sum(extra * t) + roughness * [the runs settle on the same one].
//
// On a spline, the table is that of its coefficients, and is read at blends of them.
// A run settles when its inactive factors are put at rest.
#pragma once

#include "wwb/structured/cholesky.hpp"
#include "wwb/structured/levels.hpp"
#include "wwb/structured/measurements.hpp"

namespace wwb::WWB_ISA {

static_assert(kGroup == kWideLanes);

// Runs as one group of particles sees them.
struct Placed {
  const RunSet* runs = nullptr;
  std::vector<Wide> phi;                   // (runs, factors)
  std::vector<WideWords> keys, key_terms;  // a hash of the settled run, and each factor's part

  void reshape(const RunSet& set, int factors) {
    runs = &set;
    const std::size_t rows = set.size() + kWideRows;
    room(phi, rows * factors), room(key_terms, rows * factors), room(keys, rows);
  }
};

// Some of the factors, sorted by how their terms are read.
struct FactorList {
  std::vector<std::size_t> plain, tabled, splines;

  void clear() { plain.clear(), tabled.clear(), splines.clear(); }
  void add(int f, const StructuredSettings& settings) {
    (settings.splines[f] ? splines : settings.levels[f] == 2 ? plain : tabled).push_back(f);
  }
};

class ParticleKernels {
 public:
  struct Factor {
    Wide off, on;   // phi; with more levels, at rest and otherwise
    Wide variance;  // of its main effect
    WideWords gates[2];
    int table;  // where it starts
    std::uint32_t key_step;
  };

  explicit ParticleKernels(const StructuredSettings& settings)
      : settings_(settings),
        d_(settings.factors()),
        factors_(d_),
        values_(settings.slots()),
        extra_(d_) {
    int entries = 0;
    for (int f = 0; f < d_; ++f) {
      const int count = settings.levels[f];
      all_.add(f, settings);
      factors_[f].table = entries;
      factors_[f].key_step = std::uint32_t(Random::mix(f + 1)) | 1;
      if (count > 2) entries += count * count;
    }
    tables_.resize(entries);
    if (!all_.splines.empty()) blended_.resize(settings.all_levels());
  }

  // The particle is read where it lies: after a change, look it up and decode what that touches.
  void attach(const WideWords* particle) {
    particle_ = particle;
    for (int slot = 0; slot < kSharedParameters; ++slot) look_up(slot);
    for (int f = 0; f < d_; ++f) {
      const int end = settings_.levels[f] == 2 ? slot_of(f, kCentre + 1) : slot_of(f + 1, 0);
      for (int slot = slot_of(f, 0); slot < end; ++slot) look_up(slot);
    }
  }

  WWB_INLINE void look_up(int slot) {
    if (!is_gate(slot))
      values_[slot] = gather(&settings_.priors[slot * kQuantiles], particle_[slot]);
  }
  WWB_INLINE const Wide& value(int slot) const { return values_[slot]; }

  const FactorList& all() const { return all_; }
  const Wide& extra(int f) const { return extra_[f]; }
  const Wide* table(int f) const { return &tables_[factors_[f].table]; }

  void decode_shared() {
    coupling_ = value(kCoupling), spread_ = value(kSpread), boost_ = value(kBoost) + 1.f;
    shared_centre_ = value(kSharedCentre), gating_ = value(kGating);
  }

  void decode_table(int f) {
    level_table(&tables_[factors_[f].table],
                std::span(settings_.places).subspan(settings_.first_level[f], settings_.levels[f]),
                [&](int parameter) { return value(slot_of(f, parameter)); });
  }

  void decode_tables() {
    for (const int f : all_.tabled) decode_table(f);
    for (const int f : all_.splines) decode_table(f);
  }

  void decode_factor(int f) {
    Factor& factor = factors_[f];
    const Wide relevance = value(slot_of(f, kRelevance));
    const Wide size =
        where(relevance > -INFINITY, coupling_ * exp(max(relevance * spread_, kLeastLogSize)), 0.f);
    // Interactions grow with a factor's size only up to 1; its main effect takes the rest.
    const Wide excess = size * size + 1.f, step = size / sqrt(excess);
    extra_[f] = excess * boost_ - 1.f;
    factor.variance = size * size * boost_;
    if (settings_.levels[f] == 2) {
      const Wide own = value(slot_of(f, kCentre));
      factor.off = step * -2.f * where(own < INFINITY, own, shared_centre_);
      factor.on = factor.off + step * 2.f;
    } else {
      factor.off = 0.f, factor.on = step;
    }
    for (int i = 0; i < 2; ++i) {
      factor.gates[i] = pick(gating_ > 0.f, particle_[slot_of(f, kGate + i)], 0u);
    }
  }

  // Variances are stated relative to that of the main effects, which this returns.
  Wide decode_variances() {
    Wide total = settings_.least_scale;
    for (const Factor& factor : factors_) total += factor.variance;
    roughness_ = value(kRoughness) * total, empty_cell_ = value(kEmptyCell) * total;
    return total;
  }

  void place(const RunSet& runs, Placed& placed) const {
    placed.reshape(runs, d_);
    std::fill_n(placed.keys.begin(), runs.size(), WideWords(0u));
    for (int f = 0; f < d_; ++f) place_factor<false>(f, placed);
  }

  // Writes one factor's phi and its part of the keys; kAgain takes its earlier part out of them.
  template <bool kAgain>
  void place_factor(int f, Placed& placed) const {
    settings_.levels[f] == 2 ? place_as<kAgain, true>(f, placed)
                             : place_as<kAgain, false>(f, placed);
  }

  // Decodes a factor again after a change that leaves its gates, and so the keys, as they were.
  void rescale_factor(int f, Placed& placed) {
    const Wide before = factors_[f].off;
    decode_factor(f);
    const Wide off = factors_[f].off, on = factors_[f].on;
    Wide* phi = &placed.phi[f];
    for (int left = placed.runs->size(), d = d_; left > 0; --left, phi += d)
      *phi = where(*phi == before, off, on);
  }

  // Blends the splines' tables at run a, for `accumulate` to read.
  WWB_INLINE void start_row(const FactorList& list, const Placed& left, int a) const {
    for (const std::size_t f : list.splines) {
      const Blend blend = left.runs->blend(a, f);
      const int count = settings_.levels[f];
      const Wide phi = left.phi[a * d_ + f], *from = table(f);
      Wide* row = &blended_[settings_.first_level[f]];
      for (int k = 0; k < count; ++k) row[k] = blend.of(from + k, count) * phi;
    }
  }

  // Takes some factors' terms, between run a and kRows runs from b on, into products and sums.
  // kPlain says that the list is every factor, and that all have two levels.
  template <int kRows, bool kPlain = false>
  WWB_INLINE void accumulate(const FactorList& list, const Placed& left, int a, const Placed& right,
                             int b, Wide (&product)[kRows], Wide (&total)[kRows]) const {
    const Wide *x = &left.phi[a * d_], *extra = extra_.data(), *y[kRows];
    WWB_UNROLL
    for (int r = 0; r < kRows; ++r) y[r] = &right.phi[(b + r) * d_];
    for (std::size_t i = 0, count = list.plain.size(); i < count; ++i) {
      const std::size_t f = kPlain ? i : list.plain[i];
      WWB_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Wide t = x[f] * y[r][f];
        product[r] += product[r] * t, total[r] += extra[f] * t;
      }
    }
    if constexpr (kPlain) return;
    for (const std::size_t f : list.splines) {
      const Wide* row = &blended_[settings_.first_level[f]];
      WWB_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Wide t = right.runs->blend(b + r, f).of(row) * y[r][f];
        product[r] += product[r] * t, total[r] += extra[f] * t;
      }
    }
    if (list.tabled.empty()) return;
    const Code *from = (*left.runs)[a].data(), *to = (*right.runs)[b].data();
    for (const std::size_t f : list.tabled) {
      const Wide* row = table(f) + from[f] * settings_.levels[f];
      WWB_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Wide t = x[f] * y[r][f] * row[to[r * d_ + f]];
        product[r] += product[r] * t, total[r] += extra[f] * t;
      }
    }
  }

  // The variance of a settled run's own part.
  WWB_INLINE Wide own_variance(const WideWords& key) const {
    return roughness_ + where(key == 0u, empty_cell_, 0.f);
  }

  // Writes the kernel between run a and `count` runs from `first` on, and a few entries more.
  // With `products` and `totals`, those hold the terms of the factors that are not listed.
  template <int kRows = kWideRows, bool kPlain = false>
  WWB_INLINE void row(const FactorList& list, const Placed& left, int a, const Placed& right,
                      int first, int count, Wide* out, const Wide* products = nullptr,
                      const Wide* totals = nullptr) const {
    if constexpr (!kPlain) {
      if (std::ssize(list.plain) == d_ && !products)
        return row<kRows, true>(list, left, a, right, first, count, out);
      start_row(list, left, a);
    }
    const WideWords key = left.keys[a], *keys = &right.keys[first];
    const Wide own = own_variance(key);
    for (int b = 0; b < count; b += kRows) {
      Wide product[kRows], total[kRows];
      WWB_UNROLL
      for (int r = 0; r < kRows; ++r) {
        product[r] = products ? products[b + r] : 1.f;
        total[r] = where(key == keys[b + r], own, 0.f);
        if (totals) total[r] += totals[b + r];
      }
      accumulate<kRows, kPlain>(list, left, a, right, first + b, product, total);
      WWB_UNROLL
      for (int r = 0; r < kRows; ++r) out[b + r] = (product[r] - 1.f) + total[r];
    }
  }

  // Writes the kernel between all runs on the left and on the right, a stretch of the latter at a
  // time, so that it stays in the cache.
  void matrix(const Placed& left, const Placed& right, Rows& out) const {
    constexpr int kStretch = 32;
    for (int first = 0; first < right.runs->size(); first += kStretch) {
      const int count = std::min(kStretch, right.runs->size() - first);
      for (int a = 0; a < left.runs->size(); ++a)
        row(all_, left, a, right, first, count, out[a] + first);
    }
  }

  WWB_INLINE Wide between(const Placed& placed, int a, int b) const {
    Wide entry;
    row<1>(all_, placed, a, placed, b, 1, &entry);
    return entry;
  }

 private:
  static constexpr float kLeastLogSize = -9;  // below it, products of terms would be subnormal

  template <bool kAgain, bool kPlain>
  WWB_INLINE void place_as(int f, Placed& placed) const {
    const RunSet& runs = *placed.runs;
    const Factor& factor = factors_[f];
    const std::size_t d = d_;
    const WideWords step = pick(factor.variance > 0.f, factor.key_step, 0u);
    const WideWords rest_key = kPlain ? WideWords(0u) : step * std::uint32_t(kLastPlace + 1);
    const Wide off = factor.off, on = factor.on;
    for (int first = 0; first < runs.size(); first += RunSet::kWord) {
      // A bit for each run: whether the factor is on or, with more levels, not at rest.
      const std::uint32_t* having = runs.having(first);
      WideWords active = kPlain ? having[settings_.first_level[f] + 2] : ~0u;
      for (const WideWords& gate : factor.gates) {
        const WideWords closed = gather(having, gate >> 1);
        const WideWords resting = kPlain ? 0u - (gate & 1u) : WideWords(0u);
        active ^= (active ^ resting) & closed;  // behind a closed gate, take the resting bit
      }
      const int last = std::min(first + RunSet::kWord, runs.size());
      Wide* phi = &placed.phi[first * d_ + f];
      WideWords *term = &placed.key_terms[first * d_ + f], *key = &placed.keys[first];
      for (int i = first; i < last; ++i, phi += d, term += d, ++key, active = active >> 1) {
        const WideFlags is_off = (active & 1u) == 0u;
        const WideWords own =
            pick(is_off, rest_key, kPlain ? step : step * std::uint32_t(runs[i][f]));
        *phi = where(is_off, off, on);
        *key += kAgain ? own - *term : own;
        *term = own;
      }
    }
  }

  const StructuredSettings& settings_;
  int d_;
  const WideWords* particle_ = nullptr;
  FactorList all_;
  std::vector<Factor> factors_;
  std::vector<Wide> values_, extra_, tables_;
  mutable std::vector<Wide> blended_;
  Wide coupling_, spread_, boost_, shared_centre_, gating_, roughness_, empty_cell_;
};

}  // namespace wwb::WWB_ISA
