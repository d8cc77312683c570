// The arithmetic of one tap, for a CUDA thread's scalars and the CPU's vectors.
#pragma once

#include "common/math.h"

namespace ms_ops {

/// relu's slope as a mask: closed below zero, open at zero and at NaN. Each sum takes its term only
/// where the gate is open. On a GPU that is a predicate on the addition.
template <class V, class = void>
class Gate {
 public:
  MS_OPS_INLINE explicit Gate(V argument) : open_(!(argument < 0)) {}
  /// The gate of `pixels + add` in one operation less, since rounding never changes a sum's sign.
  MS_OPS_INLINE Gate(V pixels, V add) : open_(!(pixels < -add)) {}

  MS_OPS_INLINE V add(V term, V sum) const { return open_ ? sum + term : sum; }
  MS_OPS_INLINE V add_weighted(V term, V weight, V sum) const {
    return open_ ? mul_add(term, weight, sum) : sum;
  }
  /// As add_weighted, for a second factor that may be infinite where the gate is closed.
  MS_OPS_INLINE V add_product(V term, V factor, V sum) const {
    return add_weighted(term, factor, sum);
  }

 private:
  bool open_;
};

#if defined(MS_OPS_ISA) && defined(__AVX512F__)

/// Masked instructions, which GCC does not find by itself.
template <class V>
class Gate<V, std::void_t<IfVector<V>>> {
 public:
  MS_OPS_INLINE explicit Gate(V argument) {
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

/// Without masks the term is zeroed instead, once for all the sums that take it.
template <class V>
class Gate<V, std::void_t<IfVector<V>>> {
 public:
  MS_OPS_INLINE explicit Gate(V argument) {
#ifdef __AVX2__
    // From `<`, GCC makes an inversion and blends where one comparison and two ands will do.
    if constexpr (kHoldsFloat32<V>) {
      open_ = bit_cast<MaskOf<V>>(_mm256_cmp_ps(argument, V{}, _CMP_NLT_UQ));
    } else {
      open_ = bit_cast<MaskOf<V>>(_mm256_cmp_pd(argument, V{}, _CMP_NLT_UQ));
    }
#else
    open_ = ~(argument < 0);
#endif
  }

  MS_OPS_INLINE V add(V term, V sum) const { return sum + pass(term); }
  MS_OPS_INLINE V add_weighted(V term, V weight, V sum) const {
    return mul_add(pass(term), weight, sum);
  }
  MS_OPS_INLINE V add_product(V term, V factor, V sum) const {
    return add_weighted(term, pass(factor), sum);
  }

 private:
  MS_OPS_INLINE V pass(V value) const { return bit_cast<V>(bit_cast<MaskOf<V>>(value) & open_); }

  MaskOf<V> open_;
};

#endif

/// Where a processor does the second addition. The bits are the same.
enum class Pipes { kAdder, kMultiplier };

/// relu's argument. The order of the additions decides which taps are open, so it is the same on
/// every device.
template <Pipes kPipes = Pipes::kAdder, class V>
MS_OPS_INLINE V tap_argument(V src, V dest, V add) {
  if constexpr (kPipes == Pipes::kMultiplier) return mul_add(src + dest, splat<V>(1), add);
  return (src + dest) + add;
}

/// Adds one tap to an output. `deciding` is the gate's own argument, if it has one.
template <bool kHasGate, class V>
MS_OPS_INLINE V add_tap(V argument, V deciding, V mul, V out) {
  if constexpr (kHasGate) {
    return Gate<V>(deciding).add_weighted(argument, mul, out);
  } else {
    return mul_add(relu(argument), mul, out);
  }
}

/// One tap's sums over pixels. pos_add's gradient is pos_mul times `dout`.
template <class V>
struct TapSums {
  V dout, dmul;

  MS_OPS_INLINE void add(const Gate<V>& gate, V argument, V pixel_dout) {
    dout = gate.add(pixel_dout, dout);
    dmul = gate.add_product(pixel_dout, argument, dmul);
  }
};

}  // namespace ms_ops
