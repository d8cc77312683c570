// Selection networks for the common small windows, with all keys in registers. They take a few
// pixels, one below another. Each padded row is sorted once for all of them, and each pair of
// pixels merges the rows that both have. Key is a scalar in a CUDA thread and a vector of columns
// on the CPU.
#pragma once

#include "common/math/network.h"
#include "median_filter/filter.h"

namespace ms_ops::median_filter {

template <class Key, int kCount>
struct Sorted {
  Key keys[kCount > 0 ? kCount : 1];

  template <int kFirst>
  MS_OPS_INLINE auto every_other() const {
    Sorted<Key, (kCount - kFirst + 1) / 2> picked{};
    MS_OPS_UNROLL
    for (int i = kFirst; i < kCount; i += 2) picked.keys[i / 2] = keys[i];
    return picked;
  }
};

/// Batcher's odd-even merge. The compiler drops the comparisons whose results are not used.
template <class Key, int kA, int kB>
MS_OPS_INLINE Sorted<Key, kA + kB> merge(const Sorted<Key, kA>& a, const Sorted<Key, kB>& b) {
  if constexpr (kA == 0) {
    return b;
  } else if constexpr (kB == 0) {
    return a;
  } else if constexpr (kA + kB == 2) {
    return {{min(a.keys[0], b.keys[0]), max(a.keys[0], b.keys[0])}};
  } else {
    constexpr int kOdd = kA / 2 + kB / 2, kEven = kA + kB - kOdd, kPairs = min(kOdd, kEven - 1);
    const auto even = merge(a.template every_other<0>(), b.template every_other<0>());
    const auto odd = merge(a.template every_other<1>(), b.template every_other<1>());
    Sorted<Key, kA + kB> merged;
    merged.keys[0] = even.keys[0];
    merged.keys[kA + kB - 1] = kOdd == kEven ? odd.keys[kOdd - 1] : even.keys[kEven - 1];
    MS_OPS_UNROLL
    for (int i = 0; i < kPairs; ++i) {
      merged.keys[2 * i + 1] = min(odd.keys[i], even.keys[i + 1]);
      merged.keys[2 * i + 2] = max(odd.keys[i], even.keys[i + 1]);
    }
    return merged;
  }
}

template <int kRows, class Key, int kRun>
MS_OPS_INLINE Sorted<Key, kRows * kRun> merge_rows(const Sorted<Key, kRun>* rows) {
  if constexpr (kRows == 0) {
    return {};
  } else if constexpr (kRows == 1) {
    return *rows;
  } else {
    constexpr int kFirst = kRows > 2 ? kRows / 4 * 2 : 1;
    return merge(merge_rows<kFirst>(rows), merge_rows<kRows - kFirst>(rows + kFirst));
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
