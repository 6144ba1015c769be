// Particles conditioned on measurements: estimates, quantiles, draws and held-out predictions.
#pragma once

#include <deque>

#include "wwb/structured/draws.hpp"

namespace wwb::WWB_ISA {

class Mixture final : public StructuredMixture {
 public:
  explicit Mixture(const StructuredSettings& settings)
      : settings_(settings), d_(settings.factors()), data_(settings), part_(settings) {}

  void condition(const History& history, std::vector<WideWords> particles) {
    particles_ = std::move(particles);
    data_.read(history, history.size(), history.size());
    groups_ = int(particles_.size()) / settings_.slots();
    while (std::ssize(fitted_) < groups_) fitted_.emplace_back(settings_);
    likelihoods_.resize(groups_), weights_.reshape(groups_, data_.size());
    for (int g = 0; g < groups_; ++g) fit(g);
    replace_failures();
  }

  double origin() const override { return data_.origin; }
  double range() const override { return data_.range; }

  void likelihoods(float* out) override {
    for (int g = 0; g < groups_; ++g) store_wide(out + g * kGroup, likelihoods_[g]);
  }

  // Only repeats tell noise from a run's own part, so without any both count.
  void noises(float* out) override {
    bool repeated = data_.dof >= data_.size();
    for (int j = 1; j < data_.size(); ++j)
      repeated |= data_.entries[j].hash == data_.entries[j - 1].hash;
    for (int g = 0; g < groups_; ++g) {
      const Processes& fitted = fitted_[g];
      const Wide own = repeated ? 0.f : fitted.kernels.own_variance(1u);
      Wide variance = 0.f;
      for (int j = 0; j < data_.size(); ++j) {
        variance +=
            (fitted.noise + own) / (fitted.slopes[j] * fitted.slopes[j]) + fitted.plain_noise;
      }
      store_wide(out + g * kGroup, sqrt(variance / float(data_.size())) * fitted.amplitude);
    }
  }

  void keys(Runs runs, std::uint32_t* out) override {
    in_parts(runs, [&](std::size_t first) {
      for (int g = 0; g < groups_; ++g) {
        fitted_[g].kernels.place(part_, placed_);
        for (int i = 0; i < part_.size(); ++i) {
          std::memcpy(out + ((first + i) * groups_ + g) * kGroup, &placed_.keys[i],
                      sizeof(WideWords));
        }
      }
    });
  }

  // The mean of the middle half of the particles: as robust as their median, and steadier.
  void predict(Runs runs, double* out) override {
    const int n = data_.size(), count = groups_ * kGroup;
    std::vector<float> votes(kPart * count);
    in_parts(runs, [&](std::size_t first) {
      for (int g = 0; g < groups_; ++g) {
        const Processes& fitted = fitted_[g];
        fill_kernel(fitted);
        for (int i = 0; i < part_.size(); ++i) {
          const Wide latent = fitted.level + dot(kernel_[i], weights_[g], n);
          store_wide(&votes[i * count + g * kGroup], fitted.warp.value(latent));
        }
      }
      for (int i = 0; i < part_.size(); ++i) {
        out[first + i] = data_.origin + data_.range * middle_mean(&votes[i * count], count);
      }
    });
  }

  void quantiles(Runs runs, std::span<const float> scores, std::span<const float> noise_scores,
                 float* out) override {
    const bool noisy = !noise_scores.empty();
    in_parts(runs, [&](std::size_t first) {
      for (int g = 0; g < groups_; ++g) {
        const Processes& fitted = fitted_[g];
        projection_.project(fitted, part_);
        const Wide plain = sqrt(fitted.plain_noise) * fitted.amplitude;
        for (int i = 0; i < part_.size(); ++i) {
          const Wide variance = projection_.variances[i] + (noisy ? fitted.noise : 0.f);
          const Wide spread = sqrt(variance) * fitted.amplitude;
          for (std::size_t at = g * kGroup; at < scores.size(); at += groups_ * kGroup) {
            Wide value = fitted.warp.value(projection_.means[i] + spread * load_wide(&scores[at]));
            if (noisy) value += plain * load_wide(&noise_scores[at]);
            store_wide(out + (first + i) * scores.size() + at, value);
          }
        }
      }
    });
  }

  void draws(Runs runs, std::span<const std::uint8_t> noisy, std::span<const float> amplitudes,
             std::uint64_t seed, float* out) override {
    constexpr std::size_t kTogether = 32;  // draws that share their kernel rows
    for (int g = 0; g < groups_; ++g) {
      const Processes& fitted = fitted_[g];
      const std::vector<Wide> roots = PathDraw::table_roots(settings_, fitted.kernels);
      for (std::size_t at = g * kGroup, step = groups_ * kGroup; at < amplitudes.size();) {
        std::vector<PathDraw> paths;
        const std::size_t start = at;
        for (; at < amplitudes.size() && paths.size() < kTogether; at += step) {
          Random seeds{Random::mix(seed + Random::mix(at))};
          paths.emplace_back(settings_, fitted, roots, load_wide(&amplitudes[at]), seeds);
        }
        correct(fitted, paths);
        in_parts(runs, [&](std::size_t first) {
          fill_kernel(fitted);
          multiply(solved_, int(paths.size()), kernel_, part_.size(), data_.size(), kriged_);
          for (std::size_t k = 0; k < paths.size(); ++k) {
            for (int i = 0; i < part_.size(); ++i) {
              const Wide value = paths[k].value(placed_, i, kriged_[k][i], noisy[first + i]);
              store_wide(out + (first + i) * amplitudes.size() + start + k * step, value);
            }
          }
        });
      }
    }
  }

  // With Q the precision matrix, level integrated out, leaving out the entries G of one run misses
  // them by inverse(Q[G, G]) * weights[G].
  void held_out(float* out) override {
    const int n = data_.size();
    std::vector<Wide> found(n);
    for (int g = 0; g < groups_; ++g) {
      for (int first = 0, last = 0; first < n; first = last) {
        while (last < n && (last - first < kPart / 2 || same_run(last - 1, last))) ++last;
        hold_out(g, first, last, found.data());
      }
      for (std::size_t i = 0; i < data_.entry_of.size(); ++i) {
        store_wide(out + (i * groups_ + g) * kGroup, found[data_.entry_of[i]]);
      }
    }
  }

 private:
  static constexpr int kPart = 64;  // runs are worked on this many at a time

  void fit(int g) {
    fitted_[g].attach(&particles_[g * settings_.slots()], data_);
    likelihoods_[g] = fitted_[g].fit();
    std::copy_n(fitted_[g].white(), data_.size(), weights_[g]);
    fitted_[g].cholesky.back_substitute(weights_[g]);
  }

  // A kernel that was learned from some of the runs may be singular on all of them, in single
  // precision. It gives way to the likeliest, or to the typical one if all have failed.
  void replace_failures() {
    const int slots = settings_.slots();
    const auto likelihood = [&](int p) { return likelihoods_[p / kGroup].lane(p % kGroup); };
    int best = 0;
    for (int p = 0; p < groups_ * kGroup; ++p) best = likelihood(p) > likelihood(best) ? p : best;
    const bool all_failed = likelihood(best) <= Processes::kImpossible;
    for (int g = 0; g < groups_; ++g) {
      const WideFlags failed = likelihoods_[g] == Processes::kImpossible;
      if (!any(failed)) continue;
      for (int slot = 0; slot < slots; ++slot) {
        const std::uint32_t word =
            all_failed ? settings_.typical[slot]
                       : particles_[best / kGroup * slots + slot].lane(best % kGroup);
        particles_[g * slots + slot] = pick(failed, word, particles_[g * slots + slot]);
      }
      fit(g);
    }
  }

  void in_parts(Runs runs, const auto& work) {
    const std::size_t count = runs.size() / d_;
    for (std::size_t first = 0; first < count; first += kPart) {
      checkpoint();
      part_.assign(runs, first, std::min<std::size_t>(kPart, count - first));
      work(first);
    }
  }

  // The kernel between the runs in hand and the measurements.
  void fill_kernel(const Processes& fitted) {
    fitted.kernels.place(part_, placed_);
    kernel_.reshape(part_.size(), data_.size());
    fitted.kernels.matrix(placed_, fitted.placed, kernel_);
  }

  // Ranks are counted, which has no branch to mispredict, and the outer quarters are clipped to the
  // ends of the middle half and taken off.
  static double middle_mean(const float* values, int count) {
    const int outer = count / 4;
    Wide lows = -INFINITY, highs = -INFINITY;
    for (int at = 0; at < count; at += kGroup) {
      const Wide own = load_wide(values + at);
      WideWords below = 0u;
      for (int i = 0; i < count; ++i) below += pick(values[i] < own, 1u, 0u);
      lows = max(where(to_reals(below) < outer + 0.5f, own, lows), lows);
      highs = max(where(to_reals(below) < count - outer - 0.5f, own, highs), highs);
    }
    float low = -INFINITY, high = -INFINITY;
    for (int lane = 0; lane < kGroup; ++lane)
      low = std::max(low, lows.lane(lane)), high = std::max(high, highs.lane(lane));
    double total = 0;
    for (int i = 0; i < count; ++i) total += std::min(high, std::max(low, values[i]));
    return (total - outer * (double(low) + high)) / (count - 2 * outer);
  }

  bool same_run(int a, int b) const { return data_.entries[a].hash == data_.entries[b].hash; }

  void correct(const Processes& fitted, std::span<PathDraw> paths) {
    const int count = int(paths.size());
    solved_.reshape(count, data_.size());
    for (int k = 0; k < count; ++k) checkpoint(), paths[k].residuals(solved_[k]);
    fitted.cholesky.whiten(solved_, count);
    for (int k = 0; k < count; ++k) checkpoint(), paths[k].correct(solved_[k]);
  }

  // Entries `first` to `last` hold whole runs.
  void hold_out(int g, int first, int last, Wide* out) {
    const Processes& fitted = fitted_[g];
    const int n = data_.size();
    solved_.reshape(last - first, n);
    for (int j = first; j < last; ++j) {
      std::fill_n(solved_[j - first], n, Wide(0.f));
      solved_[j - first][j] = 1.f;
    }
    fitted.cholesky.whiten(solved_, last - first, first);
    for (int j = 0; j < last - first; ++j) {
      const Wide shift = dot(solved_[j], fitted.ones(), n) / fitted.precision;
      for (int k = 0; k < n; ++k) solved_[j][k] -= shift * fitted.ones()[k];
    }
    Cholesky inner;
    std::vector<Wide> errors;
    for (int a = first, b = first; a < last; a = b) {
      while (b < last && same_run(a, b)) ++b;
      const int count = b - a;
      inner.rows.reshape(count + 1), errors.resize(count);
      for (int i = 0; i < count; ++i) {
        checkpoint();
        for (int k = 0; k <= i; ++k)
          inner.rows[i][k] = dot(solved_[a - first + i], solved_[a - first + k], n);
        errors[i] = inner.rows[i][i] * 1e-6f + 1e-30f;
        inner.rows[count][i] =
            count < n ? weights_[g][a + i] : 0.f;  // one run alone stays as it is
      }
      inner.factorise(count, 1, errors.data());
      inner.back_substitute(inner.rows[count]);
      for (int j = a; j < b; ++j)
        out[j] = fitted.warp.value(fitted.latent[j] - inner.rows[count][j - a]);
    }
  }

  const StructuredSettings& settings_;
  int d_, groups_ = 0;
  TrainingData data_;
  std::vector<WideWords> particles_;
  std::deque<Processes> fitted_;
  std::vector<Wide> likelihoods_;
  Rows weights_, kernel_, solved_, kriged_;
  RunSet part_;
  Placed placed_;
  Projection projection_;
};

}  // namespace wwb::WWB_ISA
