// Sums in a fixed order. No float atomics, so every run gives the same bits.
#pragma once

#include "common/cuda/stream.cuh"
#include "common/math/math.h"

namespace ms_ops {

/// Every lane of a whole warp calls this, and gets the result of its own kWidth neighbouring lanes.
template <int kWidth = kWarpSize, class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
  MS_OPS_UNROLL
  for (int distance = kWidth / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

template <int kWidth = kWarpSize, class T>
__device__ __forceinline__ T warp_sum(T value) {
  return warp_reduce<kWidth>(value, [](T a, T b) { return a + b; });
}

/// Every thread of a one-axis block of whole warps calls this, and every thread gets the result.
template <class T, class Combine>
__device__ __forceinline__ T block_reduce(T value, T neutral, Combine combine) {
  __shared__ T of_warps[kWarpSize];
  const unsigned lane = threadIdx.x % kWarpSize;
  value = warp_reduce(value, combine);
  __syncthreads();  // an earlier call may still be reading
  if (lane == 0) of_warps[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  return warp_reduce(lane < blockDim.x / kWarpSize ? of_warps[lane] : neutral, combine);
}

template <class T>
__device__ __forceinline__ T block_sum(T value) {
  return block_reduce(value, T{}, [](T a, T b) { return a + b; });
}

/// Partial sums as an array (groups, outer, results, inner), to be summed over outer and inner.
struct PartialSums {
  int64_t groups, outer, results, inner;

  int64_t count() const { return groups * outer * results * inner; }
  /// Whether each result has just one partial sum, which then needs no second stage.
  bool are_final() const { return outer * inner == 1; }
};

namespace {

template <class Result>
struct ResultArray {
  Result* results;
  int64_t per_group;

  template <class Sum>
  __device__ __forceinline__ void operator()(int64_t group, int64_t result, Sum sum) const {
    results[group * per_group + result] = static_cast<Result>(sum);
  }
};

template <class Partial, class Write>
__global__ void __launch_bounds__(256)
    finish_sums_kernel(const Partial* __restrict__ partials, PartialSums layout, Write write) {
  const auto per_group = static_cast<unsigned>(layout.results);
  const auto inner = static_cast<unsigned>(layout.inner);
  const int64_t group = blockIdx.x / per_group, result = blockIdx.x % per_group;
  // Threads run along inner as far as it goes, and the rest along outer.
  const unsigned across = clamp(inner, 1u, blockDim.x), down = blockDim.x / across;
  Total<Partial> sum{};
  if (threadIdx.x < across * down) {
    for (int64_t row = threadIdx.x / across; row < layout.outer; row += down) {
      const Partial* run = partials + ((group * layout.outer + row) * per_group + result) * inner;
      for (unsigned i = threadIdx.x % across; i < inner; i += across) sum += run[i];
    }
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) write(group, result, sum);
}

/// The second stage of a reduction. Calls `write(group, result, sum)` on the device for each
/// result; the sum is zero where there are no partials.
template <class Partial, class Write>
void finish_sums(Stream& stream, const Partial* partials, const PartialSums& layout, Write write) {
  const unsigned threads = layout.outer * layout.inner > 128 ? 256 : kWarpSize;
  stream.launch(finish_sums_kernel<Partial, Write>, {layout.groups * layout.results, threads},
                partials, layout, write);
}

/// The same into an array (groups, results).
template <class Partial, class Result>
void finish_sums(Stream& stream, const Partial* partials, const PartialSums& layout,
                 Result* results) {
  finish_sums(stream, partials, layout, ResultArray<Result>{results, layout.results});
}

}  // namespace
}  // namespace ms_ops
