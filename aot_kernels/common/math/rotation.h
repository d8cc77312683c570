// Rotary position embedding (Su et al., 2021), for scalars and vectors.
#pragma once

#include "common/core/portable.h"

namespace ms_ops {

/// Elements of the first half of a head, and those at the same places in its second half.
template <class V>
struct Halves {
  V first, second;
};

template <class V>
MS_OPS_INLINE Halves<V> rotated(Halves<V> x, Halves<V> cos, Halves<V> sin) {
  return {x.first * cos.first - x.second * sin.first, x.second * cos.second + x.first * sin.second};
}

}  // namespace ms_ops
