// Vector overloads of the functions in common/math/math.h. Include that file, which documents them.
#pragma once

#include <limits>

#include "common/math/simd.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

template <class V>
using IfVector =
    std::enable_if_t<std::is_same_v<V, Vec<float>> || std::is_same_v<V, Vec<double>>, V>;

template <class V>
inline constexpr bool kHoldsFloat32 = std::is_same_v<Lane<V>, float>;

template <class V>
MS_OPS_INLINE IfVector<V> mul_add(V a, V b, V c) {
#if defined(__AVX512F__)
  if constexpr (kHoldsFloat32<V>)
    return _mm512_fmadd_ps(a, b, c);
  else
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  if constexpr (kHoldsFloat32<V>)
    return _mm256_fmadd_ps(a, b, c);
  else
    return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (kHoldsFloat32<V>)
    return vfmaq_f32(c, a, b);
  else
    return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}

#ifdef __AVX2__
MS_OPS_INLINE VecN<float, 4> mul_add(VecN<float, 4> a, VecN<float, 4> b, VecN<float, 4> c) {
  return _mm_fmadd_ps(a, b, c);
}
#endif
#ifdef __AVX512F__
MS_OPS_INLINE VecN<double, 4> mul_add(VecN<double, 4> a, VecN<double, 4> b, VecN<double, 4> c) {
  return _mm256_fmadd_pd(a, b, c);
}
#endif

template <class V>
MS_OPS_INLINE IfVector<V> abs(V value) {
  using Bits = MaskOf<V>;
  return bit_cast<V>(bit_cast<Bits>(value) & std::numeric_limits<Lane<Bits>>::max());
}

// relu as one max instruction, where GCC would compare and select. x86's max returns its second
// operand if either is NaN, so NaN is kept.
#if defined(__AVX512F__)
MS_OPS_INLINE Vec<float> relu(Vec<float> value) {
  return _mm512_maskz_max_ps(0xffff, __m512{}, value);
}
MS_OPS_INLINE Vec<double> relu(Vec<double> value) {
  return _mm512_maskz_max_pd(0xff, __m512d{}, value);
}
#elif defined(__AVX2__)
MS_OPS_INLINE Vec<float> relu(Vec<float> value) { return _mm256_max_ps(__m256{}, value); }
MS_OPS_INLINE Vec<double> relu(Vec<double> value) { return _mm256_max_pd(__m256d{}, value); }
#elif defined(__x86_64__)
MS_OPS_INLINE Vec<float> relu(Vec<float> value) { return _mm_max_ps(__m128{}, value); }
MS_OPS_INLINE Vec<double> relu(Vec<double> value) { return _mm_max_pd(__m128d{}, value); }
#endif

/// Numbers this large have no fraction bits, so adding it rounds a smaller magnitude to an integer.
template <class T>
inline constexpr T kNoFraction = 1 / std::numeric_limits<T>::epsilon();

#ifdef __AVX2__
template <int kDirection, class V>
MS_OPS_INLINE V round_towards(V value) {
  constexpr int kMode = kDirection | _MM_FROUND_NO_EXC;
#ifdef __AVX512F__
  if constexpr (kHoldsFloat32<V>)
    return _mm512_maskz_roundscale_ps(0xffff, value, kMode);
  else
    return _mm512_maskz_roundscale_pd(0xff, value, kMode);
#else
  if constexpr (kHoldsFloat32<V>)
    return _mm256_round_ps(value, kMode);
  else
    return _mm256_round_pd(value, kMode);
#endif
}
#endif

template <class V>
MS_OPS_INLINE IfVector<V> round_even(V value) {
#if defined(__AVX2__)
  return round_towards<_MM_FROUND_TO_NEAREST_INT>(value);
#elif defined(__aarch64__)
  if constexpr (kHoldsFloat32<V>)
    return vrndnq_f32(value);
  else
    return vrndnq_f64(value);
#else
  const V limit = splat<V>(kNoFraction<Lane<V>>);
  const V shift = value < 0 ? -limit : limit;
  return abs(value) < limit ? (value + shift) - shift : value;
#endif
}

template <class V>
MS_OPS_INLINE IfVector<V> round_down(V value) {
#if defined(__AVX2__)
  return round_towards<_MM_FROUND_TO_NEG_INF>(value);
#elif defined(__aarch64__)
  if constexpr (kHoldsFloat32<V>)
    return vrndmq_f32(value);
  else
    return vrndmq_f64(value);
#else
  const V nearest = round_even(value);
  return nearest > value ? nearest - 1 : nearest;
#endif
}

/// Computes exp(-value) as 2^n exp(r), with |r| <= ln(2) / 2 and a Taylor series for exp(r) that is
/// accurate to the last place. Subnormal results are kept, since a factor may make them normal
/// again.
template <class V>
MS_OPS_INLINE IfVector<V> exp_minus(V value) {
  using T = Lane<V>;
  using Limits = std::numeric_limits<T>;
  using Bits = VecN<std::make_unsigned_t<Lane<MaskOf<V>>>, kLanes<T>>;
  constexpr int kTerms = kHoldsFloat32<V> ? 7 : 13;
  constexpr T kUnderflow = kHoldsFloat32<V> ? 104 : 746;
  // ln(2) is split in two. The high part has so few bits that its product with n is exact.
  constexpr T kLn2High = 0.693359375, kLn2Low = -2.1219444005469058277e-4;
  // 2^n is built 2^64 times too large, which keeps it normal.
  constexpr T kShift = T(1.5) * kNoFraction<T> + (Limits::max_exponent - 1 + 64);

  // Lanes that end as 0 must not make subnormals on the way, which some processors are slow at.
  const V x = value > kUnderflow ? V{} : -value;
  const V shifted = mul_add(x, splat<V>(1.4426950408889634074), splat<V>(kShift));
  const V n = shifted - kShift;
  const V r = mul_add(n, splat<V>(-kLn2Low), mul_add(n, splat<V>(-kLn2High), x));
  double coefficient = 1;
  MS_OPS_UNROLL
  for (int term = 2; term <= kTerms; ++term) coefficient /= term;
  V series = splat<V>(coefficient);
  MS_OPS_UNROLL
  for (int term = kTerms; term > 0; --term) {
    coefficient *= term;
    series = mul_add(series, r, splat<V>(coefficient));
  }
  const V power_of_two = bit_cast<V>(bit_cast<Bits>(shifted) << (Limits::digits - 1));
  return value > kUnderflow ? V{} : series * power_of_two * T(0x1p-64);
}

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
