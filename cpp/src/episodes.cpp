// Compiled once per instruction set.
#include "wwb/episodes/episodes.hpp"

#include "wwb/kernels.hpp"
#include "wwb/kriging/kriging.hpp"
#include "wwb/kriging/ridge.hpp"

namespace wwb::WWB_ISA {
namespace {

// The ridges' grids fit one Block. A larger one is taken three registers at a time, which keeps the
// multipliers busy and divides the GP's 24 points on every processor.
using SmallKriging = Kriging<Block>;
using LargeKriging = Kriging<Pack<reg::Widest, 3>>;

bool is_small(Cube cube, const KrigingSettings& settings) {
  return grid_points(cube.factors, settings) <= Block::kLanes;
}

std::unique_ptr<Stepper> kriging(Cube cube, const KrigingSettings& settings, bool in_batch) {
  if (is_small(cube, settings)) return std::make_unique<SmallKriging>(cube, settings, in_batch);
  return std::make_unique<LargeKriging>(cube, settings, in_batch);
}

std::unique_ptr<Stepper> leverage(const LeverageSettings& settings) {
  return std::make_unique<LeverageDesign>(settings);
}

KrigingFit kriging_fit(Cube cube, const KrigingSettings& settings, std::span<const Mask> masks,
                       std::span<const double> values, std::span<double> variance) {
  const auto fit = [&](auto&& model) {
    for (std::size_t i = 0; i < masks.size(); ++i) model.observe(masks[i], values[i]);
    return model.describe(variance);
  };
  if (is_small(cube, settings)) return fit(SmallKriging(cube, settings, false));
  return fit(LargeKriging(cube, settings, false));
}

// A step of kriging can take less than a virtual call, so the loop is compiled for it.
Worker episodes(const EpisodeBatch& batch, Stepper& stepper) {
  if (auto* small = dynamic_cast<SmallKriging*>(&stepper)) return TableEpisodes(batch, *small);
  if (auto* large = dynamic_cast<LargeKriging*>(&stepper)) return TableEpisodes(batch, *large);
  return TableEpisodes(batch, stepper);
}

}  // namespace

constinit const EpisodeKernels kEpisodeKernels{
    .kriging = kriging,
    .leverage = leverage,
    .kriging_fit = kriging_fit,
    .episodes = episodes,
    .explore = explore,
};

}  // namespace wwb::WWB_ISA
