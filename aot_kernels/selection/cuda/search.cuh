// What the CUDA kernels that select share. They are instantiated by element size alone: the
// type is a KeyFormat among their arguments.
#pragma once

#include "common/cuda/pack.cuh"
#include "common/cuda/stream.cuh"
#include "selection/selection.h"

namespace ms_ops::selection::cuda {

/// Who searches one slice. kSorted is no search: the slice is sorted in scratch.
enum class Team { kThread, kLanes, kWarp, kStagedBlock, kBlock, kManyBlocks, kSorted };

/// The longest slices that one thread, and that some lanes of a warp, sort in their registers.
inline constexpr int kMaxThreadLength = 32, kMaxLanesLength = 128;

inline constexpr int kBlockThreads = 256, kWarpsPerBlock = kBlockThreads / kWarpSize;
/// What the bins of a radix selection leave of a block's shared memory, for keys.
inline constexpr int64_t kMaxStagedBytes = kMaxSharedBytes - (10 << 10);

/// What a slice's keys take there. An odd number of packs spreads the teams over the banks.
inline int64_t staged_bytes(int64_t length, int element_size) {
  return (ceil_div(length * element_size, kPackBytes) | 1) * kPackBytes;
}

template <class Bits>
struct Search : Selection {
  KeyFormat format;

  __device__ __forceinline__ const Bits* slice(int64_t result) const {
    return static_cast<const Bits*>(x.data) + layout.results.offset(result);
  }
  __device__ __forceinline__ KeyOf<Bits> key(Bits bits) const {
    return format.key(KeyOf<Bits>{bits});
  }

  /// Values are copied from the input, which keeps a zero's sign and a NaN's payload.
  __device__ __forceinline__ void write(int64_t result, int64_t number, int64_t count,
                                        int64_t lower_position, int64_t upper_position) const {
    const Bits* own = slice(result);
    const Statistic wanted = statistic(result, number);
    Bits value = own[layout.positions.offset(lower_position)];
    if (format.has_nan() && (upper_position != lower_position || !wanted.is_valid())) {
      value = combine(wanted, value, own[layout.positions.offset(upper_position)], count);
    }
    const int64_t output = output_index(result, number);
    static_cast<Bits*>(values.data)[output] = value;
    lower[output] = lower_position;
    if (upper) upper[output] = upper_position, non_nan[output] = count;
  }

  /// Finds every statistic of a short slice with `position_of(rank)`. All the threads that share
  /// the slice call it, and one of them `is_writer`.
  template <class PositionOf>
  __device__ __forceinline__ void write_each(int64_t result, int count, bool is_writer,
                                             PositionOf position_of) const {
    const auto length = static_cast<int>(layout.length());
    MS_OPS_NO_UNROLL
    for (int64_t number = 0; number < statistics.count; ++number) {
      int first = 0, last = 0;
      MS_OPS_NO_UNROLL
      for (int side = 0; side < statistics.interpolation_points(); ++side) {
        last = position_of(statistic(result, number).rank(side, count, length));
        if (side == 0) first = last;
      }
      if (is_writer) write(result, number, count, first, last);
    }
  }

 private:
  __device__ __forceinline__ Bits combine(const Statistic& wanted, Bits a, Bits b,
                                          int64_t count) const {
    [[maybe_unused]] const auto as = [&](auto tag) {
      using T = TypeOf<decltype(tag)>;
      return bit_cast<Bits>(wanted.value(bit_cast<T>(a), bit_cast<T>(b), count));
    };
    if constexpr (sizeof(Bits) == 1) {
      return a;
    } else if constexpr (sizeof(Bits) == 2) {
      return x.type == DType::kFloat16 ? as(Tag<Half>{}) : as(Tag<BFloat16>{});
    } else {
      return as(Tag<std::conditional_t<sizeof(Bits) == 4, float, double>>{});
    }
  }
};

/// Calls `body(search)` with the Search for the size of the problem's elements.
template <class Body>
void dispatch_search(const Selection& problem, Body body) {
  dispatch(AllTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    body(Search<BitsOf<T>>{problem, KeyFormat::of<T>()});
  });
}

void search_by_thread(const Selection& problem, Stream& stream);
void search_by_lanes(const Selection& problem, Stream& stream);
/// For a team of a warp or more.
void search_by_radix(const Selection& problem, Team team, Stream& stream);
void search_by_sorting(const Selection& problem, Stream& stream);

/// The same problem on a copy of x in scratch, where each slice is one aligned row.
Selection copied_into_rows(const Selection& problem, Stream& stream);

}  // namespace ms_ops::selection::cuda
