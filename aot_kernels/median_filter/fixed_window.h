// Selection networks for the common small windows, with all keys in registers. They take a few
// pixels, one below another. Each padded row is sorted once for all of them, and each pair of
// pixels merges the rows that both have. Key is a scalar in a CUDA thread and a vector of columns
// on the CPU.
#pragma once

#include "blocks/sorting/network.h"
#include "median_filter/filter.h"

namespace ms_ops::median_filter {

template <class Key, int kCount>
struct Sorted {
  Key keys[kCount > 0 ? kCount : 1];
};

template <int kRows, class Key, int kRun>
MS_OPS_INLINE Sorted<Key, kRows * kRun> merge_rows(const Sorted<Key, kRun>* rows) {
  if constexpr (kRows == 0) {
    return {};
  } else if constexpr (kRows == 1) {
    return *rows;
  } else {
    constexpr int kFirst = kRows > 2 ? kRows / 4 * 2 : 1;
    const auto first = merge_rows<kFirst>(rows);
    const auto second = merge_rows<kRows - kFirst>(rows + kFirst);
    Sorted<Key, kRows * kRun> merged;
    merge_by_network(first.keys, second.keys, merged.keys);
    return merged;
  }
}

/// The median of a core and one more row. Of any `rank + 1` keys the largest is at least the wanted
/// one, and it is the wanted one if they are the right prefixes of the two lists.
template <class Key, int kCore, int kRun>
MS_OPS_INLINE Key median_of(const Sorted<Key, kCore>& core, const Sorted<Key, kRun>& row) {
  constexpr int kRank = (kCore + kRun) / 2;
  if constexpr (kCore == 0) {
    return row.keys[kRank];
  } else {
    Key median = core.keys[kRank];
    MS_OPS_UNROLL
    for (int i = 0; i < kRun; ++i) median = min(median, max(row.keys[i], core.keys[kRank - 1 - i]));
    return median;
  }
}

template <int kZ, int kY, int kX>
struct FixedWindow {
  static constexpr int kArea = kZ * kY * kX, kPixels = kY == 1 ? 1 : kArea <= 25 ? 4 : 2;
  /// A row is one padded row of each of the window's slices.
  static constexpr int kRows = kPixels + kY - 1, kRun = kZ * kX;

  static bool is(const Extent& window) {
    return window[kDepth] == kZ && window[kHeight] == kY && window[kWidth] == kX;
  }

  /// Reads with `key_at(z, row, x)`. Calls `take(pixel, median, largest)` with each window's median
  /// and largest key.
  template <class Key, class KeyAt, class Take>
  static MS_OPS_INLINE void filter(KeyAt key_at, Take take) {
    constexpr int kTogether = kPixels > 1 ? 2 : 1;
    Sorted<Key, kRun> rows[kRows];
    MS_OPS_UNROLL
    for (int row = 0; row < kRows; ++row) {
      MS_OPS_UNROLL
      for (int i = 0; i < kRun; ++i) rows[row].keys[i] = key_at(i / kX, row, i % kX);
      sort_by_network(rows[row].keys);
    }
    MS_OPS_UNROLL
    for (int pair = 0; pair < kPixels; pair += 2) {
      const auto core = merge_rows<kY - 1>(rows + pair + 1);
      MS_OPS_UNROLL
      for (int i = 0; i < kTogether; ++i) {
        const Sorted<Key, kRun>& own = rows[pair + i * kY];
        Key largest = rows[pair + kY / 2].keys[kRun - 1];
        MS_OPS_UNROLL
        for (int row = 1; row < kY; ++row) largest = max(largest, rows[pair + row].keys[kRun - 1]);
        take(pair + i, median_of(core, own), max(largest, own.keys[kRun - 1]));
      }
    }
  }
};

}  // namespace ms_ops::median_filter
