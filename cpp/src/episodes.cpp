// Compiled once per instruction set.
#include "wwb/episodes/table_episodes.hpp"
#include "wwb/kernels.hpp"
#include "wwb/kriging/kriging.hpp"

namespace wwb::WWB_ISA {
namespace {

// The ridges' grids fit one Block. A larger one is taken three registers at a time, which keeps the
// multipliers busy and divides the GP's 24 points on every processor.
using SmallKriging = Kriging<Block>;
using LargeKriging = Kriging<Pack<reg::Widest, 3>>;

bool is_small(Cube cube, const KrigingSettings& settings) {
  return grid_points(cube.factors, settings) <= Block::kLanes;
}

std::unique_ptr<Stepper> kriging(Cube cube, const KrigingSettings& settings) {
  if (is_small(cube, settings)) return std::make_unique<SmallKriging>(cube, settings);
  return std::make_unique<LargeKriging>(cube, settings);
}

KrigingFit kriging_fit(Cube cube, const KrigingSettings& settings, std::span<const Mask> masks,
                       std::span<const double> values, std::span<double> variance) {
  const auto fit = [&](auto&& model) {
    for (std::size_t i = 0; i < masks.size(); ++i) model.observe(masks[i], values[i]);
    return model.describe(variance);
  };
  if (is_small(cube, settings)) return fit(SmallKriging(cube, settings));
  return fit(LargeKriging(cube, settings));
}

// A step of kriging can take less than a virtual call, so the loop is compiled for it. The steppers
// share what they learn of each sequence of masks.
template <class Method, int kTogether>
class KrigingEpisodes {
 public:
  KrigingEpisodes(const EpisodeBatch& batch, const KrigingSettings& settings)
      : sequences_(grid_points(batch.cube.factors, settings)),
        steppers_([&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
          return std::array{(void(kIndex), Method(batch.cube, settings, &sequences_))...};
        }(std::make_integer_sequence<int, kTogether>{})),
        episodes_(batch, steppers_.data()) {}

  static Worker worker(const EpisodeBatch& batch, const KrigingSettings& settings) {
    return [self = std::make_shared<KrigingEpisodes>(batch, settings)](Mask first, Mask last) {
      self->episodes_.run(first, last, [&](int count) { self->sequences_.begin_round(count); });
    };
  }

 private:
  SequenceTree sequences_;
  std::array<Method, kTogether> steppers_;
  TableEpisodes<Method, kTogether> episodes_;
};

Worker episodes(const EpisodeBatch& batch, Stepper& stepper) {
  // On a small cube nearly every step is a lookup, and several episodes fit the first cache.
  constexpr int kSmallCube = 4, kTogether = 4;
  if (auto* small = dynamic_cast<SmallKriging*>(&stepper))
    return KrigingEpisodes<SmallKriging, 1>::worker(batch, small->settings());
  if (auto* large = dynamic_cast<LargeKriging*>(&stepper)) {
    if (batch.cube.factors <= kSmallCube)
      return KrigingEpisodes<LargeKriging, kTogether>::worker(batch, large->settings());
    return KrigingEpisodes<LargeKriging, 1>::worker(batch, large->settings());
  }
  return [own = TableEpisodes<Stepper>(batch, &stepper)](Mask first, Mask last) mutable {
    own.run(first, last, [](int) {});
  };
}

}  // namespace

constinit const EpisodeKernels kEpisodeKernels{
    .kriging = kriging,
    .kriging_fit = kriging_fit,
    .episodes = episodes,
    .explore = explore,
};

}  // namespace wwb::WWB_ISA
