// Slices of a tensor along one axis, which softmax and the norms reduce and then rewrite.
//
// Their math is written once, for any walker of a slice. cpu/walkers.h and cuda/walker.cuh have the
// walkers. `at` is the walker's own note of some elements, and V is a vector or scalar of those. A
// Value has one number for each slice that the walker covers.
//
//     for_each(body(at))
//     Value sum(term(at)), largest(term(at))    and sums<n>(terms(at)) for several in one pass
//     V read(data, at), write(data, at, V)      `data` is a vmap item's whole tensor
//     V read_along(vector, at)                  from a vector that is as long as the slice
//     positions(at)                             the elements' numbers in their slice
//     V remember(at, V), recall(at, again(at))  keeps a costly value for a later pass, if it can
//     prefetch_next(data, at)
//     gather(get(slice)), scatter(Value, put(slice, number))
#pragma once

#include "common/math/math.h"

namespace ms_ops {

/// One vmap item as an array (outer, length, inner). Slices are numbered by outer and then inner.
struct Slices {
  int64_t outer, length, inner;

  MS_OPS_INLINE int64_t count() const { return outer * inner; }
  MS_OPS_INLINE int64_t start(int64_t slice) const {
    return inner == 1 ? slice * length : slice + slice / inner * inner * (length - 1);
  }
};

template <class V, int kCount>
struct Several {
  V of[kCount];
};

template <class V, class... Rest>
MS_OPS_INLINE Several<V, 1 + sizeof...(Rest)> several(V first, Rest... rest) {
  return {{first, rest...}};
}

}  // namespace ms_ops
