// The ridges and the Hamming GP.
#include "bindings.hpp"

namespace wwb::bindings {
namespace {

// Episodes that begin alike share their work, and more than these would leave the caches.
constexpr std::int64_t kEpisodesTogether = 1 << 14;

std::vector<Mask> checked_pool(const py::object& settings, Cube cube) {
  auto pool = field<Mask>(settings, "pool");
  require_masks(pool, cube.size());
  require(std::ranges::adjacent_find(pool, std::greater_equal{}) == pool.end(),
          "the pool must ascend");
  return pool;
}

ProductKernels product_kernels(const py::object& from, std::span<const Mask> levels) {
  const auto blocks = from.attr("blocks").cast<Array<double>>();
  require(blocks.ndim() == 6, "an array has the wrong shape");
  const py::ssize_t count = blocks.shape(0), states = blocks.shape(5), d = std::ssize(levels);
  const Mask widest = std::ranges::max(levels);
  require_shape(blocks, {count, d, widest, widest, states, states});
  const ProductKernels kernels{int(count), int(states), field<double>(from, "blocks"),
                               field<double>(from, "profiles"), field<double>(from, "spectra")};
  require(states >= 1 && states <= ProductKernels::kMaxStates &&
              std::ssize(kernels.profiles) == (widest == 2 ? count * (d + 1) : 0) &&
              kernels.spectra.size() == kernels.profiles.size(),
          "the kernels have the wrong shape");
  return kernels;
}

Cube cube_of(const py::object& settings, const Array<Mask>& representative) {
  return checked_cube(field<Mask>(settings, "levels"), representative);
}

KrigingSettings kriging_settings(const py::object& from, Cube cube) {
  const auto levels = field<Mask>(from, "levels");
  const KrigingSettings settings{
      .levels = levels,
      .kernels = product_kernels(from.attr("kernels"), levels),
      .nuggets = field<double>(from, "nuggets"),
      .loss_tie = from.attr("loss_tie").cast<double>(),
      .loss_floor = from.attr("loss_floor").cast<double>(),
      .pool = checked_pool(from, cube),
      .weights = product_kernels(from.attr("weights"), levels),
      .gains = product_kernels(from.attr("gains"), levels),
      .gain_matrices = field<double>(from, "gain_matrices"),
      .kernel_means = field<double>(from, "kernel_means"),
      .mean_weight = from.attr("mean_weight").cast<double>(),
      .gain_tie = from.attr("gain_tie").cast<double>(),
      .variance_floor = from.attr("variance_floor").cast<double>(),
      .sampled = from.attr("sampled").cast<bool>(),
  };
  const std::size_t count = settings.kernels.count, pool = settings.pool.size();
  require(
      count > 0 && !settings.nuggets.empty() && settings.weights.count > 0 &&
          settings.gains.count == settings.kernels.count &&
          settings.kernel_means.size() == count * pool &&
          (settings.gain_matrices.empty() || settings.gain_matrices.size() == count * pool * pool),
      "the kriging settings have the wrong shape");
  return settings;
}

py::tuple kriging_fit(const py::object& from, const Array<Mask>& masks, const Array<double>& values,
                      bool with_variance) {
  const Array<Mask> no_classes(0);
  const Cube cube = cube_of(from, no_classes);
  const KrigingSettings settings = kriging_settings(from, cube);
  require(masks.size() > 0 && masks.size() == values.size(), "each mask needs one value");
  require_masks(view(masks), cube.size());
  Array<double> variance(with_variance ? cube.size() : 0);
  KrigingFit fit;
  run(1, 1, [&, at = view(masks), y = view(values), out = mutable_view(variance)] {
    return [&](Mask, Mask) {
      fit = WWB_FASTEST(kEpisodeKernels).kriging_fit(cube, settings, at, y, out);
    };
  });
  return py::make_tuple(fit.point, fit.loo_error, fit.amplitude, variance);
}

}  // namespace

void bind_kriging(py::module_& module) {
  module.def("kriging", [](const Array<Mask>& representative, const py::object& from) {
    const Cube cube = cube_of(from, representative);
    const auto settings = std::make_shared<KrigingSettings>(kriging_settings(from, cube));
    return Model(
        cube, [=](Cube own) { return WWB_FASTEST(kEpisodeKernels).kriging(own, *settings); },
        kEpisodesTogether);
  });

  module.def("leverage", [](const Array<Mask>& representative, const py::object& from) {
    const Cube cube = cube_of(from, representative);
    const auto settings = std::make_shared<LeverageSettings>(
        LeverageSettings{checked_pool(from, cube), field<double>(from, "features"),
                         from.attr("tie").cast<double>()});
    require(!settings->pool.empty() && settings->features.size() % settings->pool.size() == 0,
            "each candidate needs every feature");
    return Model(cube, [=](Cube) { return WWB_FASTEST(kTableKernels).leverage(*settings); });
  });

  module.def("kriging_fit", kriging_fit);
}

}  // namespace wwb::bindings
