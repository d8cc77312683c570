// Operations on lanes that GCC does not compile well by itself: joining, widening, counting and
// compressing.
#pragma once

#include "common/math/simd.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

#ifdef __AVX2__
/// The vector whose 16-byte segments are `segment(0)`, `segment(1)`, ...
template <class Segment>
MS_OPS_INLINE Vec<float> join_segments(Segment segment) {
#ifdef __AVX512F__
  __m512 joined = _mm512_maskz_broadcast_f32x4(0xffff, segment(0));
  joined = _mm512_mask_broadcast_f32x4(joined, 0x00f0, segment(1));
  joined = _mm512_mask_broadcast_f32x4(joined, 0x0f00, segment(2));
  return _mm512_mask_broadcast_f32x4(joined, 0xf000, segment(3));
#else
  return _mm256_set_m128(segment(1), segment(0));
#endif
}
#endif

/// Sign-extends each lane to Wide. Uses intrinsics, because GCC splits __builtin_convertvector into
/// halves or scalars where one instruction would do.
template <class Wide, class Narrow>
MS_OPS_INLINE Vec<Wide> sign_extend(Narrow bits) {
  using V = Vec<Wide>;
  [[maybe_unused]] constexpr int kSize = sizeof(Lane<Narrow>);
#if defined(__AVX512F__)
  if constexpr (kSize == 1) {
    return bit_cast<V>(_mm512_maskz_cvtepi8_epi32(0xffff, bit_cast<__m128i>(bits)));
  } else if constexpr (kSize == 2) {
    return bit_cast<V>(_mm512_maskz_cvtepi16_epi32(0xffff, bit_cast<__m256i>(bits)));
  } else if constexpr (kSize < sizeof(Wide)) {
    return bit_cast<V>(_mm512_maskz_cvtepi32_epi64(0xff, bit_cast<__m256i>(bits)));
  }
#elif defined(__AVX2__)
  if constexpr (kSize == 1) {
    return bit_cast<V>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(bit_cast<int64_t>(bits))));
  } else if constexpr (kSize == 2) {
    return bit_cast<V>(_mm256_cvtepi16_epi32(bit_cast<__m128i>(bits)));
  } else if constexpr (kSize < sizeof(Wide)) {
    return bit_cast<V>(_mm256_cvtepi32_epi64(bit_cast<__m128i>(bits)));
  }
#endif
  return __builtin_convertvector(bits, V);
}

template <class V>
MS_OPS_INLINE bool is_zero(V integers) {
#ifdef __AVX512F__
  if constexpr (sizeof integers == 64) {
    return _mm512_test_epi32_mask(bit_cast<__m512i>(integers), bit_cast<__m512i>(integers)) == 0;
  }
#endif
  return all_lanes(integers == 0);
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

#if defined(__AVX2__) && !defined(__AVX512F__)
/// A lookup table for compressing a vector: for each 8-bit mask, the indices of its set bits, one
/// per byte.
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

/// Appends the lanes of `values` in which a < b at `to`, and returns the new end. May write a whole
/// vector. T is int32_t or int64_t.
template <class T>
MS_OPS_INLINE T* append_where_less(Vec<T> values, Vec<T> a, Vec<T> b, T* to) {
#if defined(__AVX512F__)
  const auto all = bit_cast<__m512i>(values), left = bit_cast<__m512i>(a),
             right = bit_cast<__m512i>(b);
  if constexpr (sizeof(T) == 4) {
    const __mmask16 chosen = _mm512_cmplt_epi32_mask(left, right);
    _mm512_storeu_si512(to, _mm512_mask_compress_epi32(all, chosen, all));
    return to + _mm_popcnt_u64(chosen);
  } else {
    const __mmask8 chosen = _mm512_cmplt_epi64_mask(left, right);
    _mm512_storeu_si512(to, _mm512_mask_compress_epi64(all, chosen, all));
    return to + _mm_popcnt_u64(chosen);
  }
#elif defined(__AVX2__)
  const uint64_t chosen = mask_bits(bit_cast<Vec<int32_t> >(a < b));
  const __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadu_si64(&kSetLanes.of[chosen]));
  store_raw(to, _mm256_permutevar8x32_epi32(bit_cast<__m256i>(values), lanes));
  return to + _mm_popcnt_u64(chosen) / (sizeof(T) / 4);
#else
  const auto chosen = a < b;
  MS_OPS_UNROLL
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    *to = values[lane];
    to -= chosen[lane];
  }
  return to;
#endif
}

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
