// SIMD vectors for the instruction set being compiled, built on GCC's vector extensions. The
// compiler provides arithmetic, comparisons, `?:` and `[]`. This file adds loads, stores and
// cross-lane operations, and simd_math.h adds math functions.
//
// Code that is compiled once per instruction set lives in the namespace MS_OPS_ISA, a macro that
// expands to the set's name. cmake/cpu.cmake keeps the copies apart.
#pragma once

#include "common/core/half.h"

#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

namespace ms_ops {
inline namespace MS_OPS_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64, kVectorRegisters = 32;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32, kVectorRegisters = 16;
#elif defined(__x86_64__)
inline constexpr int kVectorBytes = 16, kVectorRegisters = 16;
#else
inline constexpr int kVectorBytes = 16, kVectorRegisters = 32;
#endif

template <class T, int kCount>
struct VectorOf {
  typedef T type __attribute__((vector_size(kCount * sizeof(T))));
};
template <class T, int kCount>
using VecN = typename VectorOf<T, kCount>::type;

/// How many elements of type T one vector holds. Half types count as float32.
template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(Compute<T>);

template <class T>
using Vec = VecN<Compute<T>, kLanes<T>>;

/// The result of comparing two V: signed integers as wide as the lanes, all ones where true.
template <class V>
using MaskOf = decltype(V{} < V{});

/// The vector {0, 1, 2, ...}.
template <class V>
MS_OPS_INLINE V lane_numbers() {
  V numbers{};
  MS_OPS_UNROLL
  for (unsigned lane = 0; lane < sizeof(V) / sizeof(Lane<V>); ++lane) numbers[lane] = lane;
  return numbers;
}

// Loads and stores take a count, which is either an int (only that many leading lanes) or one of
// the tags below. A generic lambda that forwards its count can thus be both a loop's body and its
// tail.

/// All lanes.
struct Whole {};
/// All lanes, with a non-temporal store. The address must be aligned to the vector's size.
struct Streamed : Whole {};

/// Loads a vector without converting its elements.
template <class V>
MS_OPS_INLINE V load_raw(const void* from, Whole = {}) {
  V value;
  memcpy(&value, from, sizeof value);
  return value;
}

/// Loads the first `count` lanes, from none to all. The other lanes are zero, and their memory is
/// not accessed.
template <class V>
MS_OPS_INLINE V load_raw(const void* from, int count) {
  constexpr int kSize = sizeof(Lane<V>);
#if defined(__AVX512F__)
  const uint64_t bytes = _bzhi_u64(~0ull, count * kSize);
  if constexpr (sizeof(V) == 64) return bit_cast<V>(_mm512_maskz_loadu_epi8(bytes, from));
  if constexpr (sizeof(V) == 32) return bit_cast<V>(_mm256_maskz_loadu_epi8(bytes, from));
  if constexpr (sizeof(V) == 16) return bit_cast<V>(_mm_maskz_loadu_epi8(bytes, from));
#elif defined(__AVX2__)
  if constexpr (sizeof(V) == 32 && kSize >= 4) {
    const auto words = lane_numbers<Vec<int32_t>>() < count * (kSize / 4);
    return bit_cast<V>(
        _mm256_maskload_ps(static_cast<const float*>(from), bit_cast<__m256i>(words)));
  }
#endif
  V value{};
  memcpy(&value, from, min<size_t>(count * kSize, sizeof value));
  return value;
}

template <class V>
MS_OPS_INLINE void store_raw(void* to, V value, Whole = {}) {
  memcpy(to, &value, sizeof value);
}

template <class V>
MS_OPS_INLINE void store_raw(void* to, V value, int count) {
  constexpr int kSize = sizeof(Lane<V>);
#if defined(__AVX512F__)
  const uint64_t bytes = _bzhi_u64(~0ull, count * kSize);
  if constexpr (sizeof(V) == 64)
    return _mm512_mask_storeu_epi8(to, bytes, bit_cast<__m512i>(value));
  if constexpr (sizeof(V) == 32)
    return _mm256_mask_storeu_epi8(to, bytes, bit_cast<__m256i>(value));
  if constexpr (sizeof(V) == 16) return _mm_mask_storeu_epi8(to, bytes, bit_cast<__m128i>(value));
#endif
  // AVX2's masked store is microcoded on AMD processors, so copy in decreasing powers of two.
  const size_t size = count * kSize;
  size_t done = 0;
  MS_OPS_UNROLL
  for (size_t bytes_now = sizeof value; bytes_now >= kSize; bytes_now /= 2) {
    if (!(size & bytes_now)) continue;
    memcpy(static_cast<char*>(to) + done, reinterpret_cast<const char*>(&value) + done, bytes_now);
    done += bytes_now;
  }
}

template <class V>
MS_OPS_INLINE void store_raw(void* to, V value, Streamed) {
#ifdef __AVX512F__
  if constexpr (sizeof(V) == 64) {
    return _mm512_stream_si512(static_cast<__m512i*>(to), bit_cast<__m512i>(value));
  }
#endif
#ifdef __AVX2__
  if constexpr (sizeof(V) == 32) {
    return _mm256_stream_si256(static_cast<__m256i*>(to), bit_cast<__m256i>(value));
  }
#endif
#ifdef __x86_64__
  if constexpr (sizeof(V) == 16) {
    return _mm_stream_si128(static_cast<__m128i*>(to), bit_cast<__m128i>(value));
  }
#endif
  store_raw(to, value);
}

/// A store fence. Call it after Streamed stores, which other threads could otherwise see late.
MS_OPS_INLINE void finish_streaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

/// One 16-bit element for each float32 lane.
using HalfBits = VecN<uint16_t, kLanes<float>>;

/// Converts the bits of a half type T to float32.
template <class T>
MS_OPS_INLINE Vec<float> widen_bits(HalfBits bits) {
#if defined(__AVX512F__)
  const auto raw = bit_cast<__m256i>(bits);
  if constexpr (std::is_same_v<T, Half>) return _mm512_maskz_cvtph_ps(0xffff, raw);
  const auto wide = bit_cast<Vec<uint32_t>>(_mm512_maskz_cvtepu16_epi32(0xffff, raw));
#elif defined(__AVX2__)
  const auto raw = bit_cast<__m128i>(bits);
  if constexpr (std::is_same_v<T, Half>) return _mm256_cvtph_ps(raw);
  const auto wide = bit_cast<Vec<uint32_t>>(_mm256_cvtepu16_epi32(raw));
#else
#ifdef __aarch64__
  if constexpr (std::is_same_v<T, Half>) return vcvt_f32_f16(bit_cast<float16x4_t>(bits));
#endif
  const auto wide = __builtin_convertvector(bits, Vec<uint32_t>);
  if constexpr (std::is_same_v<T, Half>) return half_bits_to_float<Vec<float>>(wide);
#endif
  return bit_cast<Vec<float>>(wide << 16);
}

/// Rounds float32 to the bits of a half type T.
template <class T>
MS_OPS_INLINE HalfBits narrow_bits(Vec<float> value) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const auto rounded = round_to_bfloat16<Vec<uint32_t>>(value);
#if defined(__AVX512F__)
    const auto odd_words = lane_numbers<VecN<uint16_t, 32>>() * 2 + 1;
    const __m512i packed =
        _mm512_permutexvar_epi16(bit_cast<__m512i>(odd_words), bit_cast<__m512i>(rounded));
    return load_raw<HalfBits>(&packed);
#elif defined(__AVX2__)
    const __m256i upper_halves = _mm256_set1_epi64x(0x0f0e0b0a07060302);
    const __m256i packed = _mm256_shuffle_epi8(bit_cast<__m256i>(rounded), upper_halves);
    return bit_cast<HalfBits>(_mm256_castsi256_si128(_mm256_permute4x64_epi64(packed, 0b1000)));
#else
    return __builtin_convertvector(rounded >> 16, HalfBits);
#endif
  } else {
#if defined(__AVX512F__)
    return bit_cast<HalfBits>(_mm512_maskz_cvtps_ph(0xffff, value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__AVX2__)
    return bit_cast<HalfBits>(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
    return bit_cast<HalfBits>(vcvt_f16_f32(value));
#else
    return __builtin_convertvector(float_to_half_bits<Vec<uint32_t>>(value), HalfBits);
#endif
  }
}

/// Loads elements and widens them to the compute type.
template <class T, class Count = Whole>
MS_OPS_INLINE Vec<T> load(const T* from, Count count = {}) {
  if constexpr (kIsHalf<T>) {
    return widen_bits<T>(load_raw<HalfBits>(from, count));
  } else {
    return load_raw<Vec<T>>(from, count);
  }
}

/// Rounds lanes to T and stores them.
template <class T, class Count = Whole>
MS_OPS_INLINE void store(T* to, Vec<T> value, Count count = {}) {
  if constexpr (kIsHalf<T>) {
    store_raw(to, narrow_bits<T>(value), count);
  } else {
    store_raw(to, value, count);
  }
}

/// Calls `body(index, count)` for each vector of T in [begin, end). `count` is `Count{}` for whole
/// vectors and an int for a partial last one.
template <class T, class Count = Whole, class Body>
MS_OPS_INLINE void for_each_vector(int64_t begin, int64_t end, Body body) {
  int64_t index = begin;
  for (; index + kLanes<T> <= end; index += kLanes<T>) body(index, Count{});
  if (index < end) body(index, static_cast<int>(end - index));
}

/// Calls `body(Constant<count>{})` for a count from 1 to kMax.
template <int kMax, class Body>
MS_OPS_INLINE void dispatch_count(int64_t count, Body body) {
  if constexpr (kMax > 1) {
    if (count < kMax) return dispatch_count<kMax - 1>(count, body);
  }
  body(Constant<kMax>{});
}

/// Bit i is set where lane i of a comparison's result is true.
template <class Mask>
MS_OPS_INLINE uint64_t mask_bits(Mask mask) {
  constexpr int kSize = sizeof(Lane<Mask>);
#if defined(__AVX512F__)
  if constexpr (sizeof mask == 64 && kSize == 1)
    return _mm512_movepi8_mask(bit_cast<__m512i>(mask));
  if constexpr (sizeof mask == 64 && kSize == 4)
    return _mm512_movepi32_mask(bit_cast<__m512i>(mask));
  if constexpr (sizeof mask == 64 && kSize == 8)
    return _mm512_movepi64_mask(bit_cast<__m512i>(mask));
#endif
#if defined(__AVX2__)
  if constexpr (sizeof mask == 32 && kSize == 1)
    return static_cast<uint32_t>(_mm256_movemask_epi8(bit_cast<__m256i>(mask)));
  if constexpr (sizeof mask == 32 && kSize == 4) return _mm256_movemask_ps(bit_cast<__m256>(mask));
  if constexpr (sizeof mask == 32 && kSize == 8) return _mm256_movemask_pd(bit_cast<__m256d>(mask));
#endif
#if defined(__x86_64__)
  if constexpr (sizeof mask == 16 && kSize == 1) return _mm_movemask_epi8(bit_cast<__m128i>(mask));
  if constexpr (sizeof mask == 16 && kSize == 4) return _mm_movemask_ps(bit_cast<__m128>(mask));
  if constexpr (sizeof mask == 16 && kSize == 8) return _mm_movemask_pd(bit_cast<__m128d>(mask));
#endif
  uint64_t bits = 0;
  MS_OPS_UNROLL
  for (unsigned lane = 0; lane < sizeof mask / kSize; ++lane) {
    bits |= uint64_t{mask[lane] != 0} << lane;
  }
  return bits;
}

template <class Mask>
MS_OPS_INLINE bool any_lane(Mask mask) {
  return mask_bits(mask) != 0;
}

template <class Mask>
MS_OPS_INLINE bool all_lanes(Mask mask) {
  return mask_bits(mask) == ~0ull >> (64 - sizeof mask / sizeof(Lane<Mask>));
}

template <class V>
struct VectorHalves {
  VecN<Lane<V>, sizeof(V) / sizeof(Lane<V>) / 2> low, high;
};

/// Reduces the lanes pairwise, in a fixed order. `combine` must take scalars and vectors of any
/// width.
template <class V, class Combine>
MS_OPS_INLINE Lane<V> reduce_lanes(V value, Combine combine) {
  constexpr int kCount = sizeof(V) / sizeof(Lane<V>);
  if constexpr (kCount == 2) {
    return combine(value[0], value[1]);
  } else {
    const auto halves = bit_cast<VectorHalves<V>>(value);
    return reduce_lanes(combine(halves.low, halves.high), combine);
  }
}

template <class V>
MS_OPS_INLINE Lane<V> sum_lanes(V value) {
  return reduce_lanes(value, [](auto a, auto b) MS_OPS_LAMBDA { return a + b; });
}

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
