// The instruction sets that the CPU kernels are compiled for, and the one in use.
#pragma once

#include <string_view>

// Written by cmake/cpu.cmake: MS_OPS_FOR_EACH_ISA(X, argument), from the least capable up.
#include "instruction_sets.h"

namespace ms_ops {

/// The instruction sets that this processor runs are numbered from 0 up to this count.
int supported_isa_count();
const char* isa_name(int isa);

/// The best supported one, unless select_isa or the variable MS_OPS_ISA chose another.
int active_isa();
/// False if the processor has no instruction set of that name.
bool select_isa(std::string_view name);

}  // namespace ms_ops
