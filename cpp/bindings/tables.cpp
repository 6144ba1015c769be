// Kernels over rows of tables.
#include "bindings.hpp"

namespace wwb::bindings {
namespace {

using RowSize = Mask(int factors, Mask size);

Mask whole_table(int, Mask size) { return size; }
Mask every_edge(int factors, Mask size) { return factors * size / 2; }
Mask every_factor(int factors, Mask) { return factors; }

void define(py::module_& module, const char* name, TableKernel* Kernels::* member, RowSize* in,
            RowSize* out) {
  module.def(name, [=](const Array<double>& rows, int factors, int threads) {
    const Mask in_size = in(factors, table_size(factors)),
               out_size = out(factors, table_size(factors));
    const Mask count = rows.size() / in_size;
    require_shape(rows, {count, in_size});
    Array<double> result({count, out_size});
    const Worker worker = [=, from = rows.data(), to = result.mutable_data()](Mask first,
                                                                              Mask last) {
      (kernels().*member)(from + first * in_size, last - first, factors, to + first * out_size);
    };
    run(count, threads, [&] { return worker; });
    return result;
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
  run(count, threads,
      [&, parsed = score_settings(settings)] { return kernels().scorer(factors, parsed, batch); });
  return scores;
}

}  // namespace

void bind_tables(py::module_& module) {
  define(module, "conditional_effects", &Kernels::conditional_effects, whole_table, every_edge);
  define(module, "main_effects", &Kernels::main_effects, whole_table, every_factor);
  define(module, "pair_interactions", &Kernels::pair_interactions, whole_table,
         [](int factors, Mask) -> Mask { return factors * (factors - 1) / 2; });
  define(module, "walsh_transform", &Kernels::walsh_transform, whole_table, whole_table);
  define(module, "variance_by_order", &Kernels::variance_by_order, whole_table, every_factor);
  define(module, "effect_extremes", &Kernels::effect_extremes, whole_table,
         [](int factors, Mask) -> Mask { return 2 * factors; });
  define(module, "table_from_effects", &Kernels::table_from_effects, every_edge, whole_table);
  module.def("score", score);
}

}  // namespace wwb::bindings
