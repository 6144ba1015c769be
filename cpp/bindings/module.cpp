#include "bindings.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace wwb::bindings;
  module.doc() = "The compiled kernels of wwbcore.";
  module.def("instruction_set", [] {
    return std::array{"baseline", "x86-64-v3", "x86-64-v4"}[int(wwb::instruction_set())];
  });
  module.def("limit_instruction_set", [](int widest) {
    require(widest >= 0 && widest <= int(wwb::InstructionSet::kAvx512), "no such instruction set");
    wwb::limit_instruction_set(wwb::InstructionSet(widest));
  });
  bind_masks(module);
  bind_tables(module);
  bind_episodes(module);
  bind_kriging(module);
  bind_structured(module);
}
