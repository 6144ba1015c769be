// Kernels over rows of tables.
#include "bindings.hpp"

namespace wwb::bindings {
namespace {

using RowSize = Mask(int factors, Mask size);

Mask whole_table(int, Mask size) { return size; }
Mask every_edge(int factors, Mask size) { return factors * size / 2; }
Mask every_pair(int factors, Mask) { return factors * (factors - 1) / 2; }
Mask two_a_factor(int factors, Mask) { return 2 * factors; }
Mask every_factor(int factors, Mask) { return factors; }

// NumPy aligns large arrays to 16 bytes only, and a vector that straddles two lines is slow.
Array<double> on_cache_lines(Mask rows, Mask columns) {
  constexpr Mask kLine = 64, kSpare = kLine / sizeof(double);
  Array<double> whole(rows * columns + kSpare);
  const auto skipped = -reinterpret_cast<std::uintptr_t>(whole.data()) % kLine / sizeof(double);
  return Array<double>({rows, columns}, whole.data() + skipped, whole);
}

void define(py::module_& module, const char* name, TableKernel* TableKernels::* member, RowSize* in,
            RowSize* out) {
  module.def(name, [=](const Array<double>& rows, int factors, int threads) {
    const Mask in_size = in(factors, table_size(factors)),
               out_size = out(factors, table_size(factors));
    const Mask count = rows.size() / in_size;
    require_shape(rows, {count, in_size});
    Array<double> result = on_cache_lines(count, out_size);
    std::atomic<bool> needs_check = false;
    const TableBatch batch{factors,  rows.data(), in_size, result.mutable_data(),
                           out_size, &needs_check};
    run(count, threads, [&] { return (WWB_FASTEST(kTableKernels).*member)(batch); });
    return py::make_tuple(result, needs_check.load());
  });
}

Array<double> score(const Array<double>& truth, const Array<double>& predicted,
                    const Array<std::uint8_t>& measured, int factors, const py::object& settings,
                    int threads) {
  const Mask size = table_size(factors), count = truth.size() / size;
  const Mask rows = measured.size() / size;  // none, one for all, or one for each
  require_shape(truth, {count, size});
  require_shape(predicted, {count, size});
  require_shape(measured, {rows <= 1 ? rows : count, size});
  Array<double> scores({Mask{kScoreCount}, count});
  const ScoreBatch batch{
      truth.data(),         predicted.data(),      rows ? measured.data() : nullptr,
      rows == 1 ? 0 : size, scores.mutable_data(), count};
  run(count, threads, [&, parsed = score_settings(settings)] {
    return std::bind_front(WWB_FASTEST(kTableKernels).scorer(factors, parsed), std::cref(batch));
  });
  return scores;
}

}  // namespace

void bind_tables(py::module_& module) {
  define(module, "conditional_effects", &TableKernels::conditional_effects, whole_table,
         every_edge);
  define(module, "table_from_effects", &TableKernels::table_from_effects, every_edge, whole_table);
  define(module, "effect_extremes", &TableKernels::effect_extremes, whole_table, two_a_factor);
  define(module, "main_effects", &TableKernels::main_effects, whole_table, every_factor);
  define(module, "pair_interactions", &TableKernels::pair_interactions, whole_table, every_pair);
  define(module, "walsh_transform", &TableKernels::walsh_transform, whole_table, whole_table);
  define(module, "inverse_walsh_transform", &TableKernels::inverse_walsh_transform, whole_table,
         whole_table);
  define(module, "moebius_transform", &TableKernels::moebius_transform, whole_table, whole_table);
  define(module, "subset_sums", &TableKernels::subset_sums, whole_table, whole_table);
  define(module, "superset_sums", &TableKernels::superset_sums, whole_table, whole_table);
  define(module, "shapley_values", &TableKernels::shapley_values, whole_table, every_factor);
  define(module, "sobol_indices", &TableKernels::sobol_indices, whole_table, two_a_factor);
  define(module, "variance_by_order", &TableKernels::variance_by_order, whole_table, every_factor);
  module.def("is_plausible", [](const Array<double>& values) {
    const auto all = view(values);
    const py::gil_scoped_release release;
    return WWB_FASTEST(kTableKernels).is_plausible(all);
  });
  module.def("score", score);
}

}  // namespace wwb::bindings
