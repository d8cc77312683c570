// The square root of a scalar and, where a CPU back end includes this file, of a vector.
#pragma once

#include "common/math/math.h"

namespace ms_ops {

template <class T>
MS_OPS_INLINE IfScalar<T> square_root(T value) {
  return std::sqrt(value);
}

#ifdef MS_OPS_ISA
inline namespace MS_OPS_ISA {
#if defined(__AVX512F__)
MS_OPS_INLINE Vec<float> square_root(Vec<float> value) {
  return _mm512_maskz_sqrt_ps(0xffff, value);
}
MS_OPS_INLINE Vec<double> square_root(Vec<double> value) {
  return _mm512_maskz_sqrt_pd(0xff, value);
}
#elif defined(__AVX2__)
MS_OPS_INLINE Vec<float> square_root(Vec<float> value) { return _mm256_sqrt_ps(value); }
MS_OPS_INLINE Vec<double> square_root(Vec<double> value) { return _mm256_sqrt_pd(value); }
#elif defined(__x86_64__)
MS_OPS_INLINE Vec<float> square_root(Vec<float> value) { return _mm_sqrt_ps(value); }
MS_OPS_INLINE Vec<double> square_root(Vec<double> value) { return _mm_sqrt_pd(value); }
#else
MS_OPS_INLINE Vec<float> square_root(Vec<float> value) { return vsqrtq_f32(value); }
MS_OPS_INLINE Vec<double> square_root(Vec<double> value) { return vsqrtq_f64(value); }
#endif
}  // namespace MS_OPS_ISA
#endif

}  // namespace ms_ops
