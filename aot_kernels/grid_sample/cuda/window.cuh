// Sums a smooth flow's gradients in shared memory. A block takes a tile of a dense grid, whose taps
// mostly fall in a small window of the image. Each pixel of the window then costs one atomic
// addition in global memory, where it would have cost one for each tap. A tap outside the window
// goes there directly, so any grid gets the right result.
#pragma once

#include "grid_sample/cuda/linear.cuh"

namespace ms_ops::grid_sample::cuda {

inline constexpr int kTilePoints = 256;

MS_OPS_INLINE constexpr int tile_side(int rank, int axis) {
  return rank == 2 ? (axis == 0 ? 32 : 8) : (axis == 0 ? 16 : 4);
}

/// Leaves room for the flow to bend the tile by some pixels.
MS_OPS_INLINE constexpr int window_side(int rank, int axis) {
  return rank == 2 ? (axis == 0 ? 48 : 16) : (axis == 0 ? 24 : 10);
}

/// How a dense grid is cut into tiles.
class Tiles {
 public:
  explicit Tiles(const Sampling& sampling) {
    for (int axis = 0; axis < sampling.rank; ++axis) {
      sizes_[axis] = static_cast<int>(sampling.point_sizes[axis]);
      counts_[axis] = Divisor<int>(ceil_div(sizes_[axis], tile_side(sampling.rank, axis)));
      per_sample *= counts_[axis].value();
    }
  }

  /// This thread's point, in a launch of a block for each group of each tile.
  template <int kRank>
  __device__ __forceinline__ Point own_point(const LinearSampling& sampling) const {
    const auto block = sampling.groups.divide(blockIdx.x);
    int tile = block.quotient, in_sample = 0, stride = 1;
    unsigned thread = threadIdx.x;
    bool exists = true;
    MS_OPS_UNROLL
    for (int axis = 0; axis < kRank; ++axis) {
      const auto along = counts_[axis].divide(tile);
      const int position =
          along.remainder * tile_side(kRank, axis) + thread % tile_side(kRank, axis);
      exists = exists && position < sizes_[axis];
      in_sample += min(position, sizes_[axis] - 1) * stride;
      stride *= sizes_[axis];
      tile = along.quotient;
      thread /= tile_side(kRank, axis);
    }
    return sampling.point_in(tile, in_sample, exists, block.remainder);
  }

  int64_t per_sample = 1;

 private:
  int sizes_[kMaxSpatialRank] = {};
  Divisor<int> counts_[kMaxSpatialRank];
};

/// A window for each of kChannels channels, centred on the pixel that the tile's middle point
/// reads. The whole block makes it and calls `flush`.
template <int kRank, int kChannels>
class Window {
  static constexpr int kCorners = Corners<kRank>::kCount;
  static constexpr int kCells =
      window_side(kRank, 0) * window_side(kRank, 1) * (kRank == 3 ? window_side(kRank, 2) : 1);

 public:
  __device__ __forceinline__ explicit Window(const Corners<kRank>& corners) {
    __shared__ float sums[kChannels * kCells];
    __shared__ uint32_t origin[kRank];
    sums_ = sums;
    for (int cell = threadIdx.x; cell < kChannels * kCells; cell += kTilePoints) sums[cell] = 0;
    if (threadIdx.x == middle_thread()) {
      MS_OPS_UNROLL
      for (int axis = 0; axis < kRank; ++axis) {
        origin[axis] = corners.index(0, axis) - window_side(kRank, axis) / 2;
      }
    }
    __syncthreads();
    MS_OPS_UNROLL
    for (int axis = 0; axis < kRank; ++axis) origin_[axis] = origin[axis];
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner) {
      uint32_t cell = 0;
      bool is_inside = corners.offsets[corner] != kOutside;
      MS_OPS_UNROLL
      for (int axis = kRank - 1; axis >= 0; --axis) {
        const uint32_t position = corners.index(corner, axis) - origin_[axis];
        is_inside = is_inside && position < static_cast<uint32_t>(window_side(kRank, axis));
        cell = cell * window_side(kRank, axis) + position;
      }
      cells_[corner] = is_inside ? cell : kOutside;
    }
  }

  /// False if the corner lies outside the window, and nothing was added.
  __device__ __forceinline__ bool add(int channel, int corner, float term) const {
    if (cells_[corner] == kOutside) return false;
    atomicAdd(sums_ + channel * kCells + cells_[corner], term);
    return true;
  }

  /// Adds the sums of the first kCount channels to their planes, and clears them.
  template <int kCount>
  __device__ __forceinline__ void flush(const LinearSampling& sampling, float* planes) const {
    __syncthreads();
    MS_OPS_NO_UNROLL
    for (unsigned cell = threadIdx.x; cell < kCells; cell += kTilePoints) {
      uint32_t offset = 0, rest = cell;
      MS_OPS_UNROLL
      for (int axis = 0; axis < kRank; ++axis) {
        const uint32_t position = origin_[axis] + rest % window_side(kRank, axis);
        offset += position * sampling.geometry.axes[axis].stride;
        rest /= window_side(kRank, axis);
      }
      MS_OPS_UNROLL
      for (int channel = 0; channel < kCount; ++channel) {
        // Only cells inside the image are ever added to.
        const float sum = sums_[channel * kCells + cell];
        if (sum == 0) continue;
        atomicAdd(planes + (channel * sampling.pixels + offset), sum);
        sums_[channel * kCells + cell] = 0;
      }
    }
    __syncthreads();
  }

 private:
  static MS_OPS_INLINE constexpr unsigned middle_thread() {
    unsigned thread = 0;
    for (int axis = kRank - 1; axis >= 0; --axis) {
      thread = thread * tile_side(kRank, axis) + tile_side(kRank, axis) / 2;
    }
    return thread;
  }

  float* sums_;
  uint32_t origin_[kRank], cells_[kCorners];
};

/// In place of a Window, where every tap goes to global memory.
struct NoWindow {
  template <int kRank>
  __device__ __forceinline__ explicit NoWindow(const Corners<kRank>&) {}
  __device__ __forceinline__ bool add(int, int, float) const { return false; }
  template <int kCount>
  __device__ __forceinline__ void flush(const LinearSampling&, float*) const {}
};

}  // namespace ms_ops::grid_sample::cuda
