// quantile's derivatives. Sums are taken in a fixed order or in fixed point, so every run gives the
// same bits.

#include "blocks/rows/cuda/reduce.cuh"
#include "common/cuda/scatter.cuh"
#include "selection/quantile_gradient.h"

namespace ms_ops::selection::cuda {
namespace {

constexpr int kThreads = 256;

__device__ __forceinline__ int64_t own_index() {
  return int64_t{blockIdx.x} * kThreads + threadIdx.x;
}

/// A thread for each slice.
template <class T>
__global__ void __launch_bounds__(kThreads, 1) slice_kernel(QuantileMaps<T> maps) {
  if (own_index() < maps.slices()) maps.scatter(own_index(), nullptr);
}

template <class T>
Grid thread_for_each_quantile(const QuantileMaps<T>& maps) {
  return {ceil_div(maps.slices() * maps.problem.statistics.count, kThreads), kThreads};
}

template <class T>
__global__ void __launch_bounds__(kThreads, 1)
    share_kernel(QuantileMaps<T> maps, FixedPointSums<Compute<T>> dx) {
  const int64_t slice = own_index() % maps.slices(), number = own_index() / maps.slices();
  if (number >= maps.problem.statistics.count) return;
  const int64_t vmap_item = slice / maps.results(), result = slice % maps.results();
  const int64_t start = vmap_item * maps.out.item_size + maps.problem.layout.results.offset(result);
  maps.take_shares(vmap_item, result, number, [&](int64_t offset, double share) {
    dx.add(start + offset, static_cast<Compute<T>>(share));
  });
}

template <class T>
__global__ void __launch_bounds__(kThreads, 1) gather_kernel(QuantileMaps<T> maps) {
  const int64_t number = own_index() / maps.slices();
  if (number < maps.problem.statistics.count) maps.gather(own_index() % maps.slices(), number);
}

/// A block for each element of the gradient by q.
template <class T>
__global__ void __launch_bounds__(kThreads, 1) slope_kernel(QuantileMaps<T> maps) {
  const double sum = block_sum(maps.slope(blockIdx.x, threadIdx.x, kThreads));
  if (threadIdx.x == 0) maps.store_slope(blockIdx.x, sum);
}

template <class T>
void launch_scatter(const QuantileMaps<T>& maps, Stream& stream) {
  const int64_t quantiles = maps.problem.statistics.count;
  const int64_t size = maps.problem.vmap_items * maps.out.item_size;
  const bool are_few = quantiles <= maps.kFewQuantiles;
  if (choose_path(are_few, {{"thread_per_quantile"}, {"thread_per_slice", are_few}})) {
    stream.zero(maps.out.data, size);
    return stream.launch(slice_kernel<T>, {ceil_div(maps.slices(), kThreads), kThreads}, maps);
  }
  scatter_in_fixed_point<Compute<T>>(stream, maps.problem.out, size, quantiles, [&](auto sums) {
    stream.launch(share_kernel<T>, thread_for_each_quantile(maps), maps, sums);
  });
}

template <class T>
void launch_gather(const QuantileMaps<T>& maps, Stream& stream) {
  stream.launch(gather_kernel<T>, thread_for_each_quantile(maps), maps);
}

template <class T>
void launch_slopes(const QuantileMaps<T>& maps, Stream& stream) {
  stream.launch(slope_kernel<T>, {maps.problem.vmap_items * maps.out.item_size, kThreads}, maps);
}

}  // namespace

void run(const QuantileScatter& problem, Stream& stream) {
  dispatch_maps(problem, [&](const auto& maps) { launch_scatter(maps, stream); });
}

void run(const QuantileGather& problem, Stream& stream) {
  dispatch_maps(problem, [&](const auto& maps) { launch_gather(maps, stream); });
}

void run(const QuantileSlope& problem, Stream& stream) {
  dispatch_maps(problem, [&](const auto& maps) { launch_slopes(maps, stream); });
}

}  // namespace ms_ops::selection::cuda
