// Transposes a square block of vectors in registers.
#pragma once

#include "common/cpu/simd.h"

namespace ms_ops {

/// Shuffles are cheapest when they stay within 16 bytes, or move 16 bytes at a time.
template <class V>
static constexpr int kLanesPerCell = 16 / sizeof(Lane<V>);

/// Within each cell, the lanes of one half of `a` and of `b` in turn.
template <int kHalf, class V, int... kLane>
static MS_OPS_INLINE V zip_within_cells(V a, V b, std::integer_sequence<int, kLane...>) {
  constexpr int kCell = kLanesPerCell<V>, kCount = sizeof...(kLane);
  return __builtin_shuffle(a, b,
                           MaskOf<V>{kLane % 2 * kCount + kLane / kCell * kCell +
                                     (kHalf * kCell + kLane % kCell) / 2 ...});
}

/// The even or the odd cells of `a`, then those of `b`.
template <int kParity, class V, int... kLane>
static MS_OPS_INLINE V unzip_cells(V a, V b, std::integer_sequence<int, kLane...>) {
  constexpr int kCell = kLanesPerCell<V>;
  return __builtin_shuffle(a, b,
                           MaskOf<V>{(kLane / kCell * 2 + kParity) * kCell + kLane % kCell...});
}

/// Lane j of `rows[i]` becomes lane i of `rows[j]`.
template <class V, int kCount>
static MS_OPS_INLINE void transpose(V (&rows)[kCount]) {
  static_assert(sizeof(V) == kCount * sizeof(Lane<V>));
  constexpr int kCell = kLanesPerCell<V>, kCells = kCount / kCell;
  constexpr auto kAll = std::make_integer_sequence<int, kCount>{};
  V next[kCount];
  MS_OPS_UNROLL
  for (int round = 1; round < kCell; round *= 2) {
    MS_OPS_UNROLL
    for (int i = 0; i < kCount; i += 2) {
      const int from = i / kCell * kCell + i % kCell / 2;
      next[i] = zip_within_cells<0>(rows[from], rows[from + kCell / 2], kAll);
      next[i + 1] = zip_within_cells<1>(rows[from], rows[from + kCell / 2], kAll);
    }
    MS_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) rows[i] = next[i];
  }
  MS_OPS_UNROLL
  for (int round = 1; round < kCells; round *= 2) {
    MS_OPS_UNROLL
    for (int i = 0; i < kCount / 2; ++i) {
      const int from = i / kCell * 2 * kCell + i % kCell;
      next[i] = unzip_cells<0>(rows[from], rows[from + kCell], kAll);
      next[i + kCount / 2] = unzip_cells<1>(rows[from], rows[from + kCell], kAll);
    }
    MS_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) rows[i] = next[i];
  }
}

}  // namespace ms_ops
