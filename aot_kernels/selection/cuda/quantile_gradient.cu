// quantile's derivatives. Sums are taken in a fixed order, so every run gives the same bits.

#include "blocks/rows/cuda/reduce.cuh"
#include "selection/quantile_gradient.h"

namespace ms_ops::selection::cuda {
namespace {

constexpr int kThreads = 256;

/// A thread for each slice.
template <class T>
__global__ void __launch_bounds__(kThreads, 1)
    slice_kernel(QuantileMaps<T> maps, bool scatters, double* sums) {
  const int64_t slice = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (slice < maps.slices()) scatters ? maps.scatter(slice, sums) : maps.gather(slice);
}

/// A block for each element of the gradient by q.
template <class T>
__global__ void __launch_bounds__(kThreads, 1) slope_kernel(QuantileMaps<T> maps) {
  const double sum = block_sum(maps.slope(blockIdx.x, threadIdx.x, kThreads));
  if (threadIdx.x == 0) maps.store_slope(blockIdx.x, sum);
}

template <class T>
void launch_slices(const QuantileMaps<T>& maps, bool scatters, Stream& stream) {
  if (scatters) stream.zero(maps.out.data, maps.problem.vmap_items * maps.out.item_size);
  double* sums =
      scatters && maps.sums_size() > 0 ? stream.scratch<double>(maps.sums_size()) : nullptr;
  stream.launch(slice_kernel<T>, {ceil_div(maps.slices(), kThreads), kThreads}, maps, scatters,
                sums);
}

template <class T>
void launch_slopes(const QuantileMaps<T>& maps, Stream& stream) {
  stream.launch(slope_kernel<T>, {maps.problem.vmap_items * maps.out.item_size, kThreads}, maps);
}

}  // namespace

void run(const QuantileScatter& problem, Stream& stream) {
  dispatch_maps(problem, [&](const auto& maps) { launch_slices(maps, true, stream); });
}

void run(const QuantileGather& problem, Stream& stream) {
  dispatch_maps(problem, [&](const auto& maps) { launch_slices(maps, false, stream); });
}

void run(const QuantileSlope& problem, Stream& stream) {
  dispatch_maps(problem, [&](const auto& maps) { launch_slopes(maps, stream); });
}

}  // namespace ms_ops::selection::cuda
