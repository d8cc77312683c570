// A block takes a tile of one item. Its threads hold the sum, or dout, in registers while the
// inputs pass by 16 bytes at a time, so every tensor crosses the memory bus once.

#include "blocks/rows/cuda/reduce.cuh"
#include "common/cuda/pack.cuh"
#include "weighted_sum/weighted_sum.h"

namespace ms_ops::weighted_sum::cuda {
namespace {

constexpr int kThreads = 256, kWarps = kThreads / kWarpSize;
/// The same for every type, since scratch must not depend on the types of later inputs.
constexpr int kElementsPerThread = 16, kTileSize = kThreads * kElementsPerThread;

/// One thread's elements of a tile: packs of kWidth, which lie beside those of its neighbours.
template <int kWidth>
class Share {
 public:
  __device__ Share(int64_t size, unsigned tiles)
      : vmap_item(blockIdx.x / tiles), tile(blockIdx.x % tiles) {
    first_ = int64_t{tile} * kTileSize + threadIdx.x * kWidth;
    available_ = static_cast<int>(min<int64_t>(size - first_, kTileSize));
  }

  /// `from` is the start of the item. Elements past its end are zero.
  template <class T>
  __device__ __forceinline__ void load(const T* from,
                                       Compute<T> (&values)[kElementsPerThread]) const {
    // All loads are issued before the first conversion waits for one.
    Pack<T, kWidth> packs[kPacks];
    MS_OPS_UNROLL
    for (int p = 0; p < kPacks; ++p) {
      packs[p] = load_pack<kWidth>(from + first_ + p * kStride, available_ - p * kStride);
    }
    MS_OPS_UNROLL
    for (int i = 0; i < kElementsPerThread; ++i) values[i] = packs[i / kWidth].get(i % kWidth);
  }

  /// Stores `value(i)` as this thread's element i.
  template <class T, class Value>
  __device__ __forceinline__ void store(T* to, Value value) const {
    MS_OPS_UNROLL
    for (int p = 0; p < kPacks; ++p) {
      Pack<T, kWidth> pack;
      MS_OPS_UNROLL
      for (int i = 0; i < kWidth; ++i) pack.set(i, value(p * kWidth + i));
      store_pack(to + first_ + p * kStride, pack, available_ - p * kStride);
    }
  }

  const unsigned vmap_item, tile;

 private:
  static constexpr int kPacks = kElementsPerThread / kWidth, kStride = kThreads * kWidth;

  int64_t first_;
  int available_;
};

template <class Mix>
using ShareOf = Share<kPackSize<typename Mix::Narrow>>;

template <class Mix, class C = typename Mix::Scalar>
__global__ void __launch_bounds__(kThreads)
    forward_kernel(Terms terms, Items<const C> weights, void* out, unsigned tiles) {
  const ShareOf<Mix> share(terms.size, tiles);
  const C* item_weights = weights[share.vmap_item];
  C sums[kElementsPerThread];
  // Adding -0.0 changes no number, not even 0.0 or -0.0.
  MS_OPS_UNROLL
  for (int i = 0; i < kElementsPerThread; ++i) sums[i] = -0.0;
  for (int term = 0; term < terms.count; ++term) {
    const C weight = item_weights[term];
    C x[kElementsPerThread];
    Mix::visit(terms.inputs[term].type, [&](auto tag) {
      share.load(terms.data<TypeOf<decltype(tag)>>(term, share.vmap_item), x);
    });
    MS_OPS_UNROLL
    for (int i = 0; i < kElementsPerThread; ++i) sums[i] = mul_add(weight, x[i], sums[i]);
  }
  Mix::visit(terms.result_type(), [&](auto tag) {
    share.store(static_cast<TypeOf<decltype(tag)>*>(out) + share.vmap_item * terms.size,
                [&](int i) { return sums[i]; });
  });
}

/// `dots` is (items, inputs, tiles), and is written only for the weights' gradient.
template <class Mix, class C = typename Mix::Scalar>
__global__ void __launch_bounds__(kThreads)
    backward_kernel(WeightedSumGrad problem, Items<const C> weights, C* dots, unsigned tiles) {
  __shared__ C warp_dots[kWarps][kMaxTerms];
  const Terms& terms = problem.terms;
  const ShareOf<Mix> share(terms.size, tiles);
  const C* item_weights = weights[share.vmap_item];
  C dout[kElementsPerThread];
  Mix::visit(terms.result_type(), [&](auto tag) {
    const auto* all = static_cast<const TypeOf<decltype(tag)>*>(problem.dout.data);
    share.load(all + problem.dout.map(share.vmap_item) * terms.size, dout);
  });

  for (int term = 0; term < terms.count; ++term) {
    const C weight = item_weights[term];
    C dot = 0;
    Mix::visit(terms.inputs[term].type, [&](auto tag) {
      using T = TypeOf<decltype(tag)>;
      if (problem.grad_on_w) {
        C x[kElementsPerThread];
        share.load(terms.data<T>(term, share.vmap_item), x);
        MS_OPS_UNROLL
        for (int i = 0; i < kElementsPerThread; ++i) dot = mul_add(x[i], dout[i], dot);
      }
      share.store(static_cast<T*>(problem.dinputs[term]) + share.vmap_item * terms.size,
                  [&](int i) { return weight * dout[i]; });
    });
    if (!problem.grad_on_w) continue;
    dot = warp_sum(dot);
    if (threadIdx.x % kWarpSize == 0) warp_dots[threadIdx.x / kWarpSize][term] = dot;
  }

  if (!problem.grad_on_w) return;
  __syncthreads();
  if (const int term = threadIdx.x; term < terms.count) {
    C dot = 0;
    for (int warp = 0; warp < kWarps; ++warp) dot += warp_dots[warp][term];
    dots[(int64_t{share.vmap_item} * terms.count + term) * tiles + share.tile] = dot;
  }
}

}  // namespace

void run(const WeightedSum& problem, Stream& stream) {
  const Terms& terms = problem.terms;
  const int64_t tiles = ceil_div(terms.size, kTileSize);
  dispatch_mix(terms, [&](auto mix) {
    using C = typename decltype(mix)::Scalar;
    stream.launch(forward_kernel<decltype(mix)>, {terms.vmap_items * tiles, kThreads}, terms,
                  terms.weights.as<C>(), problem.out.data, tiles);
  });
}

void run(const WeightedSumInPlace& problem, Stream& stream) { run(problem.sum, stream); }

void run(const WeightedSumGrad& problem, Stream& stream) {
  const Terms& terms = problem.terms;
  const int64_t tiles = ceil_div(terms.size, kTileSize);
  const PartialSums sums{terms.vmap_items, 1, terms.count, problem.grad_on_w ? tiles : 0};
  dispatch_mix(terms, [&](auto mix) {
    using C = typename decltype(mix)::Scalar;
    C* dots = stream.scratch<C>(sums.count());
    stream.launch(backward_kernel<decltype(mix)>, {terms.vmap_items * tiles, kThreads}, problem,
                  terms.weights.as<C>(), dots, tiles);
    finish_sums(stream, dots, sums, problem.dweights.as<C>().data);
  });
}

}  // namespace ms_ops::weighted_sum::cuda
