// Sums of vectors that do not drift with their length, at the speed of the compute type.
#pragma once

#include "common/math/math.h"
#include "common/math/simd.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

/// How many terms a float32 accumulator takes before it is emptied into a Total. Rounding errors
/// that all point one way, as with a constant input, stay under 1e-6 of the sum.
inline constexpr int kTermsPerAccumulator = 32;

/// The sum of every lane of every vector added. Each addition waits for the one before, so a fast
/// loop adds a few vectors together first.
template <class T>
class LongSum {
 public:
  MS_OPS_INLINE void add(Vec<T> value) {
    recent_ += value;
    if (__builtin_expect(--room_ > 0, true)) return;
    emptied_ += sum_lanes(std::exchange(recent_, Vec<T>{}));
    room_ = kTermsPerAccumulator;
  }

  MS_OPS_INLINE Total<T> total() const { return emptied_ + sum_lanes(recent_); }

 private:
  Vec<T> recent_{};
  Total<T> emptied_ = 0;
  int room_ = kTermsPerAccumulator;
};

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
