// The activations and their derivatives, for scalars and vectors.
#pragma once

#include "common/math/math.h"

namespace ms_ops {

/// kGelu is the tanh form. The order is part of the exported-graph format: append only.
enum class Activation { kNone, kRelu, kGelu, kSilu, kGeluErf };

constexpr bool has_exponential(Activation activation) { return activation > Activation::kRelu; }

/// jvp of a gradient differentiates three times, though it uses only two.
inline constexpr int kMaxActivationOrder = 3;

/// Derivative number `order` of z * sigmoid(u), u = a z + b z^3, which is gelu's tanh form or silu.
template <Activation kActivation, class V>
MS_OPS_INLINE V times_sigmoid(V z, int order) {
  using T = Lane<V>;
  constexpr bool kGelu = kActivation == Activation::kGelu;
  constexpr T a = kGelu ? 1.5957691216057307118 : 1, b = kGelu ? a * 0.044715 : 0;
  // The sigmoid is 0 or 1 long before this bound, which keeps an infinite z from giving 0 * inf.
  const V bound = splat<V>(1000);
  const V bounded = order == 0 ? z : clamp(z, -bound, bound);
  const V square = bounded * bounded;
  const V u = kGelu ? bounded * mul_add(square, splat<V>(b), splat<V>(a)) : bounded;
  // Both sigmoid(|u|) and its complement come without cancellation.
  const V decay = exp_minus(abs(u));
  const V large = T{1} / (T{1} + decay), small = decay * large;
  const V sigmoid = u < 0 ? small : large;
  if (order == 0) return max(z, -bound) * sigmoid;

  // The sigmoid's derivatives are s1, s2, s3 by u and sigmoid1, ... by z. u1, u2 are u's by z.
  const V s1 = large * small;
  const V u1 = kGelu ? mul_add(square, splat<V>(3 * b), splat<V>(a)) : splat<V>(1);
  const V sigmoid1 = s1 * u1;
  if (order == 1) return mul_add(bounded, sigmoid1, sigmoid);

  const V s2 = s1 * (u < 0 ? large - small : small - large);
  const V u2 = bounded * (6 * b);
  const V sigmoid2 = s2 * u1 * u1 + s1 * u2;
  if (order == 2) return bounded * sigmoid2 + T{2} * sigmoid1;

  const V s3 = s1 * (T{1} - T{6} * s1);
  const V sigmoid3 = s3 * u1 * u1 * u1 + T{3} * s2 * u1 * u2 + s1 * (6 * b);
  return bounded * sigmoid3 + T{3} * sigmoid2;
}

/// Beyond this distance, the normal density is below the smallest number.
template <class T>
inline constexpr T kNormalReach = sizeof(T) == 4 ? 15 : 39;

/// The normal distribution's tail beyond 0 <= a <= kNormalReach, times exp(a^2 / 2). In float32 it
/// is a minimax ratio of polynomials, with a relative error of 2e-8. In float64 it is a Chebyshev
/// interpolant in (a - 4) / (a + 4), with one of 2e-16.
template <class V>
MS_OPS_INLINE V scaled_normal_tail(V a) {
  using T = Lane<V>;
  if constexpr (sizeof(T) == 4) {
    return polynomial(a, 0.00408560328, 0.0404418254, 0.182690183, 0.437595036, 0.5) /
           polynomial(a, 0.0102409662, 0.101379201, 0.468025073, 1.20029709, 1.67307492, 1);
  } else {
    const V inverse = T{1} / (a + T{4}), x = (a - T{4}) * inverse;
    return inverse *
           polynomial(x, 2.1976330925973466e-9, 1.1778492581634052e-8, 7.275819365679484e-9,
                      -7.5484087945307012e-8, -1.4350074067758307e-7, 2.654359145965975e-7,
                      1.0109156422074605e-6, -6.2774223416976533e-7, -5.9143800810347659e-6,
                      7.1661548191477472e-7, 3.5142728742335487e-5, -1.9084176255120741e-6,
                      -0.00023109452349699203, 0.00013334436347723015, 0.0016308184055919228,
                      -0.0034796923744102551, -0.0075401889631058699, 0.060396574891375322,
                      -0.18652185795977359, 0.38713740074220449, -0.607896641971891,
                      0.75528513041575153);
  }
}

/// Derivative number `order` of z times the normal distribution function, which is gelu's erf form.
/// 1 + erf would cancel for negative z, so this works from the tail beyond |z|.
template <class V>
MS_OPS_INLINE V times_normal_distribution(V z, int order) {
  using T = Lane<V>;
  constexpr T kPeakDensity = 0.39894228040143267794;
  // Whatever multiplies `decay` is bounded, so that an infinite z does not give 0 * inf.
  const V a = at_most(abs(z), kNormalReach<T>), square = a * a;
  const V decay = exp_minus_product(T{0.5} * a, a);
  if (order == 2) return decay * (kPeakDensity * (T{2} - square));
  if (order == 3) return decay * (kPeakDensity * (square - T{4})) * (z < 0 ? -a : a);

  const V scaled_tail = scaled_normal_tail(a);
  if (order == 0) return mul_add(-a * scaled_tail, decay, relu(z));
  const V slope_at_minus_a = decay * mul_add(a, splat<V>(-kPeakDensity), scaled_tail);
  return z < 0 ? slope_at_minus_a : T{1} - slope_at_minus_a;
}

template <Activation kActivation, class V>
MS_OPS_INLINE V smooth_activation(V z, int order) {
  if constexpr (kActivation == Activation::kGeluErf) {
    return times_normal_distribution(z, order);
  } else {
    return times_sigmoid<kActivation>(z, order);
  }
}

template <Activation kActivation, class V>
MS_OPS_INLINE V activate(V z) {
  if constexpr (kActivation == Activation::kNone) {
    return z;
  } else if constexpr (kActivation == Activation::kRelu) {
    return relu(z);
  } else {
    return smooth_activation<kActivation>(z, 0);
  }
}

/// `dout` times derivative number `order` >= 1 of the activation. relu passes dout where z is NaN.
template <Activation kActivation, class V>
MS_OPS_INLINE V activation_gradient(V dout, V z, int order) {
  if constexpr (kActivation == Activation::kRelu) {
    return order > 1 ? V{} : z <= 0 ? V{} : dout;
  } else {
    return dout * smooth_activation<kActivation>(z, order);
  }
}

}  // namespace ms_ops
