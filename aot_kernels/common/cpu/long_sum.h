// Sums of vectors that do not drift with their length, at the speed of the compute type.
#pragma once

#include "common/cpu/simd.h"
#include "common/math.h"

namespace ms_ops {
namespace {

/// How many terms a float32 accumulator takes before it is emptied into a Total. Rounding errors
/// that all point one way, as with a constant input, stay under 1e-6 of the sum.
constexpr int kTermsPerAccumulator = 32;

/// The sum of every lane of every vector added.
template <class T>
class LongSum {
 public:
  MS_OPS_INLINE void add(Vec<T> value) {
    // The accumulators take turns, so that an addition does not wait for the one before.
    const Vec<T> sum = first_ + value;
    first_ = std::exchange(second_, std::exchange(third_, sum));
    if (__builtin_expect(--room_ == 0, false)) *this = LongSum(total());
  }

  MS_OPS_INLINE Total<T> total() const { return emptied_ + sum_lanes(first_ + second_ + third_); }

  explicit LongSum(Total<T> start = 0) : emptied_(start) {}

 private:
  Vec<T> first_{}, second_{}, third_{};
  Total<T> emptied_;
  int room_ = 3 * kTermsPerAccumulator;
};

}  // namespace
}  // namespace ms_ops
