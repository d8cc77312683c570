#include "blocks/multi_tensor/cuda/batch.cuh"
#include "common/cuda/pack.cuh"
#include "moving_average/moving_average.h"

namespace ms_ops::moving_average::cuda {
namespace {

constexpr int kThreads = 256, kElementsPerThread = 8, kTileSize = kThreads * kElementsPerThread;
using Batch = TensorBatch<2, kTileSize>;

/// The pointers are at the tile, and `left` elements remain from there.
template <class A, class V>
__device__ __forceinline__ void update_tile(A* averages, const V* values, int left, double decay) {
  constexpr int kWidth = min(max(kPackSize<A>, kPackSize<V>), kElementsPerThread);
  constexpr int kPacks = kElementsPerThread / kWidth;
  Pack<A, kWidth> old[kPacks];
  Pack<V, kWidth> fresh[kPacks];
  MS_OPS_UNROLL
  for (int p = 0; p < kPacks; ++p) {
    const int at = (p * kThreads + threadIdx.x) * kWidth;
    if constexpr (!std::is_integral_v<A>) old[p] = load_pack<kWidth>(averages + at, left - at);
    fresh[p] = load_pack<kWidth>(values + at, left - at);
  }
  MS_OPS_UNROLL
  for (int p = 0; p < kPacks; ++p) {
    if constexpr (std::is_integral_v<A>) {
      old[p] = fresh[p];
    } else {
      const Blend<Compute<A>> blend(decay);
      MS_OPS_UNROLL
      for (int i = 0; i < kWidth; ++i) old[p].set(i, blend(old[p].get(i), fresh[p].get(i)));
    }
    const int at = (p * kThreads + threadIdx.x) * kWidth;
    store_pack(averages + at, old[p], left - at);
  }
}

__global__ void __launch_bounds__(kThreads)
    moving_average_kernel(Batch batch, const double* decay) {
  const Batch::Tile tile = batch.tile_of_block();
  const double checked_decay = is_valid_decay(*decay, tile.group.types[kAverages]) ? *decay : NAN;
  visit(tile.group, [&](auto* averages, const auto* values) {
    update_tile(averages + tile.begin, values + tile.begin, tile.count, checked_decay);
  });
}

}  // namespace

void run(const MovingAverage& problem, Stream& stream) {
  Batch::for_each(problem.stages, [&](const Batch& batch, int64_t blocks) {
    stream.launch(moving_average_kernel, {blocks, kThreads}, batch, problem.decay);
  });
}

}  // namespace ms_ops::moving_average::cuda
