// The softmax of a row that arrives in pieces (Milakov and Gimelshein, 2018).
#pragma once

#include "common/math/math.h"

namespace ms_ops {

template <class C>
struct OnlineSoftmax {
  C largest = -INFINITY;
  /// Of exp(element - shift()), over the pieces so far.
  double sum = 0;

  /// A row with nothing but -inf so far has exponentials of 0.
  MS_OPS_INLINE C shift() const { return largest == -INFINITY ? 0 : largest; }

  /// Call it with a piece's largest element, before adding to `sum`. It returns the factor by which
  /// all that was summed from earlier exponentials must shrink.
  MS_OPS_INLINE double admit(C largest_of_piece) {
    const C before = largest;
    largest = max(largest, largest_of_piece);
    if (before == largest || before == -INFINITY) return 1;
    const double factor = std::exp(double{before} - largest);
    sum *= factor;
    return factor;
  }

  MS_OPS_INLINE double inverse_sum() const { return sum == 0 ? 0 : 1 / sum; }
};

}  // namespace ms_ops
