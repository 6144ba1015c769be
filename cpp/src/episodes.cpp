// Compiled once per instruction set.
#include "wwb/kernels.hpp"
#include "wwb/kriging/batch.hpp"

namespace wwb::WWB_ISA {
namespace {

// The ridges' grids fit one Block. A larger one is taken three registers at a time, which keeps the
// multipliers busy and divides the GP's 24 points on every processor.
using SmallKriging = KrigingStepper<Block>;
using LargeKriging = KrigingStepper<Pack<reg::Widest, 3>>;

bool is_small(const KrigingSettings& settings) { return grid_points(settings) <= Block::kLanes; }

std::unique_ptr<Stepper> kriging(Cube cube, const KrigingSettings& settings) {
  if (is_small(settings)) return std::make_unique<SmallKriging>(cube, settings);
  return std::make_unique<LargeKriging>(cube, settings);
}

KrigingFit kriging_fit(Cube cube, const KrigingSettings& settings, std::span<const Mask> masks,
                       std::span<const double> values, std::span<double> variance) {
  const auto fit = [&](auto&& model) {
    for (std::size_t i = 0; i < masks.size(); ++i) model.observe(masks[i], values[i]);
    return model.describe(variance);
  };
  if (is_small(settings)) return fit(SmallKriging(cube, settings));
  return fit(LargeKriging(cube, settings));
}

Worker episodes(const EpisodeBatch& batch, Stepper& stepper) {
  if (auto* small = dynamic_cast<SmallKriging*>(&stepper))
    return KrigingEpisodes(batch, small->model());
  if (auto* large = dynamic_cast<LargeKriging*>(&stepper))
    return KrigingEpisodes(batch, large->model());
  return table_episodes(batch, stepper);
}

}  // namespace

constinit const EpisodeKernels kEpisodeKernels{
    .kriging = kriging,
    .kriging_fit = kriging_fit,
    .episodes = episodes,
    .explore = explore,
};

}  // namespace wwb::WWB_ISA
