// Random numbers, work space, and measurements as the structured model reads them.
#pragma once

#include <unordered_map>

#include "wwb/simd/lanes.hpp"
#include "wwb/structured/settings.hpp"

namespace wwb::WWB_ISA {

// SplitMix64.
struct Random {
  std::uint64_t state = 0;

  std::uint64_t next() {
    std::uint64_t z = state += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }
  double uniform() { return double(std::int64_t(next() >> 11)) * 0x1p-53; }
  int below(std::size_t count) { return int((next() >> 32) * count >> 32); }

  // Brings an even sample of `count` items to the front.
  void shuffle(std::span<Mask> items, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) std::swap(items[i], items[i + below(items.size() - i)]);
  }
};

inline Lanes each_lane(auto value) { return Lanes{value(0), value(1), value(2), value(3)}; }
inline Lanes sqrt(Lanes x) {
  return each_lane([&](int lane) { return std::sqrt(x[lane]); });
}
inline Lanes log(Lanes x) {
  return each_lane([&](int lane) { return std::log(x[lane]); });
}
inline Lanes exp(Lanes x) {
  return each_lane([&](int lane) { return std::exp(x[lane]); });
}

// A matrix of lanes that only ever grows.
class LaneRows {
 public:
  void reshape(std::size_t rows, std::size_t width) {
    stride_ = width | 1;  // an odd stride spreads rows over the cache
    if (cells_.size() < rows * stride_) cells_.resize(rows * stride_);
  }
  void zero(std::size_t rows, std::size_t width) {
    reshape(rows, width);
    std::fill_n(cells_.begin(), rows * stride_, Cell{});
  }
  Lanes* operator[](std::size_t row) { return &cells_[row * stride_].lanes; }
  std::size_t stride() const { return stride_; }

 private:
  // Instruction sets align lanes differently, so they must not share std::vector<Lanes>'s code.
  struct Cell {
    Lanes lanes;
  };
  std::vector<Cell> cells_;
  std::size_t stride_ = 0;
};

struct Observations {
  std::vector<Mask> masks;
  std::vector<double> values;
};

// One entry for each distinct mask, on a scale that runs from 0 to 1.
struct Measurements {
  std::vector<Mask> masks;
  std::vector<double> counts, means, scatter;      // scatter: squared deviations from the mean
  std::vector<double> above_floor, below_ceiling;  // (masks, offsets), as logarithms
  double origin = 0, range = 0;

  // `order` lists the distinct masks.
  Measurements(const Observations& seen, const std::vector<Mask>& order,
               const StructuredSettings& settings)
      : masks(order), counts(size()), means(size()), scatter(size()) {
    if (masks.empty()) return;
    // The first change always counts as a rise, so negating the values negates the answer.
    const auto [low, high] = std::ranges::minmax(seen.values);
    const auto change = std::ranges::adjacent_find(seen.values, std::not_equal_to{});
    const bool falls = change != seen.values.end() && change[1] < change[0];
    origin = falls ? high : low;
    range = falls ? low - high : high - low;

    std::unordered_map<Mask, int> position;
    for (int i = 0; i < size(); ++i) position[masks[i]] = i;
    for (std::size_t k = 0; k < seen.masks.size(); ++k) {
      // Rounding hides the last digits, which a change of units alters, from the sampler.
      const double exact = range != 0 ? (seen.values[k] - origin) / range : 0;
      const double value = std::rint(exact / settings.resolution) * settings.resolution;
      const int i = position[seen.masks[k]];
      const double step = value - means[i];
      means[i] += step / ++counts[i];
      scatter[i] += step * (value - means[i]);
    }
    for (const double mean : means) {
      for (const double offset : settings.offsets) {
        above_floor.push_back(std::log(mean + offset));
        below_ceiling.push_back(std::log(1 - mean + offset));
      }
    }
  }

  int size() const { return int(masks.size()); }
};

}  // namespace wwb::WWB_ISA
