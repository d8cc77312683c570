// Blocked summation of vectors: as fast as a sum in the compute type, but with a rounding error
// that does not grow with the number of terms.
#pragma once

#include "common/math/math.h"
#include "common/math/simd.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

/// How many terms a float32 accumulator takes before it is flushed into a Total. Even rounding
/// errors that all have the same sign, as with a constant input, then stay under 1e-6 of the sum.
inline constexpr int kTermsPerAccumulator = 32;

/// Sums all lanes of all the vectors passed to `add`. Each `add` depends on the previous one, so a
/// fast loop should add a few vectors together first.
template <class T>
class LongSum {
 public:
  MS_OPS_INLINE void add(Vec<T> value) {
    partial_ += value;
    if (__builtin_expect(--terms_left_ > 0, true)) return;
    flushed_ += sum_lanes(std::exchange(partial_, Vec<T>{}));
    terms_left_ = kTermsPerAccumulator;
  }

  MS_OPS_INLINE Total<T> total() const { return flushed_ + sum_lanes(partial_); }

 private:
  Vec<T> partial_{};
  Total<T> flushed_ = 0;
  int terms_left_ = kTermsPerAccumulator;
};

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
