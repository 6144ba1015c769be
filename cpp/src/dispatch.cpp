// Chooses between the instruction sets that the kernels were compiled for.
#include <atomic>

#include "wwb/kernels.hpp"

namespace wwb {

namespace baseline {
extern const Kernels kKernels;
}
namespace x86_64_v3 {
extern const Kernels kKernels;
}

namespace {

std::atomic<bool> baseline_only = false;

const Kernels& fastest() {
#ifdef WWB_HAS_X86_64_V3
  // Every processor that has these four has the rest of the level too.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    return x86_64_v3::kKernels;
  }
#endif
  return baseline::kKernels;
}

}  // namespace

const Kernels& kernels() { return baseline_only ? baseline::kKernels : fastest(); }

void use_baseline(bool baseline) { baseline_only = baseline; }

}  // namespace wwb
