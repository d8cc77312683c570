// What the general kernels share. A thread takes one point through a group of channels, so it works
// out coordinates once for them all, and a warp's accesses to the sampled values are contiguous.
#pragma once

#include "common/cuda/any_type.cuh"
#include "common/cuda/divisor.cuh"
#include "grid_sample/cuda/paths.cuh"

namespace ms_ops::grid_sample::cuda {

inline constexpr int kPointThreads = 128;

/// The most channels that a thread takes at once.
inline constexpr int kLargestChannelTile = 4;

/// The blocks that a multiprocessor must hold at once, which gives a thread 128 or 255 registers.
/// Left to itself the compiler spills a few to fit one block more.
template <class C, int kTaps>
inline constexpr int kLeastBlocks = sizeof(C) == 8 || kTaps == kCubic ? 2 : 4;

/// `values[index]`, without the run-time index that would move the array out of the registers.
template <class Value, int kCount>
__device__ __forceinline__ Value pick(const Value (&values)[kCount], int index) {
  Value picked = values[0];
  MS_OPS_UNROLL
  for (int i = 1; i < kCount; ++i) picked = index == i ? values[i] : picked;
  return picked;
}

__device__ __forceinline__ int64_t thread_number() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

/// One thread for each of `count` things.
inline Grid threads_for(int64_t count) { return {ceil_div(count, kPointThreads), kPointThreads}; }

/// A thread's share of the work.
struct Place {
  int64_t sample, vmap_item, in_batch, point, group, first_channel;
  int channels;
};

template <class C>
struct Points {
  Geometry<C> geometry;
  Input grid, directions[kMaxDirections];
  int direction_count, terms, group_size;
  bool shares_image;
  int64_t channels, pixels, threads;
  Divisor<int64_t> points, groups, batch;

  /// Takes as few groups as fill the device and keep a sum over one of them exact enough.
  explicit Points(const Sampling& sampling)
      : geometry(sampling.geometry<C>()), grid(sampling.grid),
        direction_count(sampling.direction_count), terms(sampling.terms()),
        shares_image(sampling.shares_image), channels(sampling.channels), pixels(sampling.pixels),
        points(sampling.points), batch(sampling.batch) {
    for (int index = 0; index < direction_count; ++index) {
      directions[index] = sampling.directions[index];
    }
    const int64_t all_points = sampling.samples() * sampling.points;
    const int64_t wanted = max(ceil_div(kBlocksToFillDevice * kPointThreads, all_points),
                               ceil_div(channels, kLongestNarrowSum));
    group_size = static_cast<int>(round_up(ceil_div(channels, wanted), kLargestChannelTile));
    groups = Divisor<int64_t>(ceil_div(channels, group_size));
    threads = all_points * groups.value();
  }

  /// For a thread whose number is below `threads`.
  __device__ __forceinline__ Place place(int64_t thread = thread_number()) const {
    const auto by_point = points.divide(thread);
    const auto by_group = groups.divide(by_point.quotient);
    const auto by_item = batch.divide(by_group.quotient);
    const int64_t first = by_group.remainder * group_size;
    return {by_group.quotient,
            by_item.quotient,
            by_item.remainder,
            by_point.remainder,
            by_group.remainder,
            first,
            static_cast<int>(min<int64_t>(channels - first, group_size))};
  }

  /// The thread's first value, within one item of a tensor shaped like the sampled values.
  __device__ __forceinline__ int64_t value_offset(const Place& at) const {
    return (at.in_batch * channels + at.first_channel) * points.value() + at.point;
  }

  /// The thread's first channel, within one item of a tensor shaped like the image.
  __device__ __forceinline__ int64_t plane_offset(const Place& at) const {
    return ((shares_image ? 0 : at.in_batch * channels) + at.first_channel) * pixels;
  }

  template <int kRank, int kTaps>
  __device__ __forceinline__ void find_taps(const Place& at,
                                            AxisTaps<C, kTaps> (&axes)[kRank]) const {
    const int64_t first = start_of<kRank>(grid, at);
    MS_OPS_UNROLL
    for (int axis = 0; axis < kRank; ++axis) {
      axes[axis] = locate<kTaps>(load_as<C>(grid.data, grid.type, first + axis),
                                 geometry.axes[axis], geometry.padding);
    }
  }

  template <int kRank, bool kDirected = true>
  __device__ __forceinline__ DerivativeTerm<C, kRank> term(const Place& at, int number) const {
    return DerivativeTerm<C, kRank>(
        number, kDirected ? direction_count : 0, [&](int index, int axis) {
          const Input& direction = directions[index];
          return load_as<C>(direction.data, direction.type, start_of<kRank>(direction, at) + axis);
        });
  }

 private:
  template <int kRank>
  __device__ __forceinline__ int64_t start_of(const Input& like_grid, const Place& at) const {
    return like_grid.map(at.vmap_item) * like_grid.item_size +
           (at.in_batch * points.value() + at.point) * kRank;
  }
};

/// Each axis's weights in a term, after `further` more derivatives. Axis 0 takes the term's scale.
template <class C, int kRank, int kTaps>
__device__ __forceinline__ void term_weights(const AxisTaps<C, kTaps> (&axes)[kRank],
                                             const DerivativeTerm<C, kRank>& term, int further,
                                             C (&weights)[kRank][kTaps]) {
  MS_OPS_UNROLL
  for (int axis = 0; axis < kRank; ++axis) {
    tap_weights(axes[axis], term.orders[axis] + further, weights[axis]);
  }
  MS_OPS_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) weights[0][tap] *= term.scale;
}

/// Calls `visit(offset, weight)` for each tap inside the image. Those who call it add atomically,
/// which sets the pace, so the loop need not be unrolled.
template <class C, int kRank, int kTaps, class Visit>
__device__ __forceinline__ void for_each_tap(const AxisTaps<C, kTaps> (&axes)[kRank],
                                             const C (&weights)[kRank][kTaps], Visit visit) {
  constexpr int kStencilSize = power(kTaps, kRank);
  MS_OPS_NO_UNROLL
  for (int tap = 0; tap < kStencilSize; ++tap) {
    uint32_t offset = 0, outside = 0;
    C weight = 1;
    MS_OPS_UNROLL
    for (int axis = 0, rest = tap; axis < kRank; ++axis, rest /= kTaps) {
      offset += pick(axes[axis].offset, rest % kTaps);
      outside |= pick(axes[axis].outside, rest % kTaps);
      weight *= pick(weights[axis], rest % kTaps);
    }
    if (!outside) visit(offset, weight);
  }
}

}  // namespace ms_ops::grid_sample::cuda
