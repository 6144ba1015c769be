// The ridges and the Hamming GP.
#include "bindings.hpp"

namespace wwb::bindings {
namespace {

std::vector<Mask> checked_pool(const py::object& settings, int factors) {
  auto pool = field<Mask>(settings, "pool");
  require_masks(pool, table_size(factors));
  require(std::ranges::adjacent_find(pool, std::greater_equal{}) == pool.end(),
          "the pool must ascend");
  return pool;
}

KrigingSettings kriging_settings(const py::object& from, int factors) {
  const KrigingSettings settings{
      .profiles = field<double>(from, "profiles"),
      .spectra = field<double>(from, "spectra"),
      .nuggets = field<double>(from, "nuggets"),
      .loss_tie = from.attr("loss_tie").cast<double>(),
      .loss_floor = from.attr("loss_floor").cast<double>(),
      .pool = checked_pool(from, factors),
      .order_weights = field<double>(from, "order_weights"),
      .gain_profiles = field<double>(from, "gain_profiles"),
      .gain_matrices = field<double>(from, "gain_matrices"),
      .kernel_means = field<double>(from, "kernel_means"),
      .gain_tie = from.attr("gain_tie").cast<double>(),
      .variance_floor = from.attr("variance_floor").cast<double>(),
      .sampled = from.attr("sampled").cast<bool>(),
  };
  const std::size_t orders = factors + 1, count = settings.profiles.size() / orders,
                    pool = settings.pool.size();
  require(
      count > 0 && !settings.nuggets.empty() && settings.profiles.size() == count * orders &&
          settings.spectra.size() == count * orders && settings.order_weights.size() == orders &&
          settings.gain_profiles.size() == count * orders &&
          settings.kernel_means.size() == count * pool &&
          (settings.gain_matrices.empty() || settings.gain_matrices.size() == count * pool * pool),
      "the kriging settings have the wrong shape");
  return settings;
}

py::tuple kriging_fit(int factors, const py::object& from, const Array<Mask>& masks,
                      const Array<double>& values, bool with_variance) {
  const KrigingSettings settings = kriging_settings(from, factors);
  require(masks.size() > 0 && masks.size() == values.size(), "each mask needs one value");
  require_masks(view(masks), table_size(factors));
  Array<double> variance(with_variance ? table_size(factors) : 0);
  KrigingFit fit;
  run(1, 1, [&, at = view(masks), y = view(values), out = mutable_view(variance)] {
    return [&](Mask, Mask) {
      fit = WWB_FASTEST(kEpisodeKernels).kriging_fit({factors, {}}, settings, at, y, out);
    };
  });
  return py::make_tuple(fit.point, fit.loo_error, fit.amplitude, variance);
}

}  // namespace

void bind_kriging(py::module_& module) {
  module.def("kriging", [](int factors, const Array<Mask>& representative, const py::object& from) {
    const auto settings = std::make_shared<KrigingSettings>(kriging_settings(from, factors));
    return Model(factors, representative,
                 [=](Cube cube) { return WWB_FASTEST(kEpisodeKernels).kriging(cube, *settings); });
  });

  module.def(
      "leverage", [](int factors, const Array<Mask>& representative, const py::object& from) {
        const auto settings = std::make_shared<LeverageSettings>(
            LeverageSettings{checked_pool(from, factors), field<double>(from, "features"),
                             from.attr("tie").cast<double>()});
        require(!settings->pool.empty() && settings->features.size() % settings->pool.size() == 0,
                "each candidate needs every feature");
        return Model(factors, representative,
                     [=](Cube) { return WWB_FASTEST(kTableKernels).leverage(*settings); });
      });

  module.def("kriging_fit", kriging_fit);
}

}  // namespace wwb::bindings
