// Vector overloads of the functions in common/math/math.h. Include that file, which documents them.
#pragma once

#include <initializer_list>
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
MS_OPS_INLINE VecN<double, 2> mul_add(VecN<double, 2> a, VecN<double, 2> b, VecN<double, 2> c) {
  return _mm_fmadd_pd(a, b, c);
}
#endif
#ifdef __AVX512F__
MS_OPS_INLINE VecN<float, 8> mul_add(VecN<float, 8> a, VecN<float, 8> b, VecN<float, 8> c) {
  return _mm256_fmadd_ps(a, b, c);
}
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

/// One min instruction, as relu is one max.
template <class V>
MS_OPS_INLINE IfVector<V> at_most(V value, Lane<V> limit) {
  if constexpr (kHoldsFloat32<V>) {
#if defined(__AVX512F__)
    return _mm512_maskz_min_ps(0xffff, splat<V>(limit), value);
#elif defined(__AVX2__)
    return _mm256_min_ps(splat<V>(limit), value);
#endif
  }
  return min(value, splat<V>(limit));
}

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

/// exp(-r) for |r| <= ln(2) / 2, accurate to the last place: a minimax polynomial in float32, and
/// Taylor's in float64.
template <class V>
MS_OPS_INLINE V exp_minus_reduced(V r) {
  V sum;
  if constexpr (kHoldsFloat32<V>) {
    sum = splat<V>(0.00138436199);
    MS_OPS_UNROLL
    for (double coefficient : {-0.00837418504, 0.041668004, -0.166664309, 0.499999942, -1., 1.}) {
      sum = mul_add(sum, r, splat<V>(coefficient));
    }
  } else {
    constexpr int kDegree = 13;
    double coefficient = 1;
    MS_OPS_UNROLL
    for (int term = 1; term <= kDegree; ++term) coefficient /= -term;
    sum = splat<V>(coefficient);
    MS_OPS_UNROLL
    for (int term = kDegree; term > 0; --term)
      sum = mul_add(sum, r, splat<V>(coefficient *= -term));
  }
  return sum;
}

/// Computes exp(-value) as 2^n exp(-r). Subnormal results are kept, since a factor may make them
/// normal again. The value may be infinite. `plus(n, c)` adds n * c to it, with a single rounding.
template <class V, class Plus>
MS_OPS_INLINE V exp_minus_by_reduction(V value, Plus plus) {
  using T = Lane<V>;
  using Limits = std::numeric_limits<T>;
  constexpr T kUnderflow = kHoldsFloat32<V> ? 104 : 746;
  // ln(2) is split in two. The high part has so few bits that its product with n is exact.
  constexpr T kLn2High = 0.693359375, kLn2Low = -2.1219444005469058277e-4;
  // The sum's last bits are the exponent of 2^(n + 64), which is a normal number.
  constexpr T kShift = T(1.5) * kNoFraction<T> + (Limits::max_exponent - 1 + 64);

  const V shifted = mul_add(value, splat<V>(-1.4426950408889634074), splat<V>(kShift));
  const V n = shifted - kShift;
  const V series = exp_minus_reduced(mul_add(n, splat<V>(kLn2Low), plus(n, splat<V>(kLn2High))));
  // Lanes that end as 0 must not make subnormals on the way, which some processors are slow at.
#ifdef __AVX512F__
  const V limit = splat<V>(kUnderflow);
  if constexpr (kHoldsFloat32<V>)
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(value, limit, _CMP_NGT_UQ), series, n);
  else
    return _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(value, limit, _CMP_NGT_UQ), series, n);
#else
  using Bits = VecN<std::make_unsigned_t<Lane<MaskOf<V>>>, kLanes<T>>;
  const V power_of_two = bit_cast<V>(bit_cast<Bits>(shifted) << (Limits::digits - 1));
  return (value > kUnderflow ? V{} : series * power_of_two) * T(0x1p-64);
#endif
}

template <class V>
MS_OPS_INLINE IfVector<V> exp_minus(V value) {
  return exp_minus_by_reduction(value,
                                [=](V n, V c) MS_OPS_LAMBDA { return mul_add(n, c, value); });
}

template <class V>
MS_OPS_INLINE IfVector<V> exp_minus_product(V a, V b) {
  return exp_minus_by_reduction(a * b,
                                [=](V n, V c) MS_OPS_LAMBDA { return mul_add(a, b, n * c); });
}

/// With value = 2^n m and m near 1, it is n ln(2) + 2 atanh(s), for s = (m - 1) / (m + 1).
template <class V>
MS_OPS_INLINE IfVector<V> logarithm(V value) {
  using T = Lane<V>;
  using Bits = MaskOf<V>;
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  const Bits n =
      (bit_cast<Bits>(abs(value)) - bit_cast<Bits>(splat<V>(0.70710678118654752))) >> kFractionBits;
  const V m = bit_cast<V>(bit_cast<Bits>(abs(value)) - n * (Lane<Bits>{1} << kFractionBits));
  const V s = (m - 1) / (m + 1), square = s * s;
  V series{};
  MS_OPS_UNROLL
  for (int term = kHoldsFloat32<V> ? 9 : 21; term > 0; term -= 2) {
    series = mul_add(series, square, splat<V>(2.0 / term));
  }
  const V sum = mul_add(__builtin_convertvector(n, V), splat<V>(0.69314718055994531), s * series);
  return value == 0 ? splat<V>(-INFINITY) : value < INFINITY ? sum : value;
}

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
