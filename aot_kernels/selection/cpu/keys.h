// Vectorised passes over an array of keys in the cache, and selection built on them.
//
// Arrays are padded with kHighest, so that no loop needs a tail.
#pragma once

#include "common/math/order.h"
#include "common/math/simd_lanes.h"

namespace ms_ops::selection::MS_OPS_ISA {

/// The number of padding keys after an array. No loop takes more keys than this per iteration.
template <class Key>
inline constexpr int kPadding = max(32, 4 * kLanes<Key>);

/// The distance between padded arrays of `size` keys. It is an odd number of cache lines, so that
/// the rows of a transposed square fall in different cache sets.
template <class Key>
constexpr int64_t odd_pitch(int64_t size) {
  constexpr int64_t kLine = 64 / sizeof(Key);
  return (ceil_div(size + kPadding<Key>, kLine) | 1) * kLine;
}

template <class Key>
MS_OPS_INLINE void pad(Key* keys, int64_t size) {
  MS_OPS_UNROLL
  for (int i = 0; i < kPadding<Key>; i += kLanes<Key>) {
    store(keys + size + i, splat<Vec<Key>>(kHighest<Key>));
  }
}

template <class Key>
MS_OPS_INLINE int64_t count_below(const Key* keys, int64_t size, Key bound) {
  constexpr int kVectors = 4;
  Vec<Key> counts[kVectors] = {};
  for (int64_t i = 0; i < size; i += kVectors * kLanes<Key>) {
    MS_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      counts[v] = count_where(counts[v], load(keys + i + v * kLanes<Key>) < bound);
    }
  }
  MS_OPS_UNROLL
  for (int v = 1; v < kVectors; ++v) counts[0] += counts[v];
  return sum_lanes(counts[0]);
}

/// The closed interval of keys [low, high], where high < kHighest.
template <class Key>
class KeyInterval {
  using Bits = Vec<std::make_unsigned_t<Key>>;

 public:
  MS_OPS_INLINE KeyInterval(Key low, Key high)
      : shift_(splat<Bits>(kLowest<Key>) - splat<Bits>(low)),
        limit_(bit_cast<Vec<Key>>(splat<Bits>(high + 1) + shift_)) {}

  /// Appends the keys that lie in the interval at `to`, and returns the new end. May write a whole
  /// vector.
  MS_OPS_INLINE Key* append_inside(Vec<Key> keys, Key* to) const {
    // The shift wraps keys below the interval round to above it, so one comparison tests both
    // bounds.
    const Vec<Key> shifted = bit_cast<Vec<Key>>(bit_cast<Bits>(keys) + shift_);
    return append_where_less(keys, shifted, limit_, to);
  }

 private:
  Bits shift_;
  Vec<Key> limit_;
};

/// Copies the keys in [low, high] to `to`, which may be `keys`, and returns their number. Requires
/// high < kHighest.
template <class Key>
MS_OPS_INLINE int64_t keep_between(const Key* keys, int64_t size, Key low, Key high, Key* to) {
  const KeyInterval<Key> interval(low, high);
  Key* end = to;
  for (int64_t i = 0; i < size; i += 2 * kLanes<Key>) {
    const Vec<Key> first = load(keys + i), second = load(keys + i + kLanes<Key>);
    end = interval.append_inside(second, interval.append_inside(first, end));
  }
  return end - to;
}

/// Identifies an element by its key and by `tie_index`, the number of equal keys before it.
template <class Key>
struct RankedKey {
  Key key;
  int64_t tie_index;
};

/// Finds the element of rank `rank` in a stable sort, in linear time. `scratch` must have room for
/// `size` keys and their padding.
template <class Key>
RankedKey<Key> select(const Key* keys, int64_t size, int64_t rank, Key* scratch);

/// The element that follows `element` in a stable sort. `element` must not be the last.
template <class Key>
RankedKey<Key> successor(const Key* keys, int64_t size, RankedKey<Key> element);

/// Returns the position of `element`. If it is not among these keys, subtracts the number of equal
/// keys from its `tie_index`, so that the search can go on in the next array, and returns -1. The
/// padding must be readable, but may hold anything.
template <class Key>
int64_t find(const Key* keys, int64_t size, RankedKey<Key>& element);

/// The position of sample `index`, when one is taken from every `stride` keys. A hash picks the
/// place within the stride, so that samples do not alias with periodic data and timing is still
/// repeatable.
MS_OPS_INLINE int64_t sample_position(int64_t index, int64_t stride) {
  const uint64_t hash = static_cast<uint32_t>((index + 1) * (index + 1)) * 0x9e3779b9u;
  return index * stride + static_cast<int64_t>(hash * stride >> 32);
}

/// The mean of two keys, rounded down, without overflow.
template <class Key>
MS_OPS_INLINE Key halfway(Key low, Key high) {
  return (low & high) + ((low ^ high) >> 1);
}

}  // namespace ms_ops::selection::MS_OPS_ISA
