// What the planar and the staged kernels share. A thread owns one point in one group of channels.
#pragma once

#include "common/cuda/any_type.cuh"
#include "common/cuda/divisor.cuh"
#include "grid_sample/cuda/paths.cuh"

namespace ms_ops::grid_sample::cuda {

struct Point {
  /// `number` counts through all the samples. A thread past the last point repeats one that exists.
  int number, sample, in_sample;
  bool exists;
  int group, first_channel, channels;
};

/// A call, in 32-bit numbers.
struct LinearSampling {
  Geometry<float> geometry;
  const void* grid;
  DType grid_type;
  int channels, pixels, all_points, group_size;
  /// 1, or 0 if all samples share one image.
  int images_per_sample;
  Divisor<int> points, groups;

  /// Takes as few groups of channels as fill the device and keep a sum over one of them exact
  /// enough.
  LinearSampling(const Sampling& sampling, int channels_at_a_time)
      : geometry(sampling.geometry<float>()), grid(sampling.grid.data),
        grid_type(sampling.grid.type), channels(sampling.channels), pixels(sampling.pixels),
        all_points(sampling.samples() * sampling.points),
        images_per_sample(sampling.samples_per_image() == 1), points(sampling.points) {
    constexpr int64_t kThreadsToFillDevice = kMultiprocessors * 1024;
    const int64_t wanted = max(ceil_div(kThreadsToFillDevice, all_points),
                               ceil_div(sampling.channels, kLongestNarrowSum));
    group_size = round_up(ceil_div(channels, wanted), channels_at_a_time);
    groups = Divisor<int>(ceil_div(channels, group_size));
  }

  Grid point_by_point(int threads) const {
    return {int64_t{ceil_div(all_points, threads)} * groups.value(), dim3(threads)};
  }

  /// This thread's point, in a launch on `point_by_point(kThreads)`.
  template <int kThreads>
  __device__ __forceinline__ Point own_point() const {
    const auto [block, group] = groups.divide(blockIdx.x);
    const int wanted = block * kThreads + threadIdx.x, number = min(wanted, all_points - 1);
    const auto [sample, in_sample] = points.divide(number);
    return point_in(sample, in_sample, wanted < all_points, group);
  }

  __device__ __forceinline__ Point point_in(int sample, int in_sample, bool exists,
                                            int group) const {
    const int first = group * group_size;
    return {sample * points.value() + in_sample, sample, in_sample, exists, group, first,
            min(channels - first, group_size)};
  }

  /// The point's first value, in a tensor shaped like the sampled values.
  __device__ __forceinline__ int64_t value_offset(const Point& at) const {
    return int64_t{at.sample} * (channels * points.value()) +
           (at.first_channel * points.value() + at.in_sample);
  }

  /// The point's first plane, in a tensor shaped like the image.
  __device__ __forceinline__ int64_t plane_offset(const Point& at) const {
    return int64_t{at.sample * images_per_sample} * (channels * pixels) + at.first_channel * pixels;
  }
};

/// The pixels around a point. Bit i of a corner's number says which of the two it has on axis i.
template <int kRank>
class Corners {
 public:
  static constexpr int kCount = 1 << kRank;

  __device__ __forceinline__ Corners(const LinearSampling& sampling, const Point& at) {
    float coordinates[kRank];
    load_as(sampling.grid, sampling.grid_type, at.number * kRank, coordinates);
    MS_OPS_UNROLL
    for (int axis = 0; axis < kRank; ++axis) {
      Axis<float> in_pixels = sampling.geometry.axes[axis];
      in_pixels.stride = 1;
      axes_[axis] = locate<kLinear>(coordinates[axis], in_pixels, sampling.geometry.padding);
    }
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCount; ++corner) {
      uint32_t offset = index(corner, 0), outside = at.exists ? 0 : kOutside;
      MS_OPS_UNROLL
      for (int axis = 0; axis < kRank; ++axis) {
        if (axis > 0) offset += index(corner, axis) * sampling.geometry.axes[axis].stride;
        outside |= axes_[axis].outside[corner >> axis & 1];
      }
      offsets[corner] = offset | outside;
    }
  }

  __device__ __forceinline__ uint32_t index(int corner, int axis) const {
    return axes_[axis].offset[corner >> axis & 1];
  }

  /// Or its derivative by the coordinate `by_axis`.
  __device__ __forceinline__ float weight(int corner, int by_axis = -1) const {
    float product = 1;
    MS_OPS_UNROLL
    for (int axis = 0; axis < kRank; ++axis) {
      float weights[kLinear];
      tap_weights(axes_[axis], axis == by_axis, weights);
      product *= weights[corner >> axis & 1];
    }
    return product;
  }

  /// Within a plane, or kOutside.
  uint32_t offsets[kCount];

 private:
  AxisTaps<float, kLinear> axes_[kRank];
};

/// Where the grid's gradient goes: to `dgrid`, or for several groups to an array (groups, points,
/// rank) that `finish` adds up.
class GridGradientTarget {
 public:
  GridGradientTarget(const Backward& problem, const LinearSampling& sampling, Stream& stream)
      : size_(sampling.all_points * problem.sampling.rank), groups_(sampling.groups.value()) {
    if (!problem.dgrid) return;
    target_ = groups_ == 1
                  ? *problem.dgrid
                  : Output{stream.scratch<float>(int64_t{groups_} * size_), DType::kFloat32, 0, {}};
  }

  void finish(const Backward& problem, Stream& stream) const {
    if (problem.dgrid && groups_ > 1)
      sum_groups(target_, groups_, size_, size_, *problem.dgrid, stream);
  }

  /// `dots` holds, for each corner, the sum over channels of dout times that corner's pixel less
  /// the first corner's. The weights' derivatives sum to 0, so taking the first from all of them
  /// changes nothing but the digits that an image's offset would cost. The whole warp calls this.
  template <int kRank>
  __device__ __forceinline__ void write(const Point& at, const Corners<kRank>& corners,
                                        const float (&dots)[1 << kRank]) const {
    float slopes[kRank] = {};
    MS_OPS_UNROLL
    for (int axis = 0; axis < kRank; ++axis) {
      MS_OPS_UNROLL
      for (int corner = 1; corner < corners.kCount; ++corner) {
        slopes[axis] = mul_add(corners.weight(corner, axis), dots[corner], slopes[axis]);
      }
    }
    // The lanes trade values, so that each store of the warp is contiguous and fills its sectors.
    const int own_start = at.exists ? at.number * kRank : -1;
    MS_OPS_UNROLL
    for (int turn = 0; turn < kRank; ++turn) {
      const unsigned element = turn * kWarpSize + threadIdx.x % kWarpSize;
      const int owner = element / kRank, wanted_axis = element % kRank;
      float slope = 0;
      MS_OPS_UNROLL
      for (int axis = 0; axis < kRank; ++axis) {
        const float owners = __shfl_sync(kAllLanes, slopes[axis], owner);
        slope = axis == wanted_axis ? owners : slope;
      }
      const int start = __shfl_sync(kAllLanes, own_start, owner);
      if (start < 0) continue;
      store_as(target_.data, target_.type, int64_t{at.group} * size_ + (start + wanted_axis),
               slope);
    }
  }

 private:
  int size_, groups_;
  Output target_;
};

/// Calls `body(Tag<T>{}, Constant<rank>{})`.
template <class Body>
void dispatch_linear(const Sampling& sampling, Body body) {
  dispatch_stored<float>(sampling.image.type, [&](auto tag) {
    dispatch_value<2, 3>(sampling.rank, [&](auto rank) { body(tag, rank); });
  });
}

/// Which gradients a kernel computes.
enum Wanted { kImage = 1, kGrid = 2, kBoth = 3 };

inline Wanted wanted_of(const Backward& problem) {
  return !problem.dgrid ? kImage : !problem.dimage ? kGrid : kBoth;
}

}  // namespace ms_ops::grid_sample::cuda
