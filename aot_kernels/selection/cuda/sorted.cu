// Many statistics of each slice, from a stable radix sort that starts with the lowest digit. A pass
// counts each tile's digits, sums the counts, and moves the elements. A warp takes a tile.

#include "selection/cuda/radix.cuh"

namespace ms_ops::selection::cuda {
namespace {

using Warp = Threads<kWarpSize>;
constexpr int kBins = Warp::kBins;

/// Arrays (slices, length), in the order of the passes so far.
template <class Bits>
struct Sorted {
  Code<Bits>* codes;
  int* positions;
};

template <class Bits>
struct Pass {
  int number, tile_size, tiles;
  /// The first pass reads the input instead.
  Sorted<Bits> from, to;
  /// [slice][tile][digit]: a count, and then the number of such elements in earlier tiles.
  int* counts;
  /// [slice][digit]: the number of elements with a lower digit.
  int* starts;

  __device__ __forceinline__ int digit_of(Code<Bits> code) const {
    return (code >> number * Warp::kDigitBits) % kBins;
  }
};

/// This warp's tile.
template <class Bits>
struct Tile {
  int64_t number, result, offset;
  int first, size;
  const Bits* slice;

  __device__ __forceinline__ Tile(const Search<Bits>& search, const Pass<Bits>& pass)
      : number(int64_t{blockIdx.x} * kWarpsPerBlock + Warp::number()), result(number / pass.tiles),
        offset(result * search.layout.length()),
        first(static_cast<int>(number - result * pass.tiles) * pass.tile_size),
        size(min<int64_t>(pass.tile_size, search.layout.length() - first)),
        slice(search.slice(result)) {}

  __device__ __forceinline__ Code<Bits> code(const Search<Bits>& search, const Pass<Bits>& pass,
                                             int at) const {
    return pass.number == 0 ? code_at(search, slice, first + at)
                            : pass.from.codes[offset + first + at];
  }
};

template <class Bits>
__global__ void __launch_bounds__(kBlockThreads, 3)
    tally_kernel(Search<Bits> search, Pass<Bits> pass) {
  __shared__ int all_bins[kWarpsPerBlock][kBins];
  const Tile<Bits> tile(search, pass);
  if (tile.result >= search.layout.results.size) return;
  int* bins = all_bins[Warp::number()];
  for (int bin = Warp::member(); bin < kBins; bin += kWarpSize) bins[bin] = 0;
  __syncwarp();
  for (int at = Warp::member(); at < tile.size; at += kWarpSize) {
    atomicAdd(bins + pass.digit_of(tile.code(search, pass, at)), 1);
  }
  __syncwarp();
  for (int bin = Warp::member(); bin < kBins; bin += kWarpSize) {
    pass.counts[tile.number * kBins + bin] = bins[bin];
  }
}

/// A block for each slice, and a thread for each digit.
__global__ void __launch_bounds__(kBins) offsets_kernel(int* counts, int tiles, int* starts) {
  counts += int64_t{blockIdx.x} * tiles * kBins + threadIdx.x;
  int total = 0;
  for (int tile = 0; tile < tiles; ++tile) {
    const int count = counts[tile * kBins];
    counts[tile * kBins] = total;
    total += count;
  }
  starts[int64_t{blockIdx.x} * kBins + threadIdx.x] = Threads<kBins>::sum_before(total);
}

/// Those of `lanes` that have this lane's digit. Cards before sm_70 have no instruction for it.
__device__ __forceinline__ unsigned lanes_with(int digit, unsigned lanes) {
  MS_OPS_UNROLL
  for (int bit = 1; bit < kBins; bit *= 2) {
    const unsigned with_bit = __ballot_sync(kAllLanes, digit & bit);
    lanes &= digit & bit ? with_bit : ~with_bit;
  }
  return lanes;
}

template <class Bits>
__global__ void __launch_bounds__(kBlockThreads, 3)
    move_kernel(Search<Bits> search, Pass<Bits> pass) {
  __shared__ int all_places[kWarpsPerBlock][kBins];
  const Tile<Bits> tile(search, pass);
  if (tile.result >= search.layout.results.size) return;
  // Where the tile's next element with each digit goes.
  int* places = all_places[Warp::number()];
  const int lane = Warp::member();
  for (int bin = lane; bin < kBins; bin += kWarpSize) {
    places[bin] = pass.starts[tile.result * kBins + bin] + pass.counts[tile.number * kBins + bin];
  }
  MS_OPS_NO_UNROLL
  for (int done = 0; done < tile.size; done += kWarpSize) {
    const int at = min(done + lane, tile.size - 1);
    const bool exists = at == done + lane;
    const Code<Bits> code = tile.code(search, pass, at);
    const int position =
        pass.number == 0 ? tile.first + at : pass.from.positions[tile.offset + tile.first + at];
    const int digit = pass.digit_of(code);
    const unsigned alike = lanes_with(digit, __ballot_sync(kAllLanes, exists));
    __syncwarp();
    const int place = places[digit] + __popc(alike & ((1u << lane) - 1));
    __syncwarp();
    if (!exists) continue;
    if (alike >> lane == 1) places[digit] = place + 1;
    pass.to.codes[tile.offset + place] = code;
    pass.to.positions[tile.offset + place] = position;
  }
}

/// A thread for each statistic of each slice.
template <class Bits>
__global__ void __launch_bounds__(kBlockThreads, 2)
    read_ranks_kernel(Search<Bits> search, Sorted<Bits> sorted) {
  const int64_t index = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  const int64_t results = search.layout.results.size, length = search.layout.length();
  const int64_t number = index / results, result = index % results;
  if (number >= search.statistics.count) return;
  // NaNs sort last, so a bisection finds the first.
  int64_t non_nan = length;
  const Code<Bits>* codes = sorted.codes + result * length;
  if (search.format.has_nan() && codes[length - 1] == kHighest<Code<Bits>>) {
    for (int64_t low = 0; low < non_nan;) {
      const int64_t middle = (low + non_nan) / 2;
      codes[middle] == kHighest<Code<Bits>> ? non_nan = middle : low = middle + 1;
    }
  }
  const Statistic wanted = search.statistic(result, number);
  const auto position_of = [&](int side) {
    return sorted.positions[result * length + wanted.rank(side, non_nan, length)];
  };
  search.write(result, number, non_nan, position_of(0),
               position_of(wanted.interpolation_points() - 1));
}

template <class Bits>
void sort_and_read(const Search<Bits>& search, Stream& stream) {
  // One thread sums a digit's counts over all of a slice's tiles.
  constexpr int64_t kLeastTile = 1024, kMostTiles = 1024;
  const int64_t results = search.layout.results.size, length = search.layout.length();
  const auto arrays = [&] {
    return Sorted<Bits>{stream.scratch<Code<Bits>>(results * length),
                        stream.scratch<int>(results * length)};
  };
  Pass<Bits> pass;
  pass.tile_size = round_up(max(kLeastTile, ceil_div(length, kMostTiles)), kWarpSize);
  pass.tiles = ceil_div(length, pass.tile_size);
  pass.from = arrays();
  pass.to = arrays();
  pass.counts = stream.scratch<int>(results * pass.tiles * kBins);
  pass.starts = stream.scratch<int>(results * kBins);
  const Grid warp_for_each_tile{ceil_div(results * pass.tiles, kWarpsPerBlock), kBlockThreads};
  for (pass.number = 0; pass.number < Warp::kPasses<Bits>; ++pass.number) {
    stream.launch(tally_kernel<Bits>, warp_for_each_tile, search, pass);
    stream.launch(offsets_kernel, {results, kBins}, pass.counts, pass.tiles, pass.starts);
    stream.launch(move_kernel<Bits>, warp_for_each_tile, search, pass);
    std::swap(pass.from, pass.to);
  }
  stream.launch(read_ranks_kernel<Bits>,
                {ceil_div(results * search.statistics.count, kBlockThreads), kBlockThreads}, search,
                pass.from);
}

}  // namespace

void search_by_sorting(const Selection& problem, Stream& stream) {
  dispatch_search(problem, [&](const auto& search) { sort_and_read(search, stream); });
}

}  // namespace ms_ops::selection::cuda
