// The second stage of a reduction that threads have shared: a sum in float64, in a fixed order.
#pragma once

#include "blocks/rows/cpu/wide_sum.h"
#include "common/cpu/float_mode.h"
#include "common/cpu/parallel.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

/// Sums `partials`, of shape (outer, parts, inner), over its middle axis into `result`.
template <class T>
void sum_partials(const Compute<T>* partials, int64_t outer, int64_t parts, int64_t inner,
                  T* result, bool flushes_subnormals = false) {
  const int64_t step = parts > 64 ? 64 : 4096, ranges = ceil_div(inner, step);
  parallel_for(outer * ranges, 4 * outer * parts * inner * sizeof(*partials), [&](int64_t task) {
    const FlushSubnormals flush(flushes_subnormals);
    const int64_t row = task / ranges, first = task % ranges * step;
    for_each_vector<T>(first, min(first + step, inner), [&](int64_t i, auto count) MS_OPS_LAMBDA {
      WideSum<Compute<T>> sum;
      for (int64_t part = 0; part < parts; ++part) {
        sum.add(load(partials + (row * parts + part) * inner + i, count));
      }
      store(result + row * inner + i, sum.rounded(), count);
    });
  });
}

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
