// The last step of both gradients.
#pragma once

#include "blocks/rows/cpu/sum_partials.h"
#include "grid_sample/grid_sample.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// sum_partials, into a result of any type that is computed in C.
template <class C>
void finish_result(const C* partials, int64_t outer, int64_t parts, int64_t inner,
                   const Output& result) {
  dispatch_stored<C>(result.type, [&](auto tag) {
    sum_partials(partials, outer, parts, inner, result.as<TypeOf<decltype(tag)>>().data);
  });
}

/// For gradients with nothing to sum.
inline void fill_with_zeros(const Output& result, int64_t vmap_items) {
  const int64_t bytes = vmap_items * result.item_size * element_bytes(result.type);
  if (bytes > 0) memset(result.data, 0, bytes);
}

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
