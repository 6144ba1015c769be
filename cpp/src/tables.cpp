// Compiled once per instruction set.
#include "wwb/kernels.hpp"
#include "wwb/kriging/ridge.hpp"
#include "wwb/tables/attribution.hpp"
#include "wwb/tables/effects.hpp"
#include "wwb/tables/scores.hpp"

namespace wwb::WWB_ISA {
namespace {

WWB_FLATTEN void each_row(const TableBatch& batch, auto& kernel, Mask first, Mask last) {
  Intake intake;
  for (Mask row = first; row < last; ++row)
    kernel(intake, batch.rows + row * batch.row_size, batch.out + row * batch.out_size);
  if (!intake.is_plausible()) *batch.needs_check = true;
}

#define WWB_BATCHED(make_kernel)                                                        \
  [](const TableBatch& batch) {                                                         \
    Worker worker;                                                                      \
    with_fixed_size(batch.factors, [&](auto factors) {                                  \
      worker = [&batch, kernel = make_kernel(factors)](Mask first, Mask last) mutable { \
        each_row(batch, kernel, first, last);                                           \
      };                                                                                \
    });                                                                                 \
    return worker;                                                                      \
  }

bool is_plausible(std::span<const double> values) {
  Intake intake;
  intake.read_all(values.data(), std::ssize(values));
  return intake.is_plausible();
}

std::unique_ptr<Stepper> leverage(const LeverageSettings& settings) {
  return std::make_unique<LeverageDesign>(settings);
}

TableScorer scorer(int factor_count, ScoreSettings settings) {
  TableScorer made;
  with_fixed_size(factor_count, [&](auto factors) { made = Scorer(factors, settings); });
  return made;
}

}  // namespace

constinit const TableKernels kTableKernels{
    .conditional_effects = WWB_BATCHED(conditional_effects),
    .table_from_effects = WWB_BATCHED(table_from_effects),
    .effect_extremes = WWB_BATCHED(effect_extremes),
    .main_effects = WWB_BATCHED(main_effects),
    .pair_interactions = WWB_BATCHED(pair_interactions),
    .walsh_transform = WWB_BATCHED(whole_transform<Walsh>),
    .inverse_walsh_transform = WWB_BATCHED(whole_transform<InverseWalsh>),
    .moebius_transform = WWB_BATCHED(whole_transform<Moebius>),
    .subset_sums = WWB_BATCHED(whole_transform<SubsetSums>),
    .superset_sums = WWB_BATCHED(whole_transform<SupersetSums>),
    .shapley_values = WWB_BATCHED(shapley_values),
    .sobol_indices = WWB_BATCHED(sobol_indices),
    .variance_by_order = WWB_BATCHED(variance_by_order),
    .is_plausible = is_plausible,
    .scorer = scorer,
    .leverage = leverage,
};

}  // namespace wwb::WWB_ISA
