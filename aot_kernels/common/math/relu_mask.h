// Sums of terms that pass through relu's slope, for a CUDA thread's scalars and the CPU's vectors.
#pragma once

#include "common/math/math.h"

namespace ms_ops {

/// relu's slope as a mask: closed below zero, open at zero and at NaN. Each sum takes its term only
/// where the mask is open. On a GPU that is a predicate on the addition.
template <class V, class = void>
class ReluMask {
 public:
  MS_OPS_INLINE explicit ReluMask(V argument) : open_(!(argument < 0)) {}
  /// The mask of `pixels + add` in one operation less, since rounding never changes a sum's sign.
  MS_OPS_INLINE ReluMask(V pixels, V add) : open_(!(pixels < -add)) {}

  MS_OPS_INLINE V add(V term, V sum) const { return open_ ? sum + term : sum; }
  MS_OPS_INLINE V add_weighted(V term, V weight, V sum) const {
    return open_ ? mul_add(term, weight, sum) : sum;
  }
  /// As add_weighted, for a second factor that may be infinite where the mask is closed.
  MS_OPS_INLINE V add_product(V term, V factor, V sum) const {
    return add_weighted(term, factor, sum);
  }

 private:
  bool open_;
};

#if defined(MS_OPS_ISA) && defined(__AVX512F__)

/// Uses AVX-512's masked instructions, which GCC does not generate by itself.
template <class V>
class ReluMask<V, std::void_t<IfVector<V>>> {
 public:
  MS_OPS_INLINE explicit ReluMask(V argument) {
    if constexpr (kHoldsFloat32<V>) {
      open_ = _mm512_cmp_ps_mask(argument, V{}, _CMP_NLT_UQ);
    } else {
      open_ = _mm512_cmp_pd_mask(argument, V{}, _CMP_NLT_UQ);
    }
  }

  MS_OPS_INLINE V add(V term, V sum) const {
    if constexpr (kHoldsFloat32<V>) {
      return _mm512_mask_add_ps(sum, open_, sum, term);
    } else {
      return _mm512_mask_add_pd(sum, open_, sum, term);
    }
  }
  MS_OPS_INLINE V add_weighted(V term, V weight, V sum) const {
    if constexpr (kHoldsFloat32<V>) {
      return _mm512_mask3_fmadd_ps(term, weight, sum, open_);
    } else {
      return _mm512_mask3_fmadd_pd(term, weight, sum, open_);
    }
  }
  MS_OPS_INLINE V add_product(V term, V factor, V sum) const {
    return add_weighted(term, factor, sum);
  }

 private:
  std::conditional_t<kHoldsFloat32<V>, __mmask16, __mmask8> open_;
};

#elif defined(MS_OPS_ISA)

/// Without mask registers, the term is zeroed instead. All sums that take the term share that step.
template <class V>
class ReluMask<V, std::void_t<IfVector<V>>> {
 public:
  MS_OPS_INLINE explicit ReluMask(V argument) {
#ifdef __AVX2__
    // Written with `<`, this compiles to an inversion and blends, where one comparison and two ands
    // are enough.
    if constexpr (kHoldsFloat32<V>) {
      open_ = bit_cast<MaskOf<V>>(_mm256_cmp_ps(argument, V{}, _CMP_NLT_UQ));
    } else {
      open_ = bit_cast<MaskOf<V>>(_mm256_cmp_pd(argument, V{}, _CMP_NLT_UQ));
    }
#else
    open_ = ~(argument < 0);
#endif
  }

  MS_OPS_INLINE V add(V term, V sum) const { return sum + masked(term); }
  MS_OPS_INLINE V add_weighted(V term, V weight, V sum) const {
    return mul_add(masked(term), weight, sum);
  }
  MS_OPS_INLINE V add_product(V term, V factor, V sum) const {
    return add_weighted(term, masked(factor), sum);
  }

 private:
  MS_OPS_INLINE V masked(V value) const { return bit_cast<V>(bit_cast<MaskOf<V>>(value) & open_); }

  MaskOf<V> open_;
};

#endif

}  // namespace ms_ops
