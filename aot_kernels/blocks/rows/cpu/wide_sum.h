// A float64 sum for each lane of a vector.
#pragma once

#include "common/math/simd.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

/// Accumulates each lane of a Vec<C> in float64. The sums are split over native vectors, because
/// GCC would keep a single vector of twice the width in memory.
template <class C>
class WideSum {
  using Part = VecN<C, kLanes<double>>;
  static constexpr int kParts = kLanes<C> / kLanes<double>;
  struct Parts {
    Part of[kParts];
  };

 public:
  MS_OPS_INLINE void add(Vec<C> terms) {
    const auto parts = bit_cast<Parts>(terms);
    MS_OPS_UNROLL
    for (int i = 0; i < kParts; ++i) sums_[i] += __builtin_convertvector(parts.of[i], Vec<double>);
  }

  MS_OPS_INLINE void operator+=(const WideSum& other) {
    MS_OPS_UNROLL
    for (int i = 0; i < kParts; ++i) sums_[i] += other.sums_[i];
  }

  /// The sum of lanes `first`, `first + step`, ... before `end`.
  double total(int first = 0, int step = 1, int end = kLanes<C>) const {
    double sum = 0;
    for (int lane = first; lane < end; lane += step)
      sum += sums_[lane / kLanes<double>][lane % kLanes<double>];
    return sum;
  }

  MS_OPS_INLINE Vec<C> rounded() const {
    Parts parts;
    MS_OPS_UNROLL
    for (int i = 0; i < kParts; ++i) parts.of[i] = __builtin_convertvector(sums_[i], Part);
    return bit_cast<Vec<C>>(parts);
  }

 private:
  Vec<double> sums_[kParts] = {};
};

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
