// The arithmetic of one tap, for a CUDA thread's scalars and the CPU's vectors.
#pragma once

#include "common/math/math.h"
#include "common/math/relu_mask.h"

namespace ms_ops::integrated_conv {

/// Where a processor does the second addition. The bits are the same.
enum class Pipes { kAdder, kMultiplier };

/// relu's argument. The order of the additions decides which taps are open, so it is the same on
/// every device.
template <Pipes kPipes = Pipes::kAdder, class V>
MS_OPS_INLINE V tap_argument(V src, V dest, V add) {
  if constexpr (kPipes == Pipes::kMultiplier) return mul_add(src + dest, splat<V>(1), add);
  return (src + dest) + add;
}

/// Adds one tap to an output. `mask_argument` is the mask's own argument, if it has one.
template <bool kHasMask, class V>
MS_OPS_INLINE V add_tap(V argument, V mask_argument, V mul, V out) {
  if constexpr (kHasMask) {
    return ReluMask<V>(mask_argument).add_weighted(argument, mul, out);
  } else {
    return mul_add(relu(argument), mul, out);
  }
}

/// One tap's sums over pixels. pos_add's gradient is pos_mul times `dout`.
template <class V>
struct TapSums {
  V dout, dmul;

  MS_OPS_INLINE void add(const ReluMask<V>& relu_mask, V argument, V pixel_dout) {
    dout = relu_mask.add(pixel_dout, dout);
    dmul = relu_mask.add_product(pixel_dout, argument, dmul);
  }
};

}  // namespace ms_ops::integrated_conv
