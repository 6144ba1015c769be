// Joint draws at any runs, in time linear in their number: a function is drawn from the prior, and
// corrected by kriging what it gets wrong at the measurements.
#pragma once

#include "wwb/structured/process.hpp"

namespace wwb::WWB_ISA {

// One draw for each lane. Let h be a random function of one factor whose covariance is its term t.
// Then prod(1 + ih) - 1 - i sum(h) has the covariance of the interactions, prod(1 + t) - 1 -
// sum(t). A few such features with Gaussian weights, and Gaussian main effects, make up the kernel
// exactly.
class PathDraw {
 public:
  // `roots` are from `table_roots`.
  PathDraw(const StructuredSettings& settings, const Processes& fitted, std::span<const Wide> roots,
           const Wide& amplitude, Random& seeds)
      : settings_(settings),
        fitted_(fitted),
        amplitude_(fitted.amplitude * amplitude),
        random_(seeds) {
    own_seeds_ = random_.next(), noise_seeds_ = random_.next();
    draw_features(roots);
  }

  // The Cholesky factors of the level tables, one after another.
  static std::vector<Wide> table_roots(const StructuredSettings& settings,
                                       const ParticleKernels& kernels) {
    std::vector<Wide> roots;
    Cholesky cholesky;
    const std::vector<Wide> errors(kMostLevels, 1e-5f);  // a centred table is singular
    for (int f = 0; f < settings.factors(); ++f) {
      const int count = settings.levels[f];
      if (count == 2) continue;
      cholesky.rows.reshape(count);
      for (int a = 0; a < count; ++a)
        std::copy_n(kernels.table(f) + a * count, a + 1, cholesky.rows[a]);
      cholesky.factorise(count, 0, errors.data());
      for (int a = 0; a < count; ++a) {
        roots.insert(roots.end(), cholesky.rows[a], cholesky.rows[a] + a);
        roots.push_back(1.f / cholesky.rows[a][a]);
      }
    }
    return roots;
  }

  // Writes how far each measurement lies from the prior draw's version of it.
  void residuals(Wide* out) {
    const TrainingData& data = fitted_.data();
    std::vector<Wide> shifts(data.blocks, 0.f);
    Wide mean_shift = 0.f;
    if (data.blocks > 1) {
      for (Wide& shift : shifts)
        shift = random_.normal() * sqrt(fitted_.block_shift), mean_shift += shift;
      mean_shift /= float(data.blocks);
    }
    for (int j = 0; j < data.size(); ++j) {
      const Wide error = random_.normal() * sqrt(fitted_.errors[j]);
      const Wide drawn =
          prior(fitted_.placed, j) + error + (shifts[data.entries[j].block] - mean_shift);
      out[j] = (fitted_.latent[j] - fitted_.level) - drawn * amplitude_;
    }
  }

  // Takes the residuals, whitened, and turns them into kriging weights where they lie.
  void correct(Wide* residuals) {
    const Wide* ones = fitted_.ones();
    const Wide shift = dot(ones, residuals, fitted_.size()) / fitted_.precision;
    for (int j = 0; j < fitted_.size(); ++j) residuals[j] -= shift * ones[j];
    fitted_.cholesky.back_substitute(residuals);
    level_ = fitted_.level + shift;
  }

  // `kriged` is the run's covariances with the measurements, times the weights.
  Wide value(const Placed& placed, int run, const Wide& kriged, bool noisy) const {
    Wide latent = level_ + kriged + prior(placed, run) * amplitude_;
    if (!noisy) return fitted_.warp.value(latent);
    WideRandom noise(WideRandom::mix(noise_seeds_ ^ std::uint32_t(hash_of((*placed.runs)[run]))));
    latent += noise.normal() * sqrt(fitted_.noise) * amplitude_;
    return fitted_.warp.value(latent) + noise.normal() * sqrt(fitted_.plain_noise) * amplitude_;
  }

 private:
  // Each feature has a value for each level of each factor; the last holds the main effects.
  void draw_features(std::span<const Wide> roots) {
    const int features = settings_.features, width = settings_.all_levels();
    shapes_.resize((features + 1) * width);
    for (int feature = 0; feature <= features; ++feature) {
      const Wide* root = roots.data();
      for (int f = 0; f < settings_.factors(); ++f) {
        const bool main = feature == features;
        const Wide scale = main ? sqrt(fitted_.kernels.extra(f) + 1.f) : 1.f;
        const auto draw = [&] { return (main ? random_.normal() : random_.sign()) * scale; };
        Wide *shape = &shapes_[feature * width + settings_.first_level[f]], white[kMostLevels];
        if (settings_.levels[f] == 2) {
          shape[0] = shape[1] = draw();
          continue;
        }
        for (int a = 0; a < settings_.levels[f]; root += ++a) {
          white[a] = draw();
          shape[a] = dot(root, white, a + 1);
        }
      }
    }
    feature_weights_.resize(2 * features);
    for (Wide& weight : feature_weights_)
      weight = random_.normal() * (1 / std::sqrt(float(features)));
    // The first order of each feature is taken off the main effects here, once for all runs.
    for (int feature = 0; feature < features; ++feature) {
      for (int level = 0; level < width; ++level)
        shapes_[features * width + level] -=
            feature_weights_[2 * feature + 1] * shapes_[feature * width + level];
    }
  }

  // Real and imaginary parts hold the even and the odd orders, so each has a weight of its own.
  Wide prior(const Placed& placed, int run) const {
    const int d = settings_.factors(), features = settings_.features,
              width = settings_.all_levels();
    const Wide* phi = &placed.phi[run * d];
    const Runs codes = (*placed.runs)[run];
    const int *first = settings_.first_level.data(), *splines = settings_.splines.data();
    const auto term = [&](int feature, int f) {
      const Wide* shape = &shapes_[feature * width + first[f]];
      return phi[f] * (splines[f] ? placed.runs->blend(run, f).of(shape) : shape[codes[f]]);
    };
    WideRandom own(WideRandom::mix(own_seeds_ ^ placed.keys[run]));
    Wide total = own.normal() * sqrt(fitted_.kernels.own_variance(placed.keys[run]));
    for (int f = 0; f < d; ++f) total += term(features, f);
    // Two features at a time, so that no product waits for the last.
    for (int feature = 0; feature < features; feature += 2) {
      Wide real[] = {1.f, 1.f}, imaginary[] = {0.f, 0.f};
      for (int f = 0; f < d; ++f) {
        WWB_UNROLL
        for (int k = 0; k < 2; ++k) {
          const Wide h = term(feature + k, f), turned = real[k] - imaginary[k] * h;
          imaginary[k] += real[k] * h, real[k] = turned;
        }
      }
      WWB_UNROLL
      for (int k = 0; k < 2; ++k) {
        const Wide* weights = &feature_weights_[2 * (feature + k)];
        if (feature + k < features)
          total += weights[0] * (real[k] - 1.f) + weights[1] * imaginary[k];
      }
    }
    return total;
  }

  const StructuredSettings& settings_;
  const Processes& fitted_;
  Wide amplitude_, level_ = 0.f;
  WideRandom random_;
  WideWords own_seeds_, noise_seeds_;
  std::vector<Wide> shapes_, feature_weights_;
};

}  // namespace wwb::WWB_ISA
