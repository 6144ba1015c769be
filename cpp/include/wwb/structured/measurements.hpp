// Runs and their values, as the structured model reads them.
#pragma once

#include <numeric>

#include "wwb/structured/entry.hpp"
#include "wwb/structured/random.hpp"

namespace wwb::WWB_ISA {

inline std::uint64_t hash_of(Runs run) {
  std::uint64_t hash = 0;
  for (const Code code : run) hash = (hash + code + 1) * 0x9E3779B97F4A7C15;
  return Random::mix(hash);
}

// A place on a clamped quadratic B-spline, as the weights of three neighbouring coefficients.
struct Blend {
  int first = 0;
  float weights[3] = {};

  static Blend at(Code place, int coefficients) {
    const int last = coefficients - 3;
    const float along = float(place) * (float(last + 1) / kLastPlace);
    const int first = std::min(int(along), last);
    const float t = along - float(first);
    const float before = (1 - t) * (1 - t) * (first == 0 ? 1 : 0.5f);
    const float after = t * t * (first == last ? 1 : 0.5f);
    return {first, {before, 1 - before - after, after}};
  }

  WWB_INLINE Wide of(const Wide* coefficients, int stride = 1) const {
    const Wide* c = coefficients + first * stride;
    return c[0] * weights[0] + c[stride] * weights[1] + c[2 * stride] * weights[2];
  }
};

// Runs, with a bit set for each level that says which of them have it.
class RunSet {
 public:
  static constexpr int kWord = 32;

  explicit RunSet(const StructuredSettings& settings)
      : settings_(&settings), d_(settings.factors()), width_(settings.all_levels() + 1) {}

  int size() const { return size_; }
  Runs operator[](int run) const { return {codes_.data() + run * d_, std::size_t(d_)}; }
  const Blend& blend(int run, int f) const { return blends_[run * d_ + f]; }
  // For kWord runs from `first` on: an empty word, then one for each level of each factor.
  const std::uint32_t* having(int first) const { return &having_[first / kWord * width_]; }

  void clear() { size_ = 0, having_.clear(); }

  void add(Runs run) {
    if (size_ % kWord == 0) having_.resize(having_.size() + width_);
    // Kernels read rows a few at a time, and so past the last.
    const std::size_t needed = std::size_t(size_ + kWideRows) * d_;
    if (codes_.size() < needed) codes_.resize(2 * needed), blends_.resize(2 * needed);
    std::uint32_t* words = &having_[size_ / kWord * width_ + 1];
    for (int f = 0; f < d_; ++f) {
      codes_[size_ * d_ + f] = run[f];
      if (settings_->splines[f]) {
        blends_[size_ * d_ + f] = Blend::at(run[f], settings_->levels[f]);
      } else {
        words[settings_->first_level[f] + run[f]] |= 1u << size_ % kWord;
      }
    }
    ++size_;
  }

  void assign(Runs runs, std::size_t first, std::size_t count) {
    clear();
    for (std::size_t i = first; i < first + count; ++i) add(runs.subspan(i * d_, d_));
  }

 private:
  const StructuredSettings* settings_;
  int d_, width_, size_ = 0;
  std::vector<Code> codes_;
  std::vector<Blend> blends_;
  std::vector<std::uint32_t> having_;
};

// Everything observed, in order.
struct History {
  std::vector<Code> runs;
  std::vector<std::uint64_t> hashes;
  std::vector<Observation> observations;

  int size() const { return int(hashes.size()); }
  void clear() { runs.clear(), hashes.clear(), observations.clear(); }

  void add(Runs more, std::span<const Observation> seen) {
    for (std::size_t i = 0, d = seen.empty() ? 0 : more.size() / seen.size(); i < seen.size();
         ++i) {
      hashes.push_back(hash_of(more.subspan(i * d, d)));
    }
    runs.insert(runs.end(), more.begin(), more.end());
    observations.insert(observations.end(), seen.begin(), seen.end());
  }
};

// One entry for each distinct run in each block, on a scale that runs from 0 to 1. Entries are
// sorted by the hash of their run, so the first of them are an even sample.
struct TrainingData {
  struct Entry {
    std::uint64_t hash;
    int block;
    float mean, weight;
    float dof, scatter;  // of its repeats: degrees of freedom, and squared deviations
  };

  RunSet runs;
  std::vector<Entry> entries;
  std::vector<int> entry_of;  // for each observation
  int blocks = 0;
  double origin = 0, range = 0, dof = 0;
  // Under a long tail, most values lie within about this share of the range from 0. Otherwise 1.
  double bulk = 1;
  bool turned = false;  // whether the scale was turned around to put them there

  explicit TrainingData(const StructuredSettings& settings) : runs(settings), settings_(settings) {}

  int size() const { return int(entries.size()); }

  // Reads the first `count` observations, and keeps `most` entries at most.
  void read(const History& history, int count, int most) {
    const auto seen = std::span(history.observations).first(count);
    runs.clear(), entries.clear(), entry_of.resize(count), order_.resize(count);
    blocks = 0, dof = -1;
    set_scale(seen);
    std::iota(order_.begin(), order_.end(), 0);
    const auto place = [&](int i) { return std::pair(history.hashes[i], seen[i].block); };
    std::ranges::sort(order_, {}, [&](int i) { return std::pair(place(i), i); });
    const std::size_t d = settings_.factors();
    for (int first = 0, last = 0; first < count && size() < most; first = last) {
      const int i = order_[first];
      while (last < count && place(order_[last]) == place(i)) entry_of[order_[last++]] = size();
      runs.add(Runs(history.runs).subspan(i * d, d));
      entries.push_back(merge(seen, std::span(order_).subspan(first, last - first)));
      entries.back().hash = history.hashes[i];
      blocks = std::max(blocks, entries.back().block + 1);
      dof += 1 + entries.back().dof;
    }
  }

 private:
  // The first change always counts as a rise, so negating the values negates the answer.
  void set_scale(std::span<const Observation> seen) {
    origin = range = 0, bulk = 1, turned = false;
    if (seen.empty()) return;
    const auto [low, high] = std::ranges::minmax(seen, {}, &Observation::value);
    const auto change = std::ranges::adjacent_find(seen, std::not_equal_to{}, &Observation::value);
    const bool falls = change != seen.end() && change[1].value < change[0].value;
    origin = falls ? high.value : low.value;
    range = falls ? low.value - high.value : high.value - low.value;
    if (range == 0) return;
    // Single precision has its detail near 0, so that is where the bulk of the values goes.
    const double other_end = falls ? low.value : high.value;
    const double near = bulk_at(seen, origin), far = bulk_at(seen, other_end);
    bulk = std::min(near, far), turned = far < near;
    if (turned) origin = other_end, range = -range;
  }

  // A power of two, so that a change of units leaves it alone. Values at the end do not count.
  double bulk_at(std::span<const Observation> seen, double end) {
    const double scale = settings_.tail_ratio / std::abs(range);
    std::size_t apart = 0;
    distances_.clear();
    for (const Observation& one : seen) {
      const double distance = std::abs(one.value - end) * scale;
      apart += distance > kLeastBulk;
      if (distance > kLeastBulk && distance < 1) distances_.push_back(distance);
    }
    if (apart / 2 >= distances_.size()) return 1;
    std::ranges::nth_element(distances_, distances_.begin() + apart / 2);
    return std::exp2(std::ceil(std::log2(distances_[apart / 2])));
  }

  // Rounding hides the last digits, which a change of units alters, from the sampler.
  double scaled(double difference) const {
    if (range == 0) return 0;
    const double step = settings_.resolution * bulk;
    return std::rint(difference / range / step) * step;
  }

  Entry merge(std::span<const Observation> seen, std::span<const int> repeats) const {
    constexpr double kWidestSpread = 1e6;
    double mean = 0, weight = 0, spare = -1, scatter = 0;
    for (const int i : repeats) {
      const double value = scaled(seen[i].value - origin), step = value - mean;
      const double spread = std::min(std::abs(scaled(seen[i].spread)), kWidestSpread);
      weight += seen[i].weight, spare += 1 + seen[i].dof;
      mean += step * seen[i].weight / weight;
      scatter += seen[i].weight * step * (value - mean) + seen[i].dof * spread * spread;
    }
    return {
        0, int(seen[repeats[0]].block), float(mean), float(weight), float(spare), float(scatter)};
  }

  static constexpr double kLeastBulk = 0x1p-40;  // closer values differ by rounding errors

  const StructuredSettings& settings_;
  std::vector<int> order_;
  std::vector<double> distances_;
};

}  // namespace wwb::WWB_ISA
