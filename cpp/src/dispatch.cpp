#include "wwb/simd/dispatch.hpp"

#include <algorithm>
#include <atomic>

namespace wwb {
namespace {

std::atomic<InstructionSet> limit = InstructionSet::kAvx512;

InstructionSet widest_supported() {
#ifdef WWB_X86_64_LEVELS
  // Every processor that has the features named here has the rest of the level too.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
    return wide ? InstructionSet::kAvx512 : InstructionSet::kAvx2;
  }
#endif
  return InstructionSet::kBaseline;
}

}  // namespace

InstructionSet instruction_set() { return std::min(widest_supported(), limit.load()); }

void limit_instruction_set(InstructionSet widest) { limit = widest; }

}  // namespace wwb
