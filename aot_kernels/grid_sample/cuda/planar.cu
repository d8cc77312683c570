// The tuned kernels that read the image where it lies. A thread takes its point through its
// channels, a few at a time, so a warp's accesses to the sampled values are contiguous.

#include "grid_sample/cuda/window.cuh"

namespace ms_ops::grid_sample::cuda {
namespace {

constexpr int kThreads = kTilePoints;

/// The channels whose 16 loads a thread has in flight together.
template <int kRank>
constexpr int kChannelTile = 16 >> kRank;

/// Calls `body(Constant<count>{})` for a count from 1 to kMost, and nothing for 0.
template <int kMost, class Body>
__device__ __forceinline__ void with_count(int count, Body body) {
  if (count == kMost) {
    body(Constant<kMost>{});
  } else if constexpr (kMost > 1) {
    with_count<kMost - 1>(count, body);
  }
}

/// Covers `channels` with calls of `body(Constant<count>{})`. The last tile is as wide as what is
/// left.
template <int kTile, class Body>
__device__ __forceinline__ void for_each_channel_tile(int channels, Body body) {
  MS_OPS_NO_UNROLL
  for (; channels >= kTile; channels -= kTile) body(Constant<kTile>{});
  with_count<kTile - 1>(channels, body);
}

/// Reads the corners in kCount planes, and moves `plane` past those.
template <int kCount, class T, int kRank>
__device__ __forceinline__ void read_corners(const T*& plane, int pixels,
                                             const Corners<kRank>& corners,
                                             float (&values)[kCount][1 << kRank]) {
  MS_OPS_UNROLL
  for (int corner = 0; corner < corners.kCount; ++corner) {
    const bool is_inside = corners.offsets[corner] != kOutside;
    const T* tap = plane + corners.offsets[corner];
    MS_OPS_UNROLL
    for (int channel = 0; channel < kCount; ++channel, tap += pixels) {
      values[channel][corner] = widen(is_inside ? *tap : T{});
    }
  }
  plane += kCount * pixels;
}

template <class T, int kRank>
__global__ void __launch_bounds__(kThreads)
    planar_sample_kernel(LinearSampling sampling, const T* __restrict__ image,
                         T* __restrict__ out) {
  const Point at = sampling.own_point<kThreads>();
  if (!at.exists) return;
  const Corners<kRank> corners(sampling, at);
  const T* plane = image + sampling.plane_offset(at);
  T* value = out + sampling.value_offset(at);
  for_each_channel_tile<kChannelTile<kRank>>(at.channels, [&](auto count) {
    constexpr int kCount = decltype(count)::value;
    float pixels[kCount][1 << kRank];
    read_corners(plane, sampling.pixels, corners, pixels);
    MS_OPS_UNROLL
    for (int channel = 0; channel < kCount; ++channel, value += sampling.points.value()) {
      float sum = 0;
      MS_OPS_UNROLL
      for (int corner = 0; corner < corners.kCount; ++corner) {
        sum = mul_add(corners.weight(corner), pixels[channel][corner], sum);
      }
      *value = narrow<T>(sum);
    }
  });
}

/// `dimage` starts as zeros.
template <class T, int kRank, Wanted kWanted, bool kInWindows>
__global__ void __launch_bounds__(kThreads, kRank == 2 && !kInWindows ? 4 : 2)
    planar_gradient_kernel(LinearSampling sampling, Tiles tiles, const T* __restrict__ image,
                           const T* __restrict__ dout, float* dimage, GridGradientTarget dgrid) {
  constexpr int kTile = kChannelTile<kRank>, kCorners = Corners<kRank>::kCount;
  const Point at = kInWindows ? tiles.own_point<kRank>(sampling) : sampling.own_point<kThreads>();
  const Corners<kRank> corners(sampling, at);
  const std::conditional_t<kInWindows, Window<kRank, kTile>, NoWindow> window(corners);
  [[maybe_unused]] const T* plane = image + sampling.plane_offset(at);
  [[maybe_unused]] float* dplane = dimage + sampling.plane_offset(at);
  const T* gradient = dout + sampling.value_offset(at);
  [[maybe_unused]] float dots[kCorners] = {};
  for_each_channel_tile<kTile>(at.channels, [&](auto count) {
    constexpr int kCount = decltype(count)::value;
    float gradients[kCount];
    MS_OPS_UNROLL
    for (int channel = 0; channel < kCount; ++channel, gradient += sampling.points.value()) {
      gradients[channel] = widen(*gradient);
    }
    if constexpr ((kWanted & kGrid) != 0) {
      float pixels[kCount][kCorners];
      read_corners(plane, sampling.pixels, corners, pixels);
      MS_OPS_UNROLL
      for (int channel = 0; channel < kCount; ++channel) {
        MS_OPS_UNROLL
        for (int corner = 1; corner < kCorners; ++corner) {
          const float difference = pixels[channel][corner] - pixels[channel][0];
          dots[corner] = mul_add(gradients[channel], difference, dots[corner]);
        }
      }
    }
    if constexpr ((kWanted & kImage) != 0) {
      MS_OPS_UNROLL
      for (int corner = 0; corner < kCorners; ++corner) {
        const uint32_t offset = corners.offsets[corner];
        if (offset == kOutside) continue;
        MS_OPS_UNROLL
        for (int channel = 0; channel < kCount; ++channel) {
          const float term = corners.weight(corner) * gradients[channel];
          if (window.add(channel, corner, term)) continue;
          atomicAdd(dplane + (channel * sampling.pixels + offset), term);
        }
      }
      window.template flush<kCount>(sampling, dplane);
      dplane += kCount * sampling.pixels;
    }
  });
  if constexpr ((kWanted & kGrid) != 0) dgrid.write(at, corners, dots);
}

template <class T, int kRank>
auto gradient_kernel_for(Wanted wanted, bool in_windows) {
  if (wanted == kGrid) return planar_gradient_kernel<T, kRank, kGrid, false>;
  if (wanted == kImage) {
    return in_windows ? planar_gradient_kernel<T, kRank, kImage, true>
                      : planar_gradient_kernel<T, kRank, kImage, false>;
  }
  return in_windows ? planar_gradient_kernel<T, kRank, kBoth, true>
                    : planar_gradient_kernel<T, kRank, kBoth, false>;
}

}  // namespace

void sample_planar(const GridSample& problem, Stream& stream) {
  dispatch_linear(problem.sampling, [&](auto tag, auto rank) {
    using T = TypeOf<decltype(tag)>;
    constexpr int kRank = decltype(rank)::value;
    const LinearSampling sampling(problem.sampling, kChannelTile<kRank>);
    stream.launch(planar_sample_kernel<T, kRank>, sampling.point_by_point(kThreads), sampling,
                  problem.sampling.image.as<T>().data, problem.out.as<T>().data);
  });
}

void differentiate_planar(const Backward& problem, bool in_windows, Stream& stream) {
  const Sampling& call = problem.sampling;
  const int64_t image_size = problem.dimage ? call.vmap_items * call.image.item_size : 0;
  // Half types are summed in float32, and rounded once.
  const bool rounds = problem.dimage && is_half(call.image.type);
  float* sums = rounds           ? stream.scratch<float>(image_size)
                : problem.dimage ? problem.dimage->as<float>().data
                                 : nullptr;
  stream.zero(sums, image_size);
  dispatch_linear(call, [&](auto tag, auto rank) {
    using T = TypeOf<decltype(tag)>;
    constexpr int kRank = decltype(rank)::value;
    const LinearSampling sampling(call, kChannelTile<kRank>);
    const Tiles tiles(call);
    const GridGradientTarget dgrid(problem, sampling, stream);
    const Grid by_tiles{call.samples() * tiles.per_sample * sampling.groups.value(), kThreads};
    stream.launch(gradient_kernel_for<T, kRank>(wanted_of(problem), in_windows),
                  in_windows ? by_tiles : sampling.point_by_point(kThreads), sampling, tiles,
                  call.image.as<T>().data, problem.dout.as<T>().data, sums, dgrid);
    dgrid.finish(problem, stream);
  });
  if (rounds) round_sums(sums, image_size, *problem.dimage, stream);
}

}  // namespace ms_ops::grid_sample::cuda
