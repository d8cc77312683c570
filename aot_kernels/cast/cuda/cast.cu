// A thread converts packs of 16 bytes of the narrower type.

#include "cast/cast.h"
#include "common/cuda/pack.cuh"
#include "common/cuda/stream.cuh"

namespace ms_ops::cast::cuda {
namespace {

constexpr int kThreads = 256, kPacksPerThread = 2;

template <class From, class To>
constexpr int kWidth = max(kPackSize<From>, kPackSize<To>);

template <class From, class To>
constexpr int kTileSize = kThreads * kPacksPerThread * kWidth<From, To>;

template <class From, class To>
__global__ void __launch_bounds__(kThreads) cast_kernel(const From* from, To* to, int64_t count) {
  constexpr int kCount = kWidth<From, To>, kStride = kThreads * kCount;
  const int64_t first = int64_t{blockIdx.x} * kTileSize<From, To> + threadIdx.x * kCount;
  const auto available = static_cast<int>(min<int64_t>(count - first, kTileSize<From, To>));
  Pack<From, kCount> packs[kPacksPerThread];
  MS_OPS_UNROLL
  for (int p = 0; p < kPacksPerThread; ++p) {
    packs[p] = load_pack<kCount>(from + first + p * kStride, available - p * kStride);
  }
  MS_OPS_UNROLL
  for (int p = 0; p < kPacksPerThread; ++p) {
    Pack<To, kCount> converted;
    MS_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) converted.elements[i] = convert<To>(packs[p].elements[i]);
    store_pack(to + first + p * kStride, converted, available - p * kStride);
  }
}

template <class From, class To>
void launch(Stream& stream, const From* from, To* to, int64_t count) {
  stream.launch(cast_kernel<From, To>, {ceil_div(count, kTileSize<From, To>), kThreads}, from, to,
                count);
}

template <class To>
void cast(const CastTo<To>& problem, Stream& stream) {
  dispatch_cast(problem, [&](auto* from, To* to) { launch(stream, from, to, problem.count); });
}

}  // namespace

void run(const CastToFloat16& problem, Stream& stream) { cast(problem, stream); }
void run(const CastToBFloat16& problem, Stream& stream) { cast(problem, stream); }
void run(const CastToFloat32& problem, Stream& stream) { cast(problem, stream); }
void run(const CastToFloat64& problem, Stream& stream) { cast(problem, stream); }

}  // namespace ms_ops::cast::cuda
