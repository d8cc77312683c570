// What the CUDA kernels that find medians share. They are instantiated by element size alone: the
// type is a KeyFormat among their arguments.
#pragma once

#include "common/cuda/pack.cuh"
#include "common/cuda/stream.cuh"
#include "median/median.h"

namespace ms_ops::median::cuda {

/// Who finds one median.
enum class Team { kThread, kLanes, kWarp, kStagedBlock, kBlock, kManyBlocks };

/// The longest medians that one thread, and that some lanes of a warp, sort in their registers.
inline constexpr int kMaxThreadLength = 32, kMaxLanesLength = 128;

inline constexpr int kBlockThreads = 256, kWarpsPerBlock = kBlockThreads / kWarpSize;
/// What the bins of a radix selection leave of a block's shared memory, for keys.
inline constexpr int64_t kMaxStagedBytes = kMaxSharedBytes - (10 << 10);

/// What a median's keys take there. An odd number of packs spreads the teams over the banks.
inline int64_t staged_bytes(int64_t length, int element_size) {
  return (ceil_div(length * element_size, kPackBytes) | 1) * kPackBytes;
}

template <class Bits>
struct Search {
  const Bits* x;
  Bits* values;
  int64_t* indices;
  MedianLayout layout;
  KeyFormat format;
  MedianRule rule;

  __device__ __forceinline__ const Bits* slice(int64_t result) const {
    return x + layout.results.offset(result);
  }
  __device__ __forceinline__ KeyOf<Bits> key(Bits bits) const {
    return format.key(KeyOf<Bits>{bits});
  }

  /// Values are copied from the input, which keeps a zero's sign and a NaN's payload.
  __device__ __forceinline__ void write(int64_t result, int64_t lower, int64_t upper) const {
    const Bits* own = slice(result);
    Bits value = own[layout.positions.offset(lower)];
    if (upper != lower) value = midpoint_of_bits(value, own[layout.positions.offset(upper)]);
    values[result] = value;
    indices[result] = lower;
  }

 private:
  template <class T>
  static __device__ __forceinline__ Bits midpoint_as(Bits lower, Bits upper) {
    return bit_cast<Bits>(midpoint(bit_cast<T>(lower), bit_cast<T>(upper)));
  }

  __device__ __forceinline__ Bits midpoint_of_bits(Bits lower, Bits upper) const {
    if constexpr (sizeof(Bits) == 1) {
      return lower;
    } else if constexpr (sizeof(Bits) == 2) {
      constexpr int64_t kHalfInfinity = KeyFormat::of<Half>().infinity;
      return format.infinity == kHalfInfinity ? midpoint_as<Half>(lower, upper)
                                              : midpoint_as<BFloat16>(lower, upper);
    } else {
      return midpoint_as<std::conditional_t<sizeof(Bits) == 4, float, double>>(lower, upper);
    }
  }
};

/// Calls `body(search)` with the Search for the size of the problem's elements.
template <class Body>
void dispatch_search(const Median& problem, Body body) {
  dispatch(AllTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using Bits = BitsOf<T>;
    body(Search<Bits>{problem.x.as<Bits>().data, problem.values.as<Bits>().data,
                      problem.indices.as<int64_t>().data, problem.layout, KeyFormat::of<T>(),
                      problem.rule});
  });
}

void search_by_thread(const Median& problem, Stream& stream);
void search_by_lanes(const Median& problem, Stream& stream);
/// For a team of a warp or more.
void search_by_radix(const Median& problem, Team team, Stream& stream);

/// The same problem on a copy of x in scratch, where each median is one aligned row.
Median copied_into_rows(const Median& problem, Stream& stream);

}  // namespace ms_ops::median::cuda
