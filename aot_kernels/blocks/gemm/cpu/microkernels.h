// The inner loops of gemm.h's methods.
#pragma once

#include "blocks/gemm/cpu/gemm.h"

namespace ms_ops::gemm::MS_OPS_ISA {

/// A transposed A is packed 144 rows at a time: whole tiles, and whole cache lines.
inline constexpr int kPackedRows = 144;

template <class T>
void multiply_by_dots(const Gemm<T>& gemm);

/// Sums the terms from `first_k` to `end_k` in T. The addend goes with the first of all terms.
/// `scratch` has room for kc columns of kPackedRows rows and of B's panels.
template <class T>
void multiply_in_panels(const Gemm<T>& gemm, int64_t first_k, int64_t end_k, T* scratch);

}  // namespace ms_ops::gemm::MS_OPS_ISA
