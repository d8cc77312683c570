// The CPU library's settings, as the Python module and the kernel tests reach them.
#pragma once

#include "common/abi/kernel.h"

MS_OPS_EXPORT int ms_ops_get_num_threads();
/// False, and no change, unless 1 <= count <= ms_ops_max_threads().
MS_OPS_EXPORT bool ms_ops_set_num_threads(int count);
MS_OPS_EXPORT int ms_ops_max_threads();

MS_OPS_EXPORT const char* ms_ops_active_isa();
/// The name of the processor's instruction set number `index`, or null past the last.
MS_OPS_EXPORT const char* ms_ops_supported_isa(int index);
MS_OPS_EXPORT bool ms_ops_select_isa(const char* name);

/// As in scope.h.
MS_OPS_EXPORT uint32_t ms_ops_finished_kernels();
MS_OPS_EXPORT void ms_ops_sleep_through_kernel(uint32_t finished);
