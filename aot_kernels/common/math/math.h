// Arithmetic for math that both devices share. Each function takes a scalar and, where a CPU back
// end includes this file, a vector. Comparisons and `?:` already work on both.
//
// Every compiler runs with contraction off, so `a * b + c` rounds twice on every device and
// coordinates agree. Use mul_add where the last bit decides nothing.
#pragma once

#include <cmath>

#include "common/core/half.h"

#ifdef MS_OPS_ISA
#include "common/math/simd_math.h"
#endif

namespace ms_ops {

template <class T>
using IfScalar = std::enable_if_t<std::is_floating_point_v<T>, T>;

/// a * b + c, fused where the hardware can.
template <class T>
MS_OPS_INLINE IfScalar<T> mul_add(T a, T b, T c) {
#if defined(MS_OPS_CUDA) || defined(__FP_FAST_FMA)
  return std::fma(a, b, c);
#else
  return a * b + c;
#endif
}

template <class T>
MS_OPS_INLINE IfScalar<T> abs(T value) {
  return std::fabs(value);
}

template <class T>
MS_OPS_INLINE IfScalar<T> round_down(T value) {
  return std::floor(value);
}

/// To the nearest whole number, ties to even.
template <class T>
MS_OPS_INLINE IfScalar<T> round_even(T value) {
  return std::rint(value);
}

/// exp(-value) for value >= 0.
template <class T>
MS_OPS_INLINE IfScalar<T> exp_minus(T value) {
  return std::exp(-value);
}

/// exp(-a * b) for a finite a * b >= 0. The exponential would magnify the product's rounding error,
/// which a fused multiply-add recovers.
template <class T>
MS_OPS_INLINE IfScalar<T> exp_minus_product(T a, T b) {
  const T product = a * b, rounded = exp_minus(product);
  return mul_add(mul_add(-a, b, product), rounded, rounded);
}

/// The natural one, of 0, NaN or a positive number that is not subnormal.
template <class T>
MS_OPS_INLINE IfScalar<T> logarithm(T value) {
  return std::log(value);
}

/// Horner's rule, from the highest power's coefficient down.
template <class V, class... Rest>
MS_OPS_INLINE V polynomial(V x, double highest, Rest... rest) {
  V sum = splat<V>(highest);
  ((sum = mul_add(sum, x, splat<V>(rest))), ...);
  return sum;
}

/// Keeps NaN.
template <class T>
MS_OPS_INLINE IfScalar<T> at_most(T value, T limit) {
  return min(value, limit);
}

/// Keeps NaN.
template <class V>
MS_OPS_INLINE V relu(V value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  // One instruction in place of two, and no intrinsic gives it.
  if constexpr (std::is_same_v<V, float>) {
    asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(value));
    return value;
  }
#endif
  return max(value, V{});
}

/// About how many terms a float32 sum may have before it drifts beyond the promised accuracy.
inline constexpr int64_t kLongestNarrowSum = 128;

/// The type in which long sums of T are finished, so that they do not drift with their length.
template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, T, double>;

}  // namespace ms_ops
