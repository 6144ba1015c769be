// Buys the run that most lowers the summed standard deviation of a panel of conditional effects,
// under the covariance of the whole mixture: that within each particle, and that between them.
#pragma once

#include "wwb/structured/process.hpp"

namespace wwb::WWB_ISA {

class EffectDesign {
 public:
  EffectDesign(const StructuredSettings& settings, Processes& processes)
      : settings_(settings), d_(settings.factors()), processes_(processes), points_(settings) {}

  static constexpr int kNoPanel = -1;  // without one, it buys the most uncertain run

  // Candidates are distinct, and neither measured nor pending.
  std::vector<int> choose(std::span<const WideWords> voters, const TrainingData& data,
                          Runs candidates, Runs pending, int panel, int count) {
    const bool by_effects = panel != kNoPanel;
    lay_out(data, candidates, pending, panel);
    const bool jointly = by_effects || count > 1 || !pending.empty();
    for (std::size_t first = 0; first < voters.size(); first += settings_.slots()) {
      processes_.attach(&voters[first], data);
      add_votes(processes_.fit() > Processes::kImpossible, jointly);
    }
    complete_covariance();
    for (int column = candidates_; column < columns_; ++column) condition_on(column);
    std::vector<int> chosen;
    while (std::ssize(chosen) < std::min(count, candidates_)) {
      if (!chosen.empty()) condition_on(chosen.back());
      checkpoint();
      gains_.assign(stride_, 0);
      by_effects ? gain_effects() : gain_variance();
      for (const int c : chosen) gains_[c] = -1;
      chosen.push_back(int(std::max_element(&gains_[0], &gains_[candidates_]) - &gains_[0]));
    }
    return chosen;
  }

 private:
  static constexpr int kKnown = -1, kFree = -2;         // in place of a point's number
  static constexpr int kTogether = Projection::kSpare;  // covariances that are summed side by side

  struct Edge {
    int low, high;  // only the lower number can be kKnown
    float weight, variance;
  };
  struct Numbered {
    std::uint64_t hash;
    int number;
  };

  // Points are the candidates, then the pending runs, then any other ends of edges. The first two
  // kinds are also the columns of the covariance.
  void lay_out(const TrainingData& data, Runs candidates, Runs pending, int panel) {
    const std::size_t codes =
        panel == kNoPanel ? 0 : settings_.panel_runs.size() / settings_.panels;
    const Runs ends = Runs(settings_.panel_runs).subspan(panel * codes, codes);
    const std::size_t most = data.size() + (candidates.size() + pending.size() + codes) / d_;
    numbered_.assign(std::bit_ceil(2 * most), {0, kFree});
    points_.clear(), edges_.clear(), numbers_.clear();
    for (const TrainingData::Entry& entry : data.entries) find(entry.hash) = {entry.hash, kKnown};
    for (std::size_t i = 0; i < candidates.size(); i += d_) add_point(candidates.subspan(i, d_));
    candidates_ = points_.size();
    for (std::size_t i = 0; i < pending.size(); i += d_) number(pending.subspan(i, d_));
    columns_ = points_.size();
    for (std::size_t i = 0; i < ends.size(); i += d_)
      numbers_.push_back(number(ends.subspan(i, d_)));

    const std::size_t edges = panel == kNoPanel ? 0 : settings_.edge_weights.size();
    for (std::size_t i = 0; i < edges; ++i) {
      const int* pair = &settings_.panel_edges[2 * (panel * edges + i)];
      const int a = numbers_[pair[0]], b = numbers_[pair[1]];
      if (a != b) edges_.push_back({std::min(a, b), std::max(a, b), settings_.edge_weights[i], 0});
    }
    stride_ = (columns_ + kTogether + kWideLanes - 1) / kWideLanes * kWideLanes;
    covariance_.assign(std::size_t(points_.size() + 1) * stride_, 0);
    variances_.assign(points_.size(), 0);
  }

  Numbered& find(std::uint64_t hash) {
    for (std::size_t at = hash;; ++at) {
      Numbered& entry = numbered_[at & (numbered_.size() - 1)];
      if (entry.number == kFree || entry.hash == hash) return entry;
    }
  }

  int add_point(Runs run) {
    const std::uint64_t hash = hash_of(run);
    find(hash) = {hash, points_.size()};
    points_.add(run);
    return points_.size() - 1;
  }

  int number(Runs run) {
    const int known = find(hash_of(run)).number;
    return known == kFree ? add_point(run) : known;
  }

  // Adds one group's covariances, on the scale of the values. An edge gets that of its two ends.
  void add_votes(const WideFlags& valid, bool jointly) {
    const int count = points_.size();
    projection_.project(processes_, points_);
    Wide *scales = room(scales_, count + kTogether), *offsets = room(offsets_, count + kTogether);
    const Wide plain = processes_.plain_noise * processes_.amplitude * processes_.amplitude;
    Wide *predictive = room(predictive_, count), total = 0.f;
    const float voters = std::max(sum(where(valid, 1.f, 0.f)), 1.f);
    for (int i = 0; i < count; ++i) {
      // The warp is taken as straight across one standard deviation either way.
      const Wide unit = sqrt(projection_.variances[i] + processes_.noise);
      const Wide mean = projection_.means[i], spread = unit * processes_.amplitude;
      const Wide half =
          (processes_.warp.value(mean + spread) - processes_.warp.value(mean - spread)) * 0.5f;
      const Wide median = where(valid, processes_.warp.value(mean), 0.f);
      scales[i] = half / unit, offsets[i] = median - sum(median) / voters;
      predictive[i] = half * half + plain + offsets[i] * offsets[i], total += predictive[i];
    }
    // Each voter has the same say, or the most uncertain would prevail.
    const Wide weight = 1.f / sqrt(total + 1e-20f);
    for (int i = 0; i < count; ++i) {
      scales[i] *= weight, offsets[i] *= weight;
      variances_[i] += sum(where(valid, predictive[i] * weight * weight, 0.f));
    }
    if (!jointly) return;
    // Scaled beforehand, with invalid voters at 0, so that a covariance is one sum of products.
    const int measured = processes_.size();
    for (int i = 0; i < count; ++i) {
      Wide *solved = projection_.solved[i], &loading = projection_.level_loadings[i];
      for (int j = 0; j < measured; ++j) solved[j] = where(valid, solved[j] * scales[i], 0.f);
      loading = where(valid, loading * scales[i], 0.f), offsets[i] = where(valid, offsets[i], 0.f);
    }
    const ParticleKernels& kernels = processes_.kernels;
    const Placed& placed = projection_.placed;
    Wide* priors = room(priors_, count + kTogether);
    for (int i = 0; i < count; ++i) {
      if (i % 64 == 63) checkpoint();
      const int columns = std::min(i, columns_);
      kernels.row(kernels.all(), placed, i, placed, 0, columns, priors);
      for (int c = 0; c < columns; c += kTogether)
        vote<kTogether>(valid, i, c, priors + c, row(i) + c);
    }
    for (Edge& edge : edges_) {
      if (edge.low < columns_) continue;
      const Wide prior = kernels.between(placed, edge.high, edge.low);
      float shared = 0;
      vote<1>(valid, edge.high, edge.low, &prior, &shared);
      edge.variance -= 2 * shared;
    }
  }

  // Adds the voters' covariances of point a with kCount points from b on.
  template <int kCount>
  WWB_INLINE void vote(const WideFlags& valid, int a, int b, const Wide* priors, float* out) const {
    const Wide *loadings = projection_.level_loadings.data(), *x = projection_.solved[a],
               *y[kCount];
    Wide sums[kCount];
    WWB_UNROLL
    for (int r = 0; r < kCount; ++r) {
      y[r] = projection_.solved[b + r];
      sums[r] = where(valid, priors[r] * scales_[a] * scales_[b + r], 0.f) +
                loadings[a] * loadings[b + r] + offsets_[a] * offsets_[b + r];
    }
    for (int j = 0, measured = processes_.size(); j < measured; ++j) {
      WWB_UNROLL
      for (int r = 0; r < kCount; ++r) sums[r] -= x[j] * y[r][j];
    }
    WWB_UNROLL
    for (int r = 0; r < kCount; ++r) out[r] += sum(sums[r]);
  }

  // Real tables are rougher than the particles believe, so every run gets a nugget.
  void complete_covariance() {
    const float mean = std::accumulate(variances_.begin(), variances_.end(), 0.f) / points_.size();
    for (float& variance : variances_) variance += mean * settings_.design_nugget;
    for (int c = 0; c < columns_; ++c) {
      row(c)[c] = variances_[c];
      for (int i = 0; i < c; ++i) row(i)[c] = row(c)[i];
    }
    for (Edge& edge : edges_) {
      edge.variance += variances_[edge.high];
      if (edge.low == kKnown) continue;
      edge.variance += variances_[edge.low];
      if (edge.low < columns_) edge.variance -= 2 * row(edge.high)[edge.low];
    }
  }

  void gain_variance() {
    for (int c = 0; c < candidates_; ++c) gains_[c] = std::max(0.f, row(c)[c]);
  }

  void gain_effects() {
    for (int c = 0; c < candidates_; ++c) gains_[c] = precision(c);
    for (int c = 0; c < candidates_; c += kWideLanes) {
      const Wide precisions = load_wide(&gains_[c]);
      Wide gain = 0.f;
      for (const Edge& edge : edges_) {
        const Wide shared = load_wide(row(edge.high) + c) - load_wide(row(edge.low) + c);
        const Wide left = sqrt(max(edge.variance - shared * shared * precisions, 0.f));
        gain += (std::sqrt(std::max(edge.variance, 0.f)) - left) * edge.weight;
      }
      store_wide(&gains_[c], max(gain, 0.f));
    }
  }

  // A measurement lowers the covariance by the same amount whatever its value turns out to be.
  void condition_on(int column) {
    const float weight = precision(column);
    for (Edge& edge : edges_) {
      const float shared = row(edge.high)[column] - row(edge.low)[column];
      edge.variance -= shared * shared * weight;
    }
    gains_.assign(row(column), row(column) + stride_);
    for (int i = 0; i < points_.size(); ++i) {
      const float slope = row(i)[column] * weight;
      for (int c = 0; c < columns_; c += kWideLanes) {
        store_wide(row(i) + c, load_wide(row(i) + c) - load_wide(&gains_[c]) * slope);
      }
    }
  }

  // Known runs share a first row of zeros.
  float* row(int point) { return &covariance_[std::size_t(point + 1) * stride_]; }

  // What rounding leaves of a variance that earlier choices have used up must not count.
  float precision(int column) {
    const float variance = row(column)[column], rounding = variances_[column] * 1e-4f;
    return variance > rounding ? 1 / (variance + rounding) : 0;
  }

  const StructuredSettings& settings_;
  int d_;
  Processes& processes_;
  RunSet points_;
  Projection projection_;
  std::vector<Numbered> numbered_;
  std::vector<int> numbers_;
  std::vector<Edge> edges_;
  int candidates_ = 0, columns_ = 0, stride_ = 0;
  std::vector<Wide> scales_, offsets_, predictive_, priors_;
  std::vector<float> covariance_, variances_, gains_;
};

}  // namespace wwb::WWB_ISA
