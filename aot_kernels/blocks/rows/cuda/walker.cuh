// CUDA's walker of blocks/rows/slices.h. A block of one or more warps takes a slice. Where that
// would waste most lanes or sectors, each thread takes one.
#pragma once

#include "blocks/rows/compensated_sum.h"
#include "blocks/rows/cuda/reduce.cuh"
#include "blocks/rows/slices.h"

namespace ms_ops {

inline constexpr int kMostWalkerThreads = 256;

/// The slices of all vmap items, and who takes each.
struct Walk {
  Slices slices;
  int64_t total;
  bool by_blocks;

  Walk(int64_t vmap_items, const Slices& each_item)
      : slices(each_item), total(vmap_items * slices.count()) {
    constexpr int64_t kLongestForThread = 8, kSectorOfColumns = 8;
    by_blocks = choose_path(slices.length > kLongestForThread && slices.inner < kSectorOfColumns,
                            {{"thread_per_slice"}, {"block_per_slice"}});
  }

  Grid grid() const {
    if (!by_blocks) return {ceil_div(total, kMostWalkerThreads), kMostWalkerThreads};
    constexpr int64_t kElementsPerThread = 8;
    const int64_t warps = ceil_div(slices.length, kElementsPerThread * kWarpSize);
    return {total, dim3(clamp<int64_t>(warps * kWarpSize, kWarpSize, kMostWalkerThreads))};
  }
};

/// C is the compute type. A thread whose walker does not `exist` must return.
template <class C>
struct Walker {
  using V = C;
  using Value = C;

  bool by_block, exists;
  int64_t vmap_item, number, start, length, stride;

  __device__ __forceinline__ explicit Walker(const Walk& walk)
      : by_block(walk.by_blocks), length(walk.slices.length), stride(walk.slices.inner) {
    const int64_t own = by_block ? blockIdx.x : int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    exists = own < walk.total;
    vmap_item = own / walk.slices.count();
    number = own - vmap_item * walk.slices.count();
    start = walk.slices.start(number);
  }

  template <class Body>
  __device__ __forceinline__ void for_each(Body body) const {
    const int step = by_block ? blockDim.x : 1;
    MS_OPS_UNROLL_BY(2)
    for (int64_t at = by_block ? threadIdx.x : 0; at < length; at += step) body(at);
  }

  template <int kCount, class Terms>
  __device__ __forceinline__ Several<C, kCount> sums(Terms terms) const {
    CompensatedSum<C> partial[kCount];
    for_each([&](int64_t at) {
      const auto found = terms(at);
      MS_OPS_UNROLL
      for (int k = 0; k < kCount; ++k) partial[k].add(found.of[k]);
    });
    Several<C, kCount> totals;
    MS_OPS_UNROLL
    for (int k = 0; k < kCount; ++k) {
      totals.of[k] = by_block ? block_sum(partial[k].total()) : partial[k].total();
    }
    return totals;
  }

  template <class Term>
  __device__ __forceinline__ C sum(Term term) const {
    return sums<1>([&](int64_t at) { return several(term(at)); }).of[0];
  }

  template <class Term>
  __device__ __forceinline__ C largest(Term term) const {
    C top = -INFINITY;
    for_each([&](int64_t at) { top = max(top, term(at)); });
    return by_block ? block_reduce<C>(top, -INFINITY, [](C a, C b) { return max(a, b); }) : top;
  }

  template <class T>
  __device__ __forceinline__ C read(const T* data, int64_t at) const {
    return widen(data[start + at * stride]);
  }
  template <class T>
  __device__ __forceinline__ void write(T* data, int64_t at, C value) const {
    data[start + at * stride] = narrow<T>(value);
  }
  __device__ __forceinline__ C read_along(const C* vector, int64_t at) const { return vector[at]; }
  __device__ __forceinline__ int64_t positions(int64_t at) const { return at; }

  __device__ __forceinline__ C remember(int64_t, C value) const { return value; }
  template <class Again>
  __device__ __forceinline__ C recall(int64_t at, Again again) const {
    return again(at);
  }
  __device__ __forceinline__ void prefetch_next(const void*, int64_t) const {}

  template <class Get>
  __device__ __forceinline__ auto gather(Get get) const {
    return get(number);
  }
  template <class Value, class Put>
  __device__ __forceinline__ void scatter(const Value& value, Put put) const {
    if (!by_block || threadIdx.x == 0) put(number, value);
  }
};

namespace {

template <class C, class Work>
__global__ void __launch_bounds__(kMostWalkerThreads, 2) walk_kernel(Walk walk, Work work) {
  const Walker<C> walker(walk);
  if (walker.exists) work(walker.vmap_item, walker);
}

/// Calls `work(vmap_item, walker)` on the device, for every slice.
template <class C, class Work>
void for_each_slice(Stream& stream, int64_t vmap_items, const Slices& slices, const Work& work) {
  const Walk walk(vmap_items, slices);
  stream.launch(walk_kernel<C, Work>, walk.grid(), walk, work);
}

}  // namespace
}  // namespace ms_ops
