// Buys the mask that most lowers the summed standard deviation of the conditional effects, under
// the covariance of the whole mixture: what each particle doubts, and where they disagree.
#pragma once

#include "wwb/structured/fit.hpp"

namespace wwb::WWB_ISA {

class StructuredDesign {
 public:
  StructuredDesign(Cube cube, const StructuredSettings& settings, ParticleFits& fits)
      : cube_(cube), settings_(settings), fits_(fits) {}

  Mask choose(std::span<const Particle> voters, const Measurements& data,
              std::span<const std::uint8_t> open, std::span<const Mask> pending, Random& random) {
    lay_out(data, open, pending, random);
    if (candidates_ == 0) return std::ranges::find_if(open, std::identity{}) - open.begin();
    mix(voters, data);
    for (int column = candidates_; column < columns_; ++column) condition_on(column);

    std::vector<double> precisions(candidates_), remaining(candidates_);
    for (int c = 0; c < candidates_; ++c) precisions[c] = precision(c);
    for (const Edge& edge : edges_) {
      const double *off = row(edge.off), *on = row(edge.on), variance = edge.variance;
      for (int c = 0; c < candidates_; ++c) {
        const double shared = on[c] - off[c];
        remaining[c] += std::sqrt(std::max(variance - shared * shared * precisions[c], 0.0));
      }
    }
    return points_[std::ranges::min_element(remaining) - remaining.begin()];
  }

 private:
  static constexpr int kRows = ParticleFits::kRows;
  static constexpr int kKnown = -1, kUnused = -2;  // in place of a point's number

  struct Edge {
    int off, on;
    double variance;
  };

  // Points are the candidates, then the pending masks, then any other ends of edges. The first
  // two kinds are also the columns of the covariance.
  void lay_out(const Measurements& data, std::span<const std::uint8_t> open,
               std::span<const Mask> pending, Random& random) {
    numbers_.assign(cube_.size(), kUnused);
    points_.clear(), edges_.clear();
    for (const Mask mask : data.masks) numbers_[mask] = kKnown;
    std::vector<Mask> pool;
    for (Mask mask = 0; mask < cube_.size(); ++mask) {
      if (open[mask] && numbers_[mask] == kUnused) pool.push_back(mask);
    }
    const bool sampled = cube_.size() > settings_.whole_cube;
    if (sampled && std::ssize(pool) > settings_.candidates) {
      random.shuffle(pool, settings_.candidates);
      pool.resize(settings_.candidates);
    }
    for (const Mask mask : pool) number(mask);
    candidates_ = int(points_.size());
    for (const Mask mask : pending.last(std::min<Mask>(pending.size(), settings_.most_pending))) {
      number(mask);
    }
    columns_ = int(points_.size());

    if (!sampled) {
      for (Mask bit = 1; bit < cube_.size(); bit *= 2) {
        for (Mask mask = 0; mask < cube_.size(); ++mask) {
          if (mask & bit) add_edge(mask, bit);
        }
      }
      return;
    }
    // A square face gives four edges for four points. Factors take turns, and once few masks are
    // left, faces start from the candidates so as not to miss them.
    const bool few = 2 * data.size() > cube_.size() && !pool.empty();
    for (int face = 0; face < settings_.faces; ++face) {
      const int d = cube_.factors, first = face % d, second = (first + 1 + random.below(d - 1)) % d;
      const Mask corner = few ? pool[face % pool.size()] : random.below(cube_.size());
      const Mask a = Mask{1} << first, b = Mask{1} << second;
      add_edge(corner, a), add_edge(corner, b), add_edge(corner ^ a, b), add_edge(corner ^ b, a);
    }
  }

  int number(Mask mask) {
    if (numbers_[mask] == kUnused) numbers_[mask] = int(points_.size()), points_.push_back(mask);
    return numbers_[mask];
  }

  // An edge's `off` is the lower number, so only that end can be known.
  void add_edge(Mask mask, Mask bit) {
    const int a = number(cube_.canonical(mask)), b = number(cube_.canonical(mask ^ bit));
    if (a != b) edges_.push_back({std::min(a, b), std::max(a, b), 0});
  }

  // Sums over the voters the covariance of points with columns, and each edge's variance.
  void mix(std::span<const Particle> voters, const Measurements& data) {
    const int count = int(points_.size()), blocks = int(voters.size()) / kLanes;
    within_.zero(count, columns_ + kRows);
    medians_.reshape(blocks, count), scales_.zero(2, count + kRows);
    Lanes *scales = scales_[0], *own = scales_[1];
    for (int block = 0; block < blocks; ++block) {
      fits_.fit(&voters[block * kLanes], data, data.size());
      fits_.project(points_, rows_, medians_[block], scales);
      for (int i = 0; i < count; ++i) {
        for (int c = 0; c < std::min(i + 1, columns_); c += kRows) {
          Lanes shared[kRows];
          fits_.covariances(rows_[i], rows_[c], rows_.stride(), shared);
          for (int r = 0; r < kRows; ++r)
            within_[i][c + r] += shared[r] * scales[i] * scales[c + r];
        }
        const Lanes squared = scales[i] * scales[i];
        own[i] = (fits_.covariance(rows_[i], rows_[i]) + fits_.noise()) * squared;
        if (i < columns_) within_[i][i] += fits_.noise() * squared;
      }
      for (Edge& edge : edges_) {
        Lanes variance = own[edge.on];
        if (edge.off != kKnown) {
          const Lanes shared = fits_.covariance(rows_[edge.off], rows_[edge.on]);
          variance += own[edge.off] - 2.0 * shared * scales[edge.off] * scales[edge.on];
        }
        edge.variance += sum(variance);
      }
    }
    add_disagreement(blocks);
  }

  void add_disagreement(int blocks) {
    const int count = int(points_.size());
    for (int i = 0; i < count; ++i) {
      Lanes total{};
      for (int block = 0; block < blocks; ++block) total += medians_[block][i];
      const double mean = sum(total) / (blocks * kLanes);
      for (int block = 0; block < blocks; ++block) medians_[block][i] -= mean;
    }
    for (int block = 0; block < blocks; ++block) {
      const Lanes* deviations = medians_[block];
      for (int i = 0; i < count; ++i) {
        for (int c = 0; c < std::min(i + 1, columns_); ++c) {
          within_[i][c] += deviations[i] * deviations[c];
        }
      }
      for (Edge& edge : edges_) {
        const Lanes step =
            deviations[edge.on] - (edge.off == kKnown ? Lanes{} : deviations[edge.off]);
        edge.variance += sum(step * step);
      }
    }
    covariance_.assign(std::size_t(count + 1) * columns_, 0.0);
    for (int i = 0; i < count; ++i) {
      for (int c = 0; c < columns_; ++c) row(i)[c] = sum(c <= i ? within_[i][c] : within_[c][i]);
    }
  }

  // A measurement lowers the covariance by the same amount whatever its value turns out to be.
  void condition_on(int column) {
    const double weight = precision(column);
    for (Edge& edge : edges_) {
      const double shared = row(edge.on)[column] - row(edge.off)[column];
      edge.variance -= shared * shared * weight;
    }
    const std::vector<double> pivot(row(column), row(column) + columns_);
    for (int i = 0; i < std::ssize(points_); ++i) {
      const double slope = row(i)[column] * weight;
      for (int c = 0; c < columns_; ++c) row(i)[c] -= slope * pivot[c];
    }
  }

  // Known masks share a first row of zeros.
  double* row(int point) { return &covariance_[std::size_t(point + 1) * columns_]; }

  double precision(int column) {
    const double variance = row(column)[column];
    return variance > 0 ? 1 / (variance + settings_.resolution * settings_.resolution) : 0;
  }

  Cube cube_;
  const StructuredSettings& settings_;
  ParticleFits& fits_;
  std::vector<int> numbers_;
  std::vector<Mask> points_;
  std::vector<Edge> edges_;
  int candidates_ = 0, columns_ = 0;
  LaneRows rows_, within_, medians_, scales_;
  std::vector<double> covariance_;
};

}  // namespace wwb::WWB_ISA
