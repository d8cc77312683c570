// The arithmetic of median's derivatives, for one median.
#pragma once

#include <cmath>

#include "selection/selection.h"

namespace ms_ops::selection {

/// The positions that one median came from; they are equal unless it is a midpoint.
struct SavedIndices {
  int64_t lower, upper;

  MS_OPS_INLINE bool lie_within(int64_t length) const {
    return max<uint64_t>(lower, upper) < static_cast<uint64_t>(length);
  }
  /// What each of them gets of `dy`.
  template <class G>
  MS_OPS_INLINE G share(G dy) const {
    return lower == upper ? dy : narrow<G>(widen(dy) / 2);
  }
  /// Writes `dy` into a `slice` of zeros.
  template <class G>
  MS_OPS_INLINE void scatter(G dy, G* slice, const AxisRuns& positions) const {
    if (lie_within(positions.size)) {
      slice[positions.offset(lower)] = slice[positions.offset(upper)] = share(dy);
      return;
    }
    for (int64_t at = 0; at < positions.size; ++at) slice[positions.offset(at)] = narrow<G>(NAN);
  }
  /// The mean of `slice` at these positions.
  template <class G>
  MS_OPS_INLINE G gather(const G* slice, const AxisRuns& positions) const {
    if (!lie_within(positions.size)) return narrow<G>(NAN);
    return midpoint(slice[positions.offset(lower)], slice[positions.offset(upper)]);
  }
};

/// The elements that equal one marked value: how many, and the sum of the gradient over them.
struct Matches {
  int64_t count;
  double sum;

  MS_OPS_INLINE void operator+=(const Matches& other) {
    count += other.count;
    sum += other.sum;
  }
  MS_OPS_INLINE double mean() const { return count == 0 ? 0 : sum / count; }
};

/// What each of `count` equal elements gets of `dy`; half as much if a midpoint's other value is
/// another and gets the rest.
template <class G>
MS_OPS_INLINE G even_share(G dy, int64_t count, bool halved) {
  return narrow<G>(widen(dy) / static_cast<Compute<G>>(halved ? 2 * count : count));
}

template <class G>
MS_OPS_INLINE G mean_of_matches(const Matches& lower, const Matches& upper) {
  return narrow<G>(static_cast<Compute<G>>(midpoint(lower.mean(), upper.mean())));
}

/// Calls `body(Tag<G>{})` with the type of the gradients by an x of type `type`.
template <class Body>
void dispatch_gradient(DType type, Body body) {
  dispatch(FloatTypes{}, is_float(type) ? type : DType::kFloat32, body);
}

}  // namespace ms_ops::selection
