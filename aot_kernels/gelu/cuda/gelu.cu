// Each element is read once and written once, 16 bytes at a time.

#include "common/cuda/divisor.cuh"
#include "common/cuda/pack.cuh"
#include "common/cuda/stream.cuh"
#include "gelu/gelu.h"

namespace ms_ops::gelu::cuda {
namespace {

constexpr int kThreads = 256;
/// A thread has two loads in flight: two packs of x, or one each of x and dout.
template <bool kIsGradient>
constexpr int kPacksPerThread = kIsGradient ? 1 : 2;

template <class T, bool kIsGradient>
constexpr int kTileSize = kThreads * kPacksPerThread<kIsGradient> * kPackSize<T>;

template <Activation kForm, bool kIsGradient, class T>
__device__ __forceinline__ Pack<T> results(Pack<T> x, [[maybe_unused]] const Pack<T>& gradients,
                                           [[maybe_unused]] int order) {
  MS_OPS_UNROLL
  for (int i = 0; i < kPackSize<T>; ++i) {
    if constexpr (kIsGradient) {
      x.set(i, activation_gradient<kForm>(gradients.get(i), x.get(i), order));
    } else {
      x.set(i, activate<kForm>(x.get(i)));
    }
  }
  return x;
}

template <class T, Activation kForm, bool kIsGradient>
__global__ void __launch_bounds__(kThreads)
    gelu_kernel(Items<const T> x, Items<const T> dout, T* out, int order, Divisor<int32_t> tiles) {
  constexpr int kWidth = kPackSize<T>, kStride = kThreads * kWidth,
                kTile = kTileSize<T, kIsGradient>;
  constexpr int kPacks = kPacksPerThread<kIsGradient>;
  const auto block = tiles.divide(blockIdx.x);
  const int64_t vmap_item = block.quotient;
  const int64_t first = int64_t{block.remainder} * kTile + threadIdx.x * kWidth;
  const auto available = static_cast<int>(min<int64_t>(x.item_size - first, kTile));

  Pack<T> packs[kPacks];
  MS_OPS_UNROLL
  for (int p = 0; p < kPacks; ++p) {
    packs[p] = load_pack(x[vmap_item] + first + p * kStride, available - p * kStride);
  }
  Pack<T> gradients{};
  if constexpr (kIsGradient) gradients = load_pack(dout[vmap_item] + first, available);
  // Not a loop, which nvcc 11 would leave rolled, with the packs in local memory.
  T* const to = out + vmap_item * x.item_size + first;
  store_pack(to, results<kForm, kIsGradient>(packs[0], gradients, order), available);
  if constexpr (kPacks == 2) {
    store_pack(to + kStride, results<kForm, kIsGradient>(packs[1], gradients, order),
               available - kStride);
  }
}

template <bool kIsGradient>
void launch(const Gelu& problem, const Input& dout, int order, Stream& stream) {
  dispatch_form(problem, [&](auto tag, auto form) {
    using T = TypeOf<decltype(tag)>;
    const int64_t tiles = ceil_div(problem.x.item_size, kTileSize<T, kIsGradient>);
    stream.launch(gelu_kernel<T, decltype(form)::value, kIsGradient>,
                  {problem.vmap_items * tiles, kThreads}, problem.x.as<T>(), dout.as<T>(),
                  problem.out.as<T>().data, order,
                  Divisor<int32_t>(min<int64_t>(tiles, INT32_MAX)));
  });
}

}  // namespace

void run(const Gelu& problem, Stream& stream) { launch<false>(problem, {}, 0, stream); }

void run(const GeluGrad& problem, Stream& stream) {
  launch<true>(problem, problem.dout, problem.order, stream);
}

}  // namespace ms_ops::gelu::cuda
