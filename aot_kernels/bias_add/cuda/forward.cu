// The item is one flat array in every layout. Each element is read once and written once, 16 bytes
// at a time.

#include "bias_add/cuda/channels.cuh"
#include "common/cuda/stream.cuh"

namespace ms_ops::bias_add::cuda {
namespace {

constexpr int kThreads = 256, kPacksPerThread = 2;

template <class T>
constexpr int kTileSize = kThreads * kPacksPerThread * kPackSize<T>;

template <class T, Activation kActivation>
__global__ void __launch_bounds__(kThreads)
    forward_kernel(Items<const T> x, Items<const Compute<T>> bias, Items<T> out, Channels channels,
                   Divisor<int32_t> tiles) {
  constexpr int kWidth = kPackSize<T>, kStride = kThreads * kWidth;
  const auto block = tiles.divide(blockIdx.x);
  const int64_t vmap_item = block.quotient;
  const int64_t first = int64_t{block.remainder} * kTileSize<T> + threadIdx.x * kWidth;
  const auto available = static_cast<int>(min<int64_t>(x.item_size - first, kTileSize<T>));
  const T* from = x[vmap_item] + first;
  T* to = out.data + vmap_item * x.item_size + first;

  Pack<T> packs[kPacksPerThread];
  MS_OPS_UNROLL
  for (int p = 0; p < kPacksPerThread; ++p)
    packs[p] = load_pack(from + p * kStride, available - p * kStride);
  const Compute<T>* item_bias = bias[vmap_item];
  MS_OPS_UNROLL
  for (int p = 0; p < kPacksPerThread; ++p) {
    if (available <= p * kStride) return;
    const auto biases = channels.biases<kWidth>(item_bias, first + p * kStride);
    MS_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i)
      packs[p].set(i, activate<kActivation>(packs[p].get(i) + biases.get(i)));
    store_pack(to + p * kStride, packs[p], available - p * kStride);
  }
}

}  // namespace

void run(const BiasAdd& problem, Stream& stream) {
  if (problem.layout.item_size() == 0) return;
  dispatch_forward(problem, [&](auto tag, auto activation) {
    using T = TypeOf<decltype(tag)>;
    const BiasLayout& layout = problem.layout;
    const int64_t tiles = ceil_div(layout.item_size(), kTileSize<T>);
    stream.launch(forward_kernel<T, decltype(activation)::value>,
                  {layout.vmap_items * tiles, kThreads}, problem.x.as<T>(),
                  problem.bias.as<Compute<T>>(), problem.out.as<T>(), Channels(layout),
                  Divisor<int32_t>(min<int64_t>(tiles, INT32_MAX)));
  });
}

}  // namespace ms_ops::bias_add::cuda
