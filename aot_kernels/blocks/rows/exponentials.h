// The exponentials of a slice, shifted by its largest element so that none overflows.
#pragma once

#include "blocks/rows/slices.h"

namespace ms_ops {

template <class Walker, class T>
class Exponentials {
  using Value = typename Walker::Value;

 public:
  /// With `hidden_is_zero`, a slice of nothing but -inf has zeros, and otherwise NaN.
  MS_OPS_INLINE Exponentials(const Walker& slice, const T* x, bool hidden_is_zero = false)
      : Exponentials(slice, x, slice.largest([&](auto at) { return slice.read(x, at); }),
                     hidden_is_zero) {}

  /// For a slice whose `largest` element is known.
  MS_OPS_INLINE Exponentials(const Walker& slice, const T* x, Value largest, bool hidden_is_zero)
      : slice_(slice), x_(x), shift_(largest) {
    if (hidden_is_zero) shift_ = shift_ == -INFINITY ? Value{} : shift_;
  }

  /// How far the elements lie below the largest.
  template <class At>
  MS_OPS_INLINE auto gap(At at) const {
    return shift_ - slice_.read(x_, at);
  }
  /// For the only pass that needs them.
  template <class At>
  MS_OPS_INLINE auto compute_once(At at) const {
    slice_.prefetch_next(x_, at);
    return exp_minus(gap(at));
  }
  /// For the first of several.
  template <class At>
  MS_OPS_INLINE auto compute(At at) const {
    return slice_.remember(at, compute_once(at));
  }
  /// For a later pass.
  template <class At>
  MS_OPS_INLINE auto recall(At at) const {
    return slice_.recall(at, [&](At again) { return exp_minus(gap(again)); });
  }

 private:
  const Walker& slice_;
  const T* x_;
  Value shift_;
};

/// The exponentials' sum is 1 or more, unless all are 0.
template <class Value>
MS_OPS_INLINE Value inverse_of_powers(Value sum) {
  return sum == 0 ? sum : 1 / sum;
}

}  // namespace ms_ops
