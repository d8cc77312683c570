// Every element is read once and written once, 16 bytes at a time.

#include "bias_add/bias_add.h"
#include "common/cuda/divisor.cuh"
#include "common/cuda/pack.cuh"
#include "common/cuda/reduce.cuh"

namespace ms_ops::cuda {
namespace {

constexpr int kThreads = 256;

struct Channels {
  Divisor<int64_t> inner, channels;

  explicit Channels(const BiasLayout& layout) : inner(layout.inner), channels(layout.channels) {}

  /// The bias of each element of the pack at `offset`.
  template <int kCount, class C>
  __device__ __forceinline__ void gather(const C* bias, int64_t offset, C (&values)[kCount]) const {
    auto [plane, position] = inner.divide(offset);
    int64_t channel = channels.divide(plane).remainder;
    MS_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) {
      values[i] = bias[channel];
      if (++position < inner.value()) continue;
      position = 0;
      if (++channel == channels.value()) channel = 0;
    }
  }
};

template <class T, Activation kActivation>
__global__ void __launch_bounds__(kThreads)
    forward_kernel(Items<const T> x, Items<const Compute<T>> bias, Items<T> out, Channels channels,
                   unsigned blocks_per_item) {
  const int64_t item = blockIdx.x / blocks_per_item;
  const int64_t offset =
      (int64_t{blockIdx.x % blocks_per_item} * kThreads + threadIdx.x) * kPackSize<T>;
  const int64_t available = x.item_size - offset;
  if (available <= 0) return;
  Pack<T> pack = load_pack(x[item] + offset, available);
  Compute<T> biases[kPackSize<T>];
  channels.gather(bias[item], offset, biases);
  MS_OPS_UNROLL
  for (int i = 0; i < kPackSize<T>; ++i)
    pack.set(i, activate<kActivation>(pack.get(i) + biases[i]));
  store_pack(out[item] + offset, pack, available);
}

template <class T>
struct PlainGradient {
  Items<const T> dout;

  __device__ Compute<T> operator()(int64_t item, int64_t, int64_t offset) const {
    return widen(dout[item][offset]);
  }
};

template <class T, Activation kActivation>
struct ActivationGradient {
  Items<const T> x, dout;
  Items<const Compute<T>> bias;
  Items<T> dx;
  int order;

  __device__ Compute<T> operator()(int64_t item, int64_t channel, int64_t offset) const {
    const Compute<T> gradient = activation_gradient<kActivation>(
        widen(dout[item][offset]), widen(x[item][offset]) + bias[item][channel], order);
    dx[item][offset] = narrow<T>(gradient);
    return gradient;
  }
};

template <class C, class Gradient>
__global__ void __launch_bounds__(kThreads)
    backward_kernel(Gradient gradient, BiasLayout layout, Channels channels, unsigned splits,
                    Total<C>* partials) {
  const auto [item, channel] = channels.channels.divide(blockIdx.x / splits);
  Total<C> sum{};
  for (int64_t i = blockIdx.x % splits * kThreads + threadIdx.x; i < layout.outer * layout.inner;
       i += splits * kThreads) {
    const auto [row, position] = channels.inner.divide(i);
    sum += gradient(item, channel, row * layout.period() + channel * layout.inner + position);
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}

template <class C, class Gradient>
void sum_by_channel(Stream& stream, const BiasLayout& layout, Gradient gradient, C* dbias) {
  const int64_t splits =
      lesser(ceil_div(layout.outer * layout.inner, 16 * kThreads), kBlocksToFillDevice);
  const PartialSums sums{layout.items, 1, layout.channels, splits};
  auto* partials = stream.scratch<Total<C>>(sums.count());
  stream.launch(backward_kernel<C, Gradient>, {sums.count(), kThreads}, gradient, layout,
                Channels(layout), splits, partials);
  finish_sums(stream, partials, sums, dbias);
}

}  // namespace

void run(const BiasAdd& problem, Stream& stream) {
  dispatch_forward(problem, [&](auto tag, auto activation) {
    using T = TypeOf<decltype(tag)>;
    const int64_t blocks = ceil_div(problem.layout.item_size(), kThreads * kPackSize<T>);
    stream.launch(forward_kernel<T, decltype(activation)::value>,
                  {problem.layout.items * blocks, kThreads}, problem.x.as<T>(),
                  problem.bias.as<Compute<T>>(), problem.out.as<T>(), Channels(problem.layout),
                  blocks);
  });
}

void run(const BiasAddGrad& problem, Stream& stream) {
  dispatch(BiasAddTypes{}, problem.dout.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    sum_by_channel(stream, problem.layout, PlainGradient<T>{problem.dout.as<T>()},
                   problem.dbias.as<Compute<T>>().data);
  });
}

void run(const BiasActivationGrad& problem, Stream& stream) {
  dispatch_activation(problem.x.type, problem.activation, [&](auto tag, auto activation) {
    using T = TypeOf<decltype(tag)>;
    const ActivationGradient<T, decltype(activation)::value> gradient{
        problem.x.as<T>(), problem.dout.as<T>(), problem.bias.as<Compute<T>>(), problem.dx.as<T>(),
        problem.order};
    sum_by_channel(stream, problem.layout, gradient, problem.dbias.as<Compute<T>>().data);
  });
}

}  // namespace ms_ops::cuda
