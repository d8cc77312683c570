// The last step of both gradients: summing partial results in float64, in a fixed order.
#pragma once

#include "common/cpu/parallel.h"
#include "common/cpu/wide_sum.h"
#include "grid_sample/grid_sample.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// Sums `partials`, of shape (outer, parts, inner), over its middle axis into `result`.
template <class C>
void sum_partials(const C* partials, int64_t outer, int64_t parts, int64_t inner,
                  const Output& result) {
  const int64_t step = parts > 64 ? 64 : 4096, ranges = ceil_div(inner, step);
  dispatch_stored<C>(result.type, [&](auto tag) {
    auto* to = result.as<TypeOf<decltype(tag)>>().data;
    parallel_for(outer * ranges, 2 * outer * parts * inner * sizeof(C), [&](int64_t task) {
      const int64_t row = task / ranges, first = task % ranges * step;
      for_each_vector<C>(first, min(first + step, inner), [&](int64_t i, auto count) {
        WideSum<C> sum;
        for (int64_t part = 0; part < parts; ++part) {
          sum.add(load(partials + (row * parts + part) * inner + i, count));
        }
        store(to + row * inner + i, sum.rounded(), count);
      });
    });
  });
}

/// For gradients with nothing to sum.
inline void fill_with_zeros(const Output& result, int64_t vmap_items) {
  dispatch(FloatTypes{}, result.type, [&](auto tag) {
    const int64_t bytes = vmap_items * result.item_size * sizeof(TypeOf<decltype(tag)>);
    if (bytes > 0) memset(result.data, 0, bytes);
  });
}

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
