// A sum in the compute type that does not drift, for a CUDA thread's scalars and the CPU's vectors.
#pragma once

#include "common/core/portable.h"

namespace ms_ops {

template <class V>
struct CompensatedSum {
  /// `lost` is what the additions to `rounded` have rounded away.
  V rounded{}, lost{};

  /// Knuth's two-sum. An infinite sum has no rounding error.
  MS_OPS_INLINE void add(V term) {
    const V sum = rounded + term, taken = sum - rounded;
    const V error = (rounded - (sum - taken)) + (term - taken);
    lost += error == error ? error : V{};
    rounded = sum;
  }

  MS_OPS_INLINE V total() const { return rounded + lost; }
};

}  // namespace ms_ops
