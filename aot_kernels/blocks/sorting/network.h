// Batcher's odd-even merge, and the sort that is built on it. Their comparisons do not depend on
// the data, so they run without a branch in a CUDA thread's registers, or in every lane of CPU
// vectors.
#pragma once

#include "common/core/fixed_list.h"
#include "common/core/portable.h"

namespace ms_ops {

/// Merges two lists, of any lengths, that name sorted values. `compare(x, y, merged)` must append
/// the names of the smaller and the larger of the two.
///
/// At compile time nvcc 11.8 loses a function's variables once it has called itself, so each of the
/// first levels is a function of its own.
template <int kLevel = 0, class List, class Compare>
constexpr List odd_even_merge(const List& a, const List& b, const Compare& compare) {
  const int a_size = a.size(), b_size = b.size();
  if (a_size == 0 || b_size == 0) return a_size == 0 ? b : a;
  List merged;
  if (a_size + b_size == 2) return compare(a[0], b[0], merged), merged;
  List of_a[2], of_b[2];
  for (int i = 0; i < a_size; ++i) of_a[i % 2].push_back(a[i]);
  for (int i = 0; i < b_size; ++i) of_b[i % 2].push_back(b[i]);
  constexpr int kNext = kLevel < 7 ? kLevel + 1 : kLevel;
  const List even = odd_even_merge<kNext>(of_a[0], of_b[0], compare);
  const List odd = odd_even_merge<kNext>(of_a[1], of_b[1], compare);
  const int even_size = even.size(), odd_size = odd.size();
  merged.push_back(even[0]);
  for (int i = 0; i < odd_size || i + 1 < even_size; ++i) {
    if (i < odd_size && i + 1 < even_size) {
      compare(odd[i], even[i + 1], merged);
    } else {
      merged.push_back(i < odd_size ? odd[i] : even[i + 1]);
    }
  }
  return merged;
}

/// Comparators that each leave the smaller value in slot `low` of an array, and the larger in
/// `high`.
struct SortingNetwork {
  static constexpr int kMaxInputs = 64;
  using Slots = FixedList<uint8_t, kMaxInputs>;

  struct Comparator {
    uint8_t low, high;
  };
  FixedList<Comparator, 256> comparators;
  /// The slots in the order of their values at the end.
  Slots order;

  /// Merges the first `first` values with the `second` after them.
  static constexpr SortingNetwork merging(int first, int second) {
    SortingNetwork network;
    network.order = network.merge(0, first, first + second);
    return network;
  }

  /// Sorts values that arrive in sorted runs of `run`, a power of two. They end in the slots'
  /// order.
  static constexpr SortingNetwork sorting(int inputs, int run = 1) {
    SortingNetwork network;
    for (; run < inputs; run *= 2) {
      for (int begin = 0; begin + run < inputs; begin += 2 * run) {
        network.merge(begin, begin + run, min(begin + 2 * run, inputs));
      }
    }
    return network;
  }

 private:
  constexpr Slots merge(int begin, int middle, int end) {
    Slots a, b;
    for (int slot = begin; slot < end; ++slot) (slot < middle ? a : b).push_back(slot);
    return odd_even_merge(a, b, [this](uint8_t low, uint8_t high, Slots& merged) {
      comparators.push_back({low, high});
      merged.push_back(low);
      merged.push_back(high);
    });
  }
};

template <int kInputs, int kRun>
struct SortOf {
  static constexpr SortingNetwork kNetwork = SortingNetwork::sorting(kInputs, kRun);
};

template <int kFirst, int kSecond>
struct MergeOf {
  static constexpr SortingNetwork kNetwork = SortingNetwork::merging(kFirst, kSecond);
};

template <int kLow, int kHigh, class V>
MS_OPS_INLINE void order_pair(V* values) {
  const V low = values[kLow], high = values[kHigh];
  values[kLow] = min(low, high);
  values[kHigh] = max(low, high);
}

template <class Of, class V, int... kStep>
MS_OPS_INLINE void apply_network([[maybe_unused]] V* values, std::integer_sequence<int, kStep...>) {
  (order_pair<Of::kNetwork.comparators[kStep].low, Of::kNetwork.comparators[kStep].high>(values),
   ...);
}

/// Sorts an array that can stay in registers.
template <int kRun = 1, class V, int kInputs>
MS_OPS_INLINE void sort_by_network(V (&values)[kInputs]) {
  using Of = SortOf<kInputs, kRun>;
  apply_network<Of>(values, std::make_integer_sequence<int, Of::kNetwork.comparators.size()>{});
}

template <class Of, class V, int... kRank>
MS_OPS_INLINE void copy_in_order(const V* values, V* to, std::integer_sequence<int, kRank...>) {
  ((to[kRank] = values[std::integral_constant<int, Of::kNetwork.order[kRank]>::value]), ...);
}

/// Merges two sorted arrays. The compiler drops the comparisons whose results are not used.
template <class V, int kFirst, int kSecond>
MS_OPS_INLINE void merge_by_network(const V (&a)[kFirst], const V (&b)[kSecond],
                                    V (&merged)[kFirst + kSecond]) {
  using Of = MergeOf<kFirst, kSecond>;
  V values[kFirst + kSecond];
  MS_OPS_UNROLL
  for (int i = 0; i < kFirst; ++i) values[i] = a[i];
  MS_OPS_UNROLL
  for (int i = 0; i < kSecond; ++i) values[kFirst + i] = b[i];
  apply_network<Of>(values, std::make_integer_sequence<int, Of::kNetwork.comparators.size()>{});
  copy_in_order<Of>(values, merged, std::make_integer_sequence<int, kFirst + kSecond>{});
}

}  // namespace ms_ops
