// Shuffles that are known at compile time, and transposes in registers built on them.
#pragma once

#include <utility>

#include "common/math/simd.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

template <class Source, class V, int... kLane>
MS_OPS_INLINE V pick_lanes(V a, V b, std::integer_sequence<int, kLane...>) {
  return __builtin_shuffle(a, b, MaskOf<V>{Source::of(kLane)...});
}

/// Lane i is lane `Source::of(i)` of a followed by b.
template <class Source, class V>
MS_OPS_INLINE V pick_lanes(V a, V b) {
  return pick_lanes<Source>(a, b, std::make_integer_sequence<int, sizeof(V) / sizeof(Lane<V>)>{});
}

/// Runs of kRun lanes from a and b in turn, out of the low or high half of each kSpan lanes.
template <int kCount, int kSpan, int kRun, bool kHigh>
struct Zipped {
  static constexpr int of(int lane) {
    const int within = lane % kSpan, run = within / kRun;
    return run % 2 * kCount + lane - within + kHigh * kSpan / 2 + run / 2 * kRun + within % kRun;
  }
};

/// One round of a transposition, on the pairs of rows that lie kDistance apart.
template <int kDistance, int kSpan, int kRun, class V, int kRows>
MS_OPS_INLINE void zip_rows(V (&rows)[kRows]) {
  constexpr int kCount = sizeof(V) / sizeof(Lane<V>);
  MS_OPS_UNROLL
  for (int row = 0; row < kRows; ++row) {
    if (row & kDistance) continue;
    const V a = rows[row], b = rows[row + kDistance];
    rows[row] = pick_lanes<Zipped<kCount, kSpan, kRun, false>>(a, b);
    rows[row + kDistance] = pick_lanes<Zipped<kCount, kSpan, kRun, true>>(a, b);
  }
}

/// Transposes each square of kRows lanes by kRows rows. The first rounds stay within 16 bytes and
/// the others move 16 bytes whole, which makes each step one instruction on every instruction set.
template <class V, int kRows>
MS_OPS_INLINE void transpose_squares(V (&rows)[kRows]) {
  constexpr int kPer16Bytes = 16 / sizeof(Lane<V>);
  if constexpr (kRows >= 4 && kPer16Bytes == 4) zip_rows<2, kPer16Bytes, 1>(rows);
  if constexpr (kRows >= 2) zip_rows<1, kPer16Bytes, 1>(rows);
  if constexpr (kRows >= 2 * kPer16Bytes) zip_rows<kPer16Bytes, 2 * kPer16Bytes, kPer16Bytes>(rows);
  if constexpr (kRows >= 4 * kPer16Bytes)
    zip_rows<2 * kPer16Bytes, 4 * kPer16Bytes, 2 * kPer16Bytes>(rows);
}

/// One round of sum_transposed, which leaves its sums in every (2 * kDistance)-th row.
template <int kDistance, int kSpan, int kRun, class V, int kRows>
MS_OPS_INLINE void fold_rows(V (&rows)[kRows]) {
  zip_rows<kDistance, kSpan, kRun>(rows);
  MS_OPS_UNROLL
  for (int row = 0; row + kDistance < kRows; ++row) rows[row] += rows[row + kDistance];
}

/// The sum of the rows that transpose_squares would give, with half its shuffles or fewer.
template <class V, int kRows>
MS_OPS_INLINE V sum_transposed(V (&rows)[kRows]) {
  constexpr int kPer16Bytes = 16 / sizeof(Lane<V>);
  if constexpr (kPer16Bytes == 4) fold_rows<2, kPer16Bytes, 1>(rows);
  fold_rows<1, kPer16Bytes, 1>(rows);
  if constexpr (kRows >= 2 * kPer16Bytes)
    fold_rows<kPer16Bytes, 2 * kPer16Bytes, kPer16Bytes>(rows);
  if constexpr (kRows >= 4 * kPer16Bytes)
    fold_rows<2 * kPer16Bytes, 4 * kPer16Bytes, 2 * kPer16Bytes>(rows);
  return rows[0];
}

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
