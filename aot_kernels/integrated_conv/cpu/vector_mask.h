// The specialisations of ReluMask (tap.h) for CPU vectors.
#pragma once

#include "integrated_conv/tap.h"

namespace ms_ops::integrated_conv {

#ifdef __AVX512F__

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

#else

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

}  // namespace ms_ops::integrated_conv
