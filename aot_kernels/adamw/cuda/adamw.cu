#include "adamw/adamw.h"
#include "blocks/multi_tensor/cuda/batch.cuh"
#include "common/cuda/any_type.cuh"

namespace ms_ops::adamw::cuda {
namespace {

constexpr int kThreads = 256, kTileSize = 8 * kThreads;
using Batch = TensorBatch<kLists, kTileSize>;

/// Once for the whole step, since most cards are slow in float64.
struct Prepared {
  Coefficients<double> wide;
  Coefficients<float> narrow;
};

__global__ void prepare_kernel(Settings settings, Prepared* prepared) {
  const Coefficients<double> wide = settings.coefficients();
  *prepared = {wide, wide.as<float>()};
}

template <class C>
__device__ __forceinline__ void update_tile(const Batch::Tile& tile, const Coefficients<C> step,
                                            bool keeps_largest) {
  const Group& group = tile.group;
  MS_OPS_NO_UNROLL
  for (int i = threadIdx.x; i < tile.count; i += kThreads) {
    step.update(
        keeps_largest,
        [&](List list) { return load_as<C>(group.data[list], group.types[list], tile.begin + i); },
        [&](List list, C value) {
          store_as(group.data[list], group.types[list], tile.begin + i, value);
        });
  }
}

__global__ void __launch_bounds__(kThreads, 2)
    adamw_kernel(Batch batch, const Prepared* prepared, bool keeps_largest) {
  const Batch::Tile tile = batch.tile_of_block();
  tile.group.types[kParameters] == DType::kFloat64
      ? update_tile(tile, prepared->wide, keeps_largest)
      : update_tile(tile, prepared->narrow, keeps_largest);
}

}  // namespace

void run(const AdamW& problem, Stream& stream) {
  Prepared* prepared = stream.scratch<Prepared>(1);
  stream.launch(prepare_kernel, {1, 1}, problem.settings, prepared);
  Batch::for_each(problem.stages, [&](const Batch& batch, int64_t blocks) {
    stream.launch(adamw_kernel, {blocks, kThreads}, batch, prepared, problem.keeps_largest);
  });
}

void run(const AmsGradW& problem, Stream& stream) {
  run(static_cast<const AdamW&>(problem), stream);
}

}  // namespace ms_ops::adamw::cuda
