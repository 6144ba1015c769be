#include "bindings.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace wwb::bindings;
  module.doc() = "The compiled kernels of wwbcore.";
  module.def("instruction_set", [] { return wwb::kernels().instruction_set; });
  module.def("use_baseline", wwb::use_baseline);
  bind_masks(module);
  bind_tables(module);
  bind_episodes(module);
  bind_kriging(module);
  bind_structured(module);
}
