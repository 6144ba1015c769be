// How alike the levels of one factor are, where it has more than two.
#pragma once

#include "wwb/simd/wide_math.hpp"
#include "wwb/structured/settings.hpp"

namespace wwb::WWB_ISA {

// The mean squared distance of the levels from their mean.
inline Wide contrast_variance(const Wide* table, int count) {
  Wide trace = 0.f, total = 0.f;
  for (int a = 0; a < count; ++a) trace += table[a * count + a];
  for (int i = 0; i < count * count; ++i) total += table[i];
  return max((trace - total * (1.f / count)) * (1.f / count), 1e-6f);
}

// Matérn 5/2 on the levels' places, raised to the power `bend`, or from the far end to `-bend`.
// A constant changes no contrast, so 1 is taken off each entry, and rounding costs less.
inline void matern(Wide* table, std::span<const float> at, const Wide& length, const Wide& bend) {
  const int count = int(at.size());
  Wide places[kMostLevels];
  const Wide rate = 2.236068f / length;
  for (int a = 0; a < count; ++a) {
    const Wide place = where(bend > 0.f, at[a], 1 - at[a]);
    places[a] = where(place > 0.f, exp(abs(bend) * log(max(place, 1e-30f))) * rate, 0.f);
  }
  for (int a = 0; a < count; ++a) {
    table[a * count + a] = 0.f;
    for (int b = 0; b < a; ++b) {
      const Wide r = abs(places[a] - places[b]);
      table[a * count + b] = table[b * count + a] =
          (1.f + r + r * r * (1.f / 3)) * exp(0.f - r) - 1.f;
    }
  }
}

// Writes the (count, count) covariance of the levels: scaled to unit contrast variance, and centred
// on the blend of levels at which the other factors act least. `value` reads a parameter.
inline void level_table(Wide* table, std::span<const float> places, const auto& value) {
  const int count = int(places.size());
  const Wide own = value(kOwnPart);
  if (any(own < 1.f)) {
    matern(table, places, value(kLength), value(kBend));
    const Wide scale = (1.f - own) / contrast_variance(table, count);
    for (int i = 0; i < count * count; ++i) table[i] *= scale;
  } else {
    std::fill_n(table, count * count, Wide(0.f));
  }
  const Wide odd = value(kOddLevel), odd_variance = value(kOddVariance);
  for (int a = 0; a < count; ++a) {
    table[a * count + a] += own + where(odd == float(a), odd_variance, 0.f);
  }
  const Wide scale = 1.f / contrast_variance(table, count);

  const Wide pull = value(kCentre), centre = value(kCentreLevel);
  Wide weights[kMostLevels], with_centre[kMostLevels], of_centre = 0.f;
  for (int a = 0; a < count; ++a) {
    weights[a] = (1.f - pull) * (1.f / count) + where(centre == float(a), pull, 0.f);
  }
  for (int a = 0; a < count; ++a) {
    with_centre[a] = 0.f;
    for (int b = 0; b < count; ++b) with_centre[a] += table[a * count + b] * weights[b];
    of_centre += weights[a] * with_centre[a];
  }
  for (int a = 0; a < count; ++a) {
    for (int b = 0; b < count; ++b) {
      Wide& entry = table[a * count + b];
      entry = (entry + of_centre - (with_centre[a] + with_centre[b])) * scale;
    }
  }
}

}  // namespace wwb::WWB_ISA
