// One launch covers as many tensors as its parameters can describe, so nothing is copied to the
// device. A block finds its tensor by bisection, and takes a tile of it.

#include "common/cuda/pack.cuh"
#include "common/cuda/stream.cuh"
#include "moving_average/moving_average.h"

namespace ms_ops::moving_average::cuda {
namespace {

constexpr int kThreads = 256, kElementsPerThread = 8, kTileSize = kThreads * kElementsPerThread;
constexpr int kPairsPerLaunch = 112;

struct Batch {
  int count = 0;
  unsigned first_blocks[kPairsPerLaunch];
  Pair pairs[kPairsPerLaunch];
};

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
  int number = 0;
  for (int end = batch.count; end - number > 1;) {
    const int middle = (number + end) / 2;
    const bool is_before = blockIdx.x < batch.first_blocks[middle];
    number = is_before ? number : middle;
    end = is_before ? middle : end;
  }
  const Pair pair = batch.pairs[number];
  const int64_t first = int64_t{blockIdx.x - batch.first_blocks[number]} * kTileSize;
  const auto left = static_cast<int>(min<int64_t>(pair.size - first, kTileSize));
  const double checked_decay = is_valid_decay(*decay, pair.average_type) ? *decay : NAN;
  visit(pair, [&](auto* averages, const auto* values) {
    update_tile(averages + first, values + first, left, checked_decay);
  });
}

}  // namespace

void run(const MovingAverage& problem, Stream& stream) {
  for (const auto& stage : problem.stages) {
    for (size_t next = 0; next < stage.size();) {
      Batch batch{};
      int64_t blocks = 0;
      for (; batch.count < kPairsPerLaunch && next < stage.size(); ++batch.count, ++next) {
        batch.first_blocks[batch.count] = static_cast<unsigned>(blocks);
        batch.pairs[batch.count] = stage[next];
        blocks += ceil_div(stage[next].size, kTileSize);
      }
      stream.launch(moving_average_kernel, {blocks, kThreads}, batch, problem.decay);
    }
  }
}

}  // namespace ms_ops::moving_average::cuda
