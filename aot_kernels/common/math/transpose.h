// Shuffles with compile-time patterns, and in-register transposes built on them.
#pragma once

#include <utility>

#include "common/math/simd.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

template <class Source, class V, int... kLane>
MS_OPS_INLINE V pick_lanes(V a, V b, std::integer_sequence<int, kLane...>) {
  return __builtin_shuffle(a, b, MaskOf<V>{Source::of(kLane)...});
}

/// Shuffles a and b: lane i of the result is lane `Source::of(i)` of their concatenation.
template <class Source, class V>
MS_OPS_INLINE V pick_lanes(V a, V b) {
  return pick_lanes<Source>(a, b, std::make_integer_sequence<int, sizeof(V) / sizeof(Lane<V>)>{});
}

/// The pattern of an unpack (zip) of two vectors of kCount lanes. Within each group of kSpan lanes,
/// it alternates kRun lanes of a with kRun lanes of b, taken from the group's low or high half.
template <int kCount, int kSpan, int kRun, bool kHigh>
struct Zipped {
  static constexpr int of(int lane) {
    const int within = lane % kSpan, run = within / kRun;
    return run % 2 * kCount + lane - within + kHigh * kSpan / 2 + run / 2 * kRun + within % kRun;
  }
};

/// Every other lane, from kFirst on.
template <int kFirst>
struct EveryOther {
  static constexpr int of(int lane) { return kFirst + 2 * lane; }
};

/// One round of a transpose: zips each pair of rows that are kDistance apart.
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

/// Transposes each square of kRows lanes by kRows rows. The first rounds shuffle within 16-byte
/// segments and the later ones move whole segments, so each shuffle is one instruction on every
/// instruction set.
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

/// Equals transpose_squares followed by a sum of the rows, but takes at most half the shuffles.
/// Overwrites `rows`.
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
