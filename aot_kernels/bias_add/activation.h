// The activations and their derivatives, for scalars and vectors.
#pragma once

#include "common/math/math.h"

namespace ms_ops::bias_add {

enum class Activation { kNone, kRelu, kGelu, kSilu };

/// jvp of a gradient differentiates three times, though it uses only two.
inline constexpr int kMaxActivationOrder = 3;

/// Derivative number `order` of z * sigmoid(u), u = a z + b z^3, which is gelu's tanh form or silu.
template <Activation kActivation, class V>
MS_OPS_INLINE V times_sigmoid(V z, int order) {
  using T = Lane<V>;
  constexpr bool kGelu = kActivation == Activation::kGelu;
  constexpr T a = kGelu ? 1.5957691216057307118 : 1, b = kGelu ? a * 0.044715 : 0;
  // The sigmoid is saturated long before this; unbounded, its derivatives would be 0 * inf.
  const V bounded = order == 0 ? z : clamp(z, splat<V>(-1000), splat<V>(1000));
  const V square = bounded * bounded;
  const V u = kGelu ? bounded * mul_add(square, splat<V>(b), splat<V>(a)) : bounded;
  // Both sigmoid(|u|) and its complement come without cancellation.
  const V decay = exp_minus(abs(u));
  const V large = T{1} / (T{1} + decay), small = decay * large;
  const V sigmoid = u < 0 ? small : large;
  if (order == 0) return z * sigmoid;

  // The sigmoid's derivatives are s1, s2, s3 by u and sigmoid1, ... by z. u1, u2 are u's by z.
  const V s1 = large * small;
  const V u1 = kGelu ? mul_add(square, splat<V>(3 * b), splat<V>(a)) : splat<V>(1);
  const V sigmoid1 = s1 * u1;
  if (order == 1) return mul_add(z, sigmoid1, sigmoid);

  const V s2 = s1 * (u < 0 ? large - small : small - large);
  const V u2 = bounded * (6 * b);
  const V sigmoid2 = s2 * u1 * u1 + s1 * u2;
  if (order == 2) return z * sigmoid2 + T{2} * sigmoid1;

  const V s3 = s1 * (T{1} - T{6} * s1);
  const V sigmoid3 = s3 * u1 * u1 * u1 + T{3} * s2 * u1 * u2 + s1 * (6 * b);
  return z * sigmoid3 + T{3} * sigmoid2;
}

template <Activation kActivation, class V>
MS_OPS_INLINE V activate(V z) {
  if constexpr (kActivation == Activation::kNone) {
    return z;
  } else if constexpr (kActivation == Activation::kRelu) {
    return relu(z);
  } else {
    return times_sigmoid<kActivation>(z, 0);
  }
}

/// `dout` times derivative number `order` >= 1 of the activation. relu passes dout where z is NaN.
template <Activation kActivation, class V>
MS_OPS_INLINE V activation_gradient(V dout, V z, int order) {
  if constexpr (kActivation == Activation::kRelu) {
    return order > 1 ? V{} : z <= 0 ? V{} : dout;
  } else {
    return dout * times_sigmoid<kActivation>(z, order);
  }
}

}  // namespace ms_ops::bias_add
