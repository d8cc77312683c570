// The `sliding` path on a GPU: a block sorts one tile with a bitonic network, and each thread then
// slides along a piece of one line. Tiles too large for shared memory lie in scratch.

#include "median_filter/cuda/paths.cuh"
#include "median_filter/sliding.h"

namespace ms_ops::median_filter::cuda {
namespace {

constexpr int kMostThreads = 256;

struct ThreadLanes {
  static constexpr int kGroup = 4;

  static MS_OPS_INLINE int count_below(const int32_t* ordinals, int count, int pivot) {
    int found = 0;
    MS_OPS_UNROLL_BY(4)
    for (int i = 0; i < count; ++i) found += ordinals[i] < pivot;
    return found;
  }

  template <class Test>
  static MS_OPS_INLINE unsigned members(const uint32_t* places, Test test) {
    struct alignas(16) Group {
      uint32_t of[kGroup];
    };
    const Group group = *reinterpret_cast<const Group*>(places);
    unsigned mask = 0;
    MS_OPS_UNROLL
    for (int i = 0; i < kGroup; ++i) mask |= test(group.of[i]) == 0 ? 1u << i : 0;
    return mask;
  }

  /// The number of set bits in a mask of four bits.
  static MS_OPS_INLINE int count_bits(unsigned mask) {
    return mask - mask / 2 - mask / 4 - mask / 8;
  }

  static MS_OPS_INLINE int nth_bit(unsigned mask, int n) {
    return (count_bits(mask & 1) <= n) + (count_bits(mask & 3) <= n) + (count_bits(mask & 7) <= n);
  }
};

struct Work {
  Problem problem;
  Tiling tiling;
  KeyFormat format;
  bool wants_sources;
  /// The sort's size, a power of two, and the pixels that a thread slides over at a time.
  int sorted, piece;
  /// A block's arrays: the keys, which become the ordinals; the places; and the medians' places.
  int64_t bytes;
  char* scratch;
};

/// Orders by key and then by place, which makes the sort stable.
template <class Key>
__device__ __forceinline__ void sort(Key* keys, uint32_t* places, int count) {
  for (int run = 2; run <= count; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
      for (int pair = threadIdx.x; pair < count / 2; pair += blockDim.x) {
        const int low = 2 * pair - (pair & (gap - 1)), high = low + gap;
        const Key a = keys[low], b = keys[high];
        const uint32_t a_place = places[low], b_place = places[high];
        if ((a > b || (a == b && a_place > b_place)) == ((low & run) != 0)) continue;
        keys[low] = b, places[low] = b_place;
        keys[high] = a, places[high] = a_place;
      }
      __syncthreads();
    }
  }
}

__device__ __forceinline__ Extent unravel(int index, const Extent& size) {
  const unsigned row = static_cast<unsigned>(index) / size[kWidth];
  return {{static_cast<int>(row / size[kHeight]), static_cast<int>(row % size[kHeight]),
           static_cast<int>(index - row * size[kWidth])}};
}

template <class Bits>
__global__ void __launch_bounds__(kMostThreads, 2) sliding_kernel(Work work) {
  using Key = KeyOf<Bits>;
  __shared__ int non_nan;
  const Filter& filter = work.problem.filter;
  const Tiling& tiling = work.tiling;
  char* memory = work.scratch ? work.scratch + blockIdx.x * work.bytes : dynamic_shared<char>();
  auto* keys = reinterpret_cast<Key*>(memory);
  auto* ordinals = reinterpret_cast<int32_t*>(memory);
  auto* places = reinterpret_cast<uint32_t*>(keys + work.sorted);
  uint32_t* medians = places + work.sorted;
  const int pixels = tiling.padded.volume();
  const auto top = static_cast<Key>(work.format.top);

  for (int64_t number = blockIdx.x; number < tiling.tiles.count(); number += gridDim.x) {
    const Tile tile{tiling.tiles[number]};
    const Bits* plane = filter.plane_of<Bits>(work.problem.first, tile.plane);
    for (int i = threadIdx.x; i < work.sorted; i += blockDim.x) {
      const Extent at = unravel(i, tiling.padded);
      keys[i] = i < pixels ? key_at(work.format, plane, tile.source(filter, at)) : top;
      places[i] = i < pixels ? tiling.place(at) : kNowhere;
    }
    if (threadIdx.x == 0) non_nan = pixels;
    __syncthreads();
    sort(keys, places, work.sorted);
    for (int i = threadIdx.x; work.format.has_nan() && i < pixels; i += blockDim.x) {
      if (keys[i] == top && (i == 0 || keys[i - 1] != top)) non_nan = i;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < pixels; i += blockDim.x)
      ordinals[tiling.index(tiling.coordinates(places[i]))] = i;
    __syncthreads();

    SlidingWindow<ThreadLanes> window(tiling, {places, ordinals, non_nan});
    const Lines lines(tiling, tile, work.piece);
    for (int line = threadIdx.x; line < lines.counts.volume(); line += blockDim.x) {
      lines.slide(line, window, [&](const Extent& at, int ordinal) {
        medians[(at[kDepth] * tile.extent[kHeight] + at[kHeight]) * tile.extent[kWidth] +
                at[kWidth]] = places[ordinal];
      });
    }
    __syncthreads();
    // In the order of memory, so that the stores fill their sectors.
    for (int i = threadIdx.x; i < tile.extent.volume(); i += blockDim.x) {
      const int64_t source = tile.source(filter, tiling.coordinates(medians[i]));
      const int64_t output = tile.output(filter, unravel(i, tile.extent));
      if (work.wants_sources) {
        static_cast<int64_t*>(work.problem.out.data)[output] = source;
      } else {
        static_cast<Bits*>(work.problem.out.data)[output] =
            static_cast<Bits>(work.format.bits(key_at(work.format, plane, source)));
      }
    }
  }
}

int power_of_two_from(int least) {
  int power = 1;
  while (power < least) power *= 2;
  return power;
}

}  // namespace

void filter_by_sliding(const Problem& problem, bool wants_sources, Stream& stream) {
  constexpr int kFewestSorted = 256, kKeysPerThread = 8;
  constexpr int64_t kMostScratchBytes = 64 << 20;
  const Filter& filter = problem.filter;
  const Tiling tiling(filter, power_of_two_from(max(3 * filter.window.volume(), kFewestSorted)));
  const int sorted = power_of_two_from(max(tiling.padded.volume(), +ThreadLanes::kGroup));
  const int threads = clamp(sorted / kKeysPerThread, +kWarpSize, +kMostThreads);
  const int line = tiling.tile[tiling.slide_axis];
  // Odd, so that the pieces of one row start in different banks.
  const int piece = ceil_div(line, max(threads / (tiling.tile.volume() / line), 1)) | 1;
  dispatch_bits(AllTypes{}, problem.first.type, [&](auto tag, const KeyFormat& format) {
    using Bits = TypeOf<decltype(tag)>;
    const int64_t bytes =
        round_up(sorted * int64_t{sizeof(KeyOf<Bits>) + 4} + 4 * tiling.tile.volume(), 16);
    // Strictly less, which leaves 16 bytes for the kernel's static `non_nan`.
    const bool fits = bytes < kMaxSharedBytes;
    const bool in_scratch = choose_path(!fits, {{"shared_tiles", fits}, {"scratch_tiles"}});
    const int64_t most_blocks =
        in_scratch ? clamp<int64_t>(kMostScratchBytes / bytes, 1, +kBlocksToFillDevice) : INT32_MAX;
    const int64_t blocks = min(tiling.tiles.count(), most_blocks);
    char* scratch = in_scratch ? stream.scratch<char>(blocks * bytes) : nullptr;
    stream.launch(
        sliding_kernel<Bits>,
        {blocks, static_cast<unsigned>(threads), static_cast<size_t>(in_scratch ? 0 : bytes)},
        Work{problem, tiling, format, wants_sources, sorted, piece, bytes, scratch});
  });
}

}  // namespace ms_ops::median_filter::cuda
