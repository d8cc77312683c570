// Passes over an array of keys in the cache, and selection built on them.
//
// Arrays are padded with kMost up to whole steps, so that no pass has a tail.
#pragma once

#include "common/math/simd.h"
#include "median/order.h"

namespace ms_ops::median::MS_OPS_ISA {

/// The keys in one step of a pass, and the room that an array needs after its last key.
template <class Key>
inline constexpr int kPadding = max(32, 4 * kLanes<Key>);

template <class Key>
MS_OPS_INLINE void pad(Key* keys, int64_t size) {
  MS_OPS_UNROLL
  for (int i = 0; i < kPadding<Key>; i += kLanes<Key>) {
    store(keys + size + i, splat<Vec<Key>>(kMost<Key>));
  }
}

/// Adds 1 in the lanes where `mask` is true.
template <class V>
MS_OPS_INLINE V count_where(V counts, MaskOf<V> mask) {
#ifdef __AVX512F__
  return mask ? counts + 1 : counts;
#else
  return counts - mask;
#endif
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

#if defined(__AVX2__) && !defined(__AVX512F__)
/// For each mask of 8 lanes, the numbers of the lanes that it sets, a byte each.
struct SetLanes {
  uint64_t of[256] = {};

  constexpr SetLanes() {
    for (int mask = 0; mask < 256; ++mask) {
      for (int lane = 7; lane >= 0; --lane) {
        if (mask >> lane & 1) of[mask] = of[mask] << 8 | lane;
      }
    }
  }
};
inline constexpr SetLanes kSetLanes;
#endif

/// The keys from `low` to `high` < kMost, both included.
template <class Key>
class KeyInterval {
  using Bits = Vec<std::make_unsigned_t<Key>>;

 public:
  MS_OPS_INLINE KeyInterval(Key low, Key high)
      : shift_(splat<Bits>(kLeast<Key>) - splat<Bits>(low)),
        limit_(bit_cast<Vec<Key>>(splat<Bits>(high + 1) + shift_)) {}

  /// Stores the lanes that lie inside at `to`, and returns their end. May write a whole vector.
  MS_OPS_INLINE Key* append_inside(Vec<Key> keys, Key* to) const {
    // The shift wraps the keys below the interval round to above it, so one comparison is enough.
    const Vec<Key> shifted = bit_cast<Vec<Key>>(bit_cast<Bits>(keys) + shift_);
#if defined(__AVX512F__)
    const auto all = bit_cast<__m512i>(keys), a = bit_cast<__m512i>(shifted),
               b = bit_cast<__m512i>(limit_);
    if constexpr (sizeof(Key) == 4) {
      const __mmask16 inside = _mm512_cmplt_epi32_mask(a, b);
      _mm512_storeu_si512(to, _mm512_mask_compress_epi32(all, inside, all));
      return to + _mm_popcnt_u64(inside);
    } else {
      const __mmask8 inside = _mm512_cmplt_epi64_mask(a, b);
      _mm512_storeu_si512(to, _mm512_mask_compress_epi64(all, inside, all));
      return to + _mm_popcnt_u64(inside);
    }
#elif defined(__AVX2__)
    const uint64_t inside = mask_bits(bit_cast<Vec<int32_t>>(shifted < limit_));
    const __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadu_si64(&kSetLanes.of[inside]));
    store_raw(to, _mm256_permutevar8x32_epi32(bit_cast<__m256i>(keys), lanes));
    return to + _mm_popcnt_u64(inside) / (sizeof(Key) / 4);
#else
    const auto inside = shifted < limit_;
    MS_OPS_UNROLL
    for (int lane = 0; lane < kLanes<Key>; ++lane) {
      *to = keys[lane];
      to -= inside[lane];
    }
    return to;
#endif
  }

 private:
  Bits shift_;
  Vec<Key> limit_;
};

/// Copies the keys from `low` to `high` < kMost to `to`, which may be `keys`. Returns their number.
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

/// An element by its place in a stable sort: `tie` equal keys come before it.
template <class Key>
struct Ranked {
  Key key;
  int64_t tie;
};

/// The element of rank `rank`, in linear time. `spare` has room for `size` keys and their padding.
template <class Key>
Ranked<Key> select(const Key* keys, int64_t size, int64_t rank, Key* spare);

/// The element after `element` in a stable sort, which must not be the last.
template <class Key>
Ranked<Key> successor(const Key* keys, int64_t size, Ranked<Key> element);

/// The position of `element`, or -1 after taking the equal keys seen off its `tie`. Needs room
/// after the keys, but no padding.
template <class Key>
int64_t find(const Key* keys, int64_t size, Ranked<Key>& element);

/// Where sample `index` lies when one is taken from every `stride` keys. The places are scattered,
/// so that no period in the data meets them, and fixed, so that time does not vary between runs.
MS_OPS_INLINE int64_t sample_position(int64_t index, int64_t stride) {
  const uint64_t scatter = static_cast<uint32_t>((index + 1) * (index + 1)) * 0x9e3779b9u;
  return index * stride + static_cast<int64_t>(scatter * stride >> 32);
}

/// Rounds down, and does not overflow.
template <class Key>
MS_OPS_INLINE Key halfway(Key low, Key high) {
  return (low & high) + ((low ^ high) >> 1);
}

}  // namespace ms_ops::median::MS_OPS_ISA
