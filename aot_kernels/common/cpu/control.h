// The C interface to the CPU library's settings, for the Python module and the kernel tests.
#pragma once

#include "common/abi/kernel.h"

MS_OPS_EXPORT int ms_ops_get_num_threads();
/// Returns false and changes nothing unless 1 <= count <= ms_ops_max_threads().
MS_OPS_EXPORT bool ms_ops_set_num_threads(int count);
MS_OPS_EXPORT int ms_ops_max_threads();
/// See quota.h.
MS_OPS_EXPORT int ms_ops_cpu_quota(int most, const char* root);

MS_OPS_EXPORT const char* ms_ops_active_isa();
/// The name of supported instruction set number `index`, or null if `index` is out of range.
MS_OPS_EXPORT const char* ms_ops_supported_isa(int index);
MS_OPS_EXPORT bool ms_ops_select_isa(const char* name);

/// See finished_kernels and sleep_through_kernels in scope.h.
MS_OPS_EXPORT uint32_t ms_ops_finished_kernels();
MS_OPS_EXPORT void ms_ops_sleep_through_kernels(uint32_t finished, uint32_t count);
