// Chooses at run time between objects that were compiled once per instruction set.
//
//   in a header, in namespace wwb:        WWB_PER_INSTRUCTION_SET(Table, kTable);
//   in a source, in wwb::WWB_ISA:         constinit const Table kTable{...};
//   in code that is compiled only once:   WWB_FASTEST(kTable).member(...)
#pragma once

namespace wwb {

enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// The widest set that this build has, this processor runs and the limit allows.
InstructionSet instruction_set();
void limit_instruction_set(InstructionSet widest);

template <class T>
const T& fastest(const T& baseline, const T& avx2, const T& avx512) {
  const InstructionSet set = instruction_set();
  if (set == InstructionSet::kAvx512) return avx512;
  return set == InstructionSet::kAvx2 ? avx2 : baseline;
}

}  // namespace wwb

#define WWB_PER_INSTRUCTION_SET(Type, name) \
  namespace baseline {                      \
  extern const Type name;                   \
  }                                         \
  namespace x86_64_v3 {                     \
  extern const Type name;                   \
  }                                         \
  namespace x86_64_v4 {                     \
  extern const Type name;                   \
  }                                         \
  static_assert(true)

#ifdef WWB_X86_64_LEVELS
#define WWB_FASTEST(name) \
  ::wwb::fastest(::wwb::baseline::name, ::wwb::x86_64_v3::name, ::wwb::x86_64_v4::name)
#else
#define WWB_FASTEST(name) (::wwb::baseline::name)
#endif
