// Compiled once per instruction set.
#include "wwb/kernels.hpp"

#include "wwb/episodes/episodes.hpp"
#include "wwb/kriging/kriging.hpp"
#include "wwb/kriging/ridge.hpp"

namespace wwb::WWB_ISA {
namespace {

// Applies `kernel(row, factors, out)`, or `kernel(row, factors, scratch, out)`, to each row.
template <class Kernel>
void each_row(const double* rows, std::int64_t count, int factors, std::int64_t row_size,
              double* out, std::int64_t out_size, Kernel kernel) {
  constexpr bool kScratch = !std::is_invocable_v<Kernel, const double*, int, double*>;
  const std::unique_ptr<double[]> scratch(kScratch ? new double[row_size] : nullptr);
  with_fixed_size(factors, [&](auto fixed) {
    for (std::int64_t i = 0; i < count; ++i) {
      if constexpr (kScratch) {
        kernel(rows + i * row_size, fixed, scratch.get(), out + i * out_size);
      } else {
        kernel(rows + i * row_size, fixed, out + i * out_size);
      }
    }
  });
}

// A TableKernel from a kernel for one table, given the sizes of its rows in terms of d and size.
#define WWB_BATCHED(kernel, row_size, out_size)                                \
  [](const double* rows, std::int64_t count, int d, double* out) {             \
    const std::int64_t size = std::int64_t{1} << d;                            \
    each_row(rows, count, d, row_size, out, out_size,                          \
             [](auto... all) -> decltype(kernel(all...)) { kernel(all...); }); \
  }

Worker scorer(int factors, ScoreSettings settings, const ScoreBatch& batch) {
  return [&batch, scorer = Scorer(factors, settings)](Mask first, Mask last) mutable {
    scorer.score(batch, first, last);
  };
}

std::unique_ptr<Stepper> kriging(Cube cube, const KrigingSettings& settings, bool in_batch) {
  return std::make_unique<Kriging>(cube, settings, in_batch);
}

std::unique_ptr<Stepper> leverage(const LeverageSettings& settings) {
  return std::make_unique<LeverageDesign>(settings);
}

KrigingFit kriging_fit(Cube cube, const KrigingSettings& settings, std::span<const Mask> masks,
                       std::span<const double> values, std::span<double> variance) {
  Kriging model(cube, settings, false);
  for (std::size_t i = 0; i < masks.size(); ++i) model.observe(masks[i], values[i]);
  return model.describe(variance);
}

Worker episodes(const EpisodeBatch& batch, Stepper& stepper) {
  return TableEpisodes(batch, stepper);
}

}  // namespace

constinit const Kernels kKernels{
    .conditional_effects = WWB_BATCHED(conditional_effects, size, d* size / 2),
    .main_effects = WWB_BATCHED(main_effects, size, d),
    .pair_interactions = WWB_BATCHED(pair_interactions, size, d*(d - 1) / 2),
    .walsh_transform = WWB_BATCHED(walsh_transform, size, size),
    .variance_by_order = WWB_BATCHED(variance_by_order, size, d),
    .effect_extremes = WWB_BATCHED(effect_extremes, size, 2 * d),
    .table_from_effects = WWB_BATCHED(table_from_effects, d* size / 2, size),
    .scorer = scorer,
    .kriging = kriging,
    .leverage = leverage,
    .kriging_fit = kriging_fit,
    .episodes = episodes,
    .explore = explore,
};

}  // namespace wwb::WWB_ISA
