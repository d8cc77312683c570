// From a location to the four pixels that it reads and their weights. V is a scalar in a CUDA
// thread and a vector of samples on the CPU, whose lanes may lie in different levels.
#pragma once

#include "common/math/stencil.h"

namespace ms_ops::deformable_attention {

inline constexpr int kCorners = 4;
inline constexpr int32_t kMaxLevelSide = 1 << 29;

/// `start` is its first row in `value`. A level that does not fit there has a width of 0.
template <class Index>
struct Level {
  Index width, height, start;
};

template <class V>
class Sample {
  using C = Lane<V>;

 public:
  using Index = IntegersFor<int32_t, V>;
  using Rows = IntegersFor<uint32_t, V>;

  MS_OPS_INLINE Sample(V x, V y, const Level<Index>& level)
      : across_(on_axis(x, level.width)), down_(on_axis(y, level.height)) {
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner) {
      const int i = corner % 2, j = corner / 2;
      const Rows in_level = down_.offset[j] * bit_cast<Rows>(level.width) + across_.offset[i];
      rows[corner] =
          (bit_cast<Rows>(level.start) + in_level) | across_.outside[i] | down_.outside[j];
    }
  }

  /// Each corner's weight, differentiated along `directions` directions and, unless `by_axis` is
  /// negative, by that coordinate. `component(direction, axis)` reads the directions.
  template <class Component>
  MS_OPS_INLINE void corner_weights(int directions, Component component, int by_axis,
                                    V (&weights)[kCorners]) const {
    if (directions == 0) return product(by_axis == 0, by_axis == 1, weights);
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner) weights[corner] = V{};
    MS_OPS_NO_UNROLL
    for (int number = 0; number < 1 << directions; ++number) {
      const DerivativeTerm<V, 2> term(number, directions, component);
      V own[kCorners];
      product(term.orders[0] + (by_axis == 0), term.orders[1] + (by_axis == 1), own);
      MS_OPS_UNROLL
      for (int corner = 0; corner < kCorners; ++corner) weights[corner] += term.scale * own[corner];
    }
  }

  /// Each corner's row in `value`, or kOutside, which reads as 0.
  Rows rows[kCorners];

 private:
  /// Locates the point on an axis without an end, and then cuts that at the level's size. Where
  /// the level does not fit, the point has no position, and so NaN weights.
  static MS_OPS_INLINE AxisTaps<V, kLinear> on_axis(V location, Index size) {
    const Axis<C> endless{0, 1, 0.5, -kCubic, 2 * C{kMaxLevelSide}, 0, kMaxLevelSide, 0, 1};
    const V pixels = from_index<V>(size), scale = pixels > 0 ? pixels : splat<V>(NAN);
    AxisTaps<V, kLinear> taps = locate<kLinear>(location * scale, endless, Padding::kZeros);
    taps.slope *= scale;
    MS_OPS_UNROLL
    for (int tap = 0; tap < kLinear; ++tap) {
      taps.outside[tap] = taps.offset[tap] < bit_cast<Rows>(size) ? Rows{} : splat<Rows>(kOutside);
    }
    return taps;
  }

  MS_OPS_INLINE void product(int order_across, int order_down, V (&weights)[kCorners]) const {
    V across[kLinear], down[kLinear];
    tap_weights(across_, order_across, across);
    tap_weights(down_, order_down, down);
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner)
      weights[corner] = across[corner % 2] * down[corner / 2];
  }

  AxisTaps<V, kLinear> across_, down_;
};

/// The gradients of one sample's weight and location.
template <class V>
struct SampleGradients {
  V weight, location[2];

  /// `dots` holds each corner's pixel times dout, summed over the channels.
  template <class Component>
  MS_OPS_INLINE SampleGradients(const Sample<V>& sample, V attention_weight,
                                const V (&dots)[kCorners], int directions, Component component) {
    const auto combined = [&](int by_axis) {
      V weights[kCorners], sum{};
      sample.corner_weights(directions, component, by_axis, weights);
      MS_OPS_UNROLL
      for (int corner = 0; corner < kCorners; ++corner)
        sum = mul_add(weights[corner], dots[corner], sum);
      return sum;
    };
    weight = combined(-1);
    location[0] = attention_weight * combined(0);
    location[1] = attention_weight * combined(1);
  }
};

}  // namespace ms_ops::deformable_attention
