// From a point's coordinates to the pixels that it reads (its taps) and their weights. V is a
// scalar in a CUDA thread and a vector of points on the CPU.
//
// Interpolation is separable, so everything is worked out for one axis at a time. A derivative by
// the grid is a sum of separable terms, each with its own order of differentiation on each axis.
#pragma once

#include <limits>

#include "common/math/math.h"

namespace ms_ops {

enum class Padding { kZeros, kBorder, kReflection, kCircular, kConstant };

inline constexpr int kMaxSpatialRank = 3;

/// Taps along one axis.
inline constexpr int kNearest = 1, kLinear = 2, kCubic = 4;

/// The offset of a tap that lies outside the image.
inline constexpr uint32_t kOutside = ~0u;

MS_OPS_INLINE constexpr int power(int base, int exponent) {
  int result = 1;
  for (; exponent > 0; --exponent) result *= base;
  return result;
}

template <class C>
struct Axis {
  /// The position in pixels is (coordinate + shift) * scale - offset.
  C shift, scale, offset;
  /// Nothing changes beyond these positions, unless the padding repeats.
  C low, high;
  /// Where reflection's first mirror stands: at 0 or -0.5.
  C mirror;
  /// `period` is the distance at which circular or reflected padding repeats.
  int32_t size, period;
  uint32_t stride;
};

/// An image's axes, x first.
template <class C>
struct Geometry {
  Axis<C> axes[kMaxSpatialRank];
  Padding padding;
};

#ifdef MS_OPS_ISA
/// One 32-bit integer of type I for each lane of V.
template <class I, class V>
using IntegersFor = VecN<I, kLanes<Lane<V>>>;

template <class V>
MS_OPS_INLINE IntegersFor<int32_t, V> to_index(V whole) {
  return __builtin_convertvector(whole, IntegersFor<int32_t, V>);
}

template <class V>
MS_OPS_INLINE V from_index(IntegersFor<int32_t, V> index) {
  return __builtin_convertvector(index, V);
}

/// A condition for the lanes of V, from flags that are 0 or all ones.
template <class V>
MS_OPS_INLINE MaskOf<V> as_mask(IntegersFor<uint32_t, V> flags) {
  return __builtin_convertvector(flags != 0, MaskOf<V>) < 0;
}

/// std::fmod, exactly, for a distance >= 0 and a whole period.
template <class V>
MS_OPS_INLINE V phase_of(V distance, Lane<V> period) {
  V phase = distance;
  if (__builtin_expect(!any_lane(distance >= kNoFraction<Lane<V>> / 2), true)) {
    phase -= round_down(distance / period) * period;
  } else {
#ifdef __FP_FAST_FMA
    // The remainder of a rounded quotient is exact if it is fused. Each turn removes about as many
    // bits as the type has digits.
    while (any_lane(abs(phase) >= period)) {
      phase = mul_add(round_even(phase / period), splat<V>(-period), phase);
    }
#else
    for (int lane = 0; lane < kLanes<Lane<V>>; ++lane) phase[lane] = std::fmod(phase[lane], period);
#endif
  }
  return phase < 0 ? phase + period : phase;
}
#else
template <class I, class V>
using IntegersFor = I;

template <class V>
MS_OPS_INLINE int32_t to_index(V whole) {
  return static_cast<int32_t>(whole);
}

template <class V>
MS_OPS_INLINE V from_index(int32_t index) {
  return static_cast<V>(index);
}

template <class V>
MS_OPS_INLINE bool as_mask(uint32_t flag) {
  return flag != 0;
}

template <class V>
MS_OPS_INLINE V phase_of(V distance, V period) {
  return std::fmod(distance, period);
}
#endif

/// A point on one axis.
template <class V, int kTaps>
struct AxisTaps {
  using Offsets = IntegersFor<uint32_t, V>;

  /// The distance past the pixel before the point, and its derivative by the coordinate. Both are
  /// NaN where the point has no position.
  V fraction, slope;
  /// Summed over the axes, then or-ed with every axis's `outside`, which is 0 or kOutside.
  Offsets offset[kTaps], outside[kTaps];
};

template <class V>
struct Position {
  V pixels, slope;
};

/// Applies what the padding does to a whole point. The rest it does to each tap: all of circular
/// padding, and all paddings of cubic interpolation.
template <int kTaps, class V>
MS_OPS_INLINE Position<V> position_of(V coordinate, const Axis<Lane<V>>& axis, Padding padding) {
  using C = Lane<V>;
  const V largest = splat<V>(std::numeric_limits<C>::max());
  V x = (coordinate + axis.shift) * axis.scale - axis.offset, slope = splat<V>(axis.scale);
  // An aligned axis of one pixel has no extent, but infinity must still lie outside it.
  if (axis.scale == 0) x = abs(coordinate) <= largest ? V{} : coordinate;

  if (padding == Padding::kReflection || padding == Padding::kCircular) {
    // Overflow leaves a finite coordinate finite, and an infinite one has no phase.
    x = clamp(x, -largest, largest) + coordinate * C{0};
    if (padding == Padding::kCircular || kTaps == kCubic) return {x, slope};
    const auto period = static_cast<C>(axis.period);
    const V distance = x - axis.mirror, phase = phase_of(abs(distance), period);
    const V back = period - phase;
    x = min(phase, back) + axis.mirror;
    slope = distance < 0 ? -slope : slope;
    slope = phase < back ? slope : -slope;
  }
  slope = x > axis.low ? slope : V{};
  slope = x < axis.high ? slope : V{};
  return {clamp(x, splat<V>(axis.low), splat<V>(axis.high)), slope};
}

template <int kTaps, class V>
MS_OPS_INLINE AxisTaps<V, kTaps> locate(V coordinate, const Axis<Lane<V>>& axis, Padding padding) {
  using C = Lane<V>;
  using Index = IntegersFor<int32_t, V>;
  using Offsets = IntegersFor<uint32_t, V>;
  constexpr int kTapsBefore = kTaps == kCubic;

  const Position<V> position = position_of<kTaps>(coordinate, axis, padding);
  const V whole = kTaps == kNearest ? round_even(position.pixels) : round_down(position.pixels);
  AxisTaps<V, kTaps> taps;
  taps.fraction = position.pixels - whole;
  taps.slope = position.slope + taps.fraction * C{0};

  const bool reflects = kTaps == kCubic && padding == Padding::kReflection;
  const bool clamps = kTaps == kCubic && padding == Padding::kBorder;
  const bool wraps = reflects || padding == Padding::kCircular;
  if (!wraps && !clamps) {
    const Index first = to_index(whole == whole ? whole : splat<V>(-2 * kCubic)) - kTapsBefore;
    MS_OPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      const auto index = bit_cast<Offsets>(first + tap);
      taps.offset[tap] = index * axis.stride;
      taps.outside[tap] =
          index < static_cast<uint32_t>(axis.size) ? Offsets{} : splat<Offsets>(kOutside);
    }
    return taps;
  }

  V start = whole == whole ? whole : V{};
  if (wraps) {
    const V phase = phase_of(abs(start), static_cast<C>(axis.period));
    start = start < 0 ? -phase : phase;
  }
  Index next = to_index(start) - kTapsBefore;
  if (wraps) next = next < 0 ? next + axis.period : next;
  const Index last = splat<Index>(axis.size - 1);
  const int32_t turn = axis.period - (axis.mirror < 0);
  MS_OPS_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) {
    const Index index = reflects ? min(next, turn - next) : next;
    taps.offset[tap] = bit_cast<Offsets>(clamp(index, Index{}, last)) * axis.stride;
    taps.outside[tap] = bit_cast<Offsets>(to_index(whole == whole ? V{} : splat<V>(-1)));
    next += 1;
    if (wraps) next = next < axis.period ? next : Index{};
  }
  return taps;
}

/// Derivative number `order` by u of the cubic's weights for the taps at distances 1 + u and u.
template <class V>
MS_OPS_INLINE void cubic_weights(V u, int order, V& far, V& near) {
  using C = Lane<V>;
  constexpr C a = -0.75;
  if (order == 0) {
    far = a * u * (1 - u) * (1 - u);
    near = ((a + 2) * u - (a + 3)) * u * u + 1;
  } else if (order == 1) {
    far = a * (1 - u) * (1 - 3 * u);
    near = (3 * (a + 2) * u - 2 * (a + 3)) * u;
  } else if (order == 2) {
    far = 6 * a * u - 4 * a;
    near = 6 * (a + 2) * u - 2 * (a + 3);
  } else {
    far = splat<V>(order == 3 ? 6 * a : 0);
    near = splat<V>(order == 3 ? 6 * (a + 2) : 0);
  }
}

/// Derivative number `order` of each tap's weight by the axis's coordinate.
template <class V, int kTaps>
MS_OPS_INLINE void tap_weights(const AxisTaps<V, kTaps>& taps, int order, V (&weights)[kTaps]) {
  const V t = taps.fraction;
  // The chain rule's factors for t and for 1 - t, as far as the weights' degree.
  V by_t = splat<V>(1), by_rest = by_t;
  MS_OPS_UNROLL
  for (int step = 0; step < kTaps - 1; ++step) {
    if (step < order) by_t *= taps.slope, by_rest *= -taps.slope;
  }

  if constexpr (kTaps == kNearest) {
    weights[0] = t * Lane<V>{0} + splat<V>(order == 0);
  } else if constexpr (kTaps == kLinear) {
    weights[0] = by_rest * (order == 0 ? 1 - t : splat<V>(order == 1));
    weights[1] = by_t * (order == 0 ? t : splat<V>(order == 1));
  } else {
    cubic_weights(t, order, weights[0], weights[1]);
    cubic_weights(1 - t, order, weights[3], weights[2]);
    weights[0] *= by_t, weights[1] *= by_t, weights[2] *= by_rest, weights[3] *= by_rest;
  }
}

/// The weight that constant padding's value has at a point, which is the sum of the weights of the
/// taps outside the image; or its derivative of order `order_on(axis)`. The taps themselves read 0.
///
/// The result is exactly 0 where no tap outside has any weight, and exactly 1 (or 0, if it is
/// differentiated) where none inside has. So the fill may be infinite, and is not rounded.
template <class V, int kRank, int kTaps, class OrderOn>
MS_OPS_INLINE V fill_weight(const AxisTaps<V, kTaps> (&axes)[kRank], OrderOn order_on) {
  // Over the axes so far: the weight of all taps, of those inside, and of those outside.
  V all = splat<V>(1), inside = all, outside{};
  MS_OPS_UNROLL
  for (int axis = 0; axis < kRank; ++axis) {
    V weights[kTaps], in{}, out{};
    tap_weights(axes[axis], order_on(axis), weights);
    MS_OPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      const auto is_outside = as_mask<V>(axes[axis].outside[tap]);
      in += is_outside ? V{} : weights[tap];
      out += is_outside ? weights[tap] : V{};
    }
    const V total = splat<V>(order_on(axis) == 0);
    outside = outside * total + inside * out;
    inside *= out == 0 ? total : in;
    all *= total;
  }
  return inside == 0 ? all : outside;
}

/// `weight * value`, where a weight of 0 does not read the value. Adding -0.0 changes no number.
template <class V>
MS_OPS_INLINE V weighted_fill(V weight, V value) {
  return weight == 0 ? splat<V>(-0.0) : weight * value;
}

/// A derivative along n directions has rank^n terms, one for each choice of an axis per direction.
template <class V, int kRank>
struct DerivativeTerm {
  int orders[kRank] = {};
  V scale = splat<V>(1);

  /// Term number `number`. `component(direction, axis)` reads the directions.
  template <class Component>
  MS_OPS_INLINE DerivativeTerm(int number, int directions, Component component) {
    MS_OPS_NO_UNROLL
    for (int direction = 0; direction < directions; ++direction, number /= kRank) {
      scale *= component(direction, number % kRank);
      MS_OPS_UNROLL
      for (int axis = 0; axis < kRank; ++axis) orders[axis] += axis == number % kRank;
    }
  }
};

}  // namespace ms_ops
