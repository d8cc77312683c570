// The instruction sets that the CPU kernels are compiled for, and the one in use.
#pragma once

#include <string_view>

// From the least capable up, as in cmake/cpu.cmake.
#ifdef __x86_64__
#define MS_OPS_FOR_EACH_ISA(X, argument) X(baseline, argument) X(avx2, argument) X(avx512, argument)
#else
#define MS_OPS_FOR_EACH_ISA(X, argument) X(neon, argument)
#endif

namespace ms_ops {

/// The instruction sets that this processor runs are numbered from 0 up to this count.
int supported_isa_count();
const char* isa_name(int isa);

/// The best supported one, unless select_isa or the variable MS_OPS_ISA chose another.
int active_isa();
/// False if the processor has no instruction set of that name.
bool select_isa(std::string_view name);

}  // namespace ms_ops
