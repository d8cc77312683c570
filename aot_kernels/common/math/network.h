// Batcher's odd-even merge sort. Its comparisons do not depend on the data, so it runs without a
// branch in a CUDA thread's registers, or in every lane of CPU vectors at once.
#pragma once

#include "common/core/portable.h"

namespace ms_ops {

struct SortingNetwork {
  static constexpr int kMaxInputs = 32;

  struct Comparator {
    uint8_t low, high;
  };
  Comparator comparators[191] = {};
  int size = 0;

  /// Sorts `inputs` values that arrive in sorted runs of `run`, a power of two.
  constexpr explicit SortingNetwork(int inputs, int run = 1) {
    for (; run < inputs; run *= 2) {
      for (int gap = run; gap > 0; gap /= 2) {
        for (int low = gap % run; low + gap < inputs; ++low) {
          const bool starts_pair = (low - gap % run) / gap % 2 == 0;
          if (!starts_pair || low / (2 * run) != (low + gap) / (2 * run)) continue;
          comparators[size++] = {static_cast<uint8_t>(low), static_cast<uint8_t>(low + gap)};
        }
      }
    }
  }
};

template <int kInputs, int kRun>
inline constexpr SortingNetwork kSortingNetwork(kInputs, kRun);

template <int kLow, int kHigh, class V>
MS_OPS_INLINE void order_pair(V* values) {
  const V low = values[kLow], high = values[kHigh];
  values[kLow] = min(low, high);
  values[kHigh] = max(low, high);
}

template <int kInputs, int kRun, class V, int... kStep>
MS_OPS_INLINE void apply_network([[maybe_unused]] V* values, std::integer_sequence<int, kStep...>) {
  (order_pair<kSortingNetwork<kInputs, kRun>.comparators[kStep].low,
              kSortingNetwork<kInputs, kRun>.comparators[kStep].high>(values),
   ...);
}

/// Sorts an array that can stay in registers.
template <int kRun = 1, class V, int kInputs>
MS_OPS_INLINE void sort_by_network(V (&values)[kInputs]) {
  static_assert(kInputs <= SortingNetwork::kMaxInputs);
  apply_network<kInputs, kRun>(
      values, std::make_integer_sequence<int, kSortingNetwork<kInputs, kRun>.size>{});
}

}  // namespace ms_ops
