// Radix selection, by a warp, a block or many blocks for each slice.

#include "blocks/rows/cuda/reduce.cuh"
#include "selection/cuda/radix.cuh"

namespace ms_ops::selection::cuda {
namespace {

using Warp = Threads<kWarpSize>;
using Block = Threads<kBlockThreads>;

/// The position, counted from `first`, of the element among the next `size` that matches `prefix`
/// after `rank` others have. The warps of the block count an eighth each, with whole sectors, until
/// little is left to search.
template <class Bits, class Count>
__device__ __forceinline__ int find_match(const Search<Bits>& search, const Bits* slice,
                                          int64_t first, int size,
                                          const Prefix<Bits, Count>& prefix, unsigned rank) {
  constexpr int kSize = kPackSize<Bits>, kPerWarp = kWarpSize * kSize;
  __shared__ unsigned counts[kWarpsPerBlock];
  int begin = 0;
  while (size > kWarpsPerBlock * kPerWarp) {
    const int part = round_up(ceil_div(size, kWarpsPerBlock), kPerWarp);
    const int end = min((Warp::number() + 1) * part, size);
    unsigned count = 0;
    for (int at = Warp::number() * part + Warp::member() * kSize; at < end; at += kPerWarp) {
      const auto codes = load_codes(search, slice, first + begin + at, end - at);
      MS_OPS_UNROLL
      for (int i = 0; i < kSize; ++i) count += at + i < end && prefix.matches(codes.elements[i]);
    }
    count = warp_sum(count);
    if (Warp::member() == 0) counts[Warp::number()] = count;
    __syncthreads();
    int warp = 0;
    for (; rank >= counts[warp]; ++warp) rank -= counts[warp];
    __syncthreads();
    begin += warp * part;
    size = min(part, size - warp * part);
  }
  return begin + Block::pick(size, rank, [&](int at) -> unsigned {
                   return prefix.matches(code_at(search, slice, first + begin + at));
                 }).entry;
}

/// A team for each slice. With a `pitch`, the keys are read once and kept in shared memory.
template <class Bits, class Threads>
__global__ void __launch_bounds__(kBlockThreads, sizeof(Bits) == 2 ? 2 : 3)
    team_kernel(Search<Bits> search, int pitch) {
  constexpr int kTeams = Threads::kPerBlock, kSize = kPackSize<Bits>;
  __shared__ unsigned bins[kTeams][Threads::kBins + 1];
  Code<Bits>* const staged = dynamic_shared<Code<Bits>>();
  const auto length = static_cast<int>(search.layout.length());
  const int64_t first = int64_t{blockIdx.x} * kTeams, results = search.layout.results.size;
  if (pitch > 0) {
    // Neighbouring threads take what is neighbouring in memory, whichever team it is for.
    const bool rows = search.layout.in_rows();
    const int team = rows ? Threads::number() : threadIdx.x % kTeams;
    const int member = rows ? Threads::member() : threadIdx.x / kTeams;
    if (first + team < results) {
      const Bits* slice = search.slice(first + team);
      for (int at = member * kSize; at < length; at += kBlockThreads / kTeams * kSize) {
        store_aligned_pack(staged + team * pitch + at, load_codes(search, slice, at, length - at));
      }
    }
    __syncthreads();
  }
  const int64_t result = first + Threads::number();
  if (result >= results) return;

  const bool is_staged = kTeams > 1 || pitch > 0;
  const Bits* slice = search.slice(result);
  const Code<Bits>* own = staged + Threads::number() * pitch;
  const auto load = [&](int at, int available) {
    return is_staged ? load_aligned_pack(own + at) : load_codes(search, slice, at, available);
  };
  for (int64_t number = 0; number < search.statistics.count; ++number) {
    Prefix<Bits, unsigned> prefix{};
    unsigned* const own_bins = bins[Threads::number()];
    for (int pass = 0; pass < Threads::template kPasses<Bits>; ++pass) {
      Threads::count_digits(prefix, pass, search.format.has_nan(), length, own_bins, load);
      if (Threads::take_digit(search, {result, number}, pass, own_bins, prefix).weight == 1) break;
    }
    const auto is_match = [&](int at) -> unsigned { return prefix.matches(own[at]); };
    const int lower = is_staged ? Threads::pick(length, prefix.rank, is_match).entry
                                : find_match(search, slice, 0, length, prefix, prefix.rank);
    int upper = lower;
    if (reads_successor(search, {result, number}, prefix.non_nan)) {
      const Element<Bits, int> found{code_at(search, slice, lower), lower};
      upper = Threads::successor(found, length, load).position;
    }
    if (Threads::member() == 0) search.write(result, number, prefix.non_nan, lower, upper);
  }
}

using Total = unsigned long long;

/// The scratch of slices that many blocks share, for the `batch` statistics from `first_number` on.
/// A selection is one Target, and they are numbered by slice and statistic.
template <class Bits>
struct Selections {
  int64_t count, chunk, first_number;
  int chunks, batch;
  Prefix<Bits, Total>* prefixes;
  /// [selection][bin], zero before each pass.
  Total* totals;
  /// [selection][chunk][bin] of the last pass, which says in which chunk the index is.
  unsigned* last_bins;
  /// Where a statistic interpolates: the position at its lower rank, and [selection][chunk] the
  /// element that follows it among those of a chunk.
  int64_t* lower;
  Element<Bits, int64_t>* successors;

  __device__ __forceinline__ Target target_of(unsigned selection) const {
    return {selection / batch, first_number + selection % batch};
  }
  __device__ __forceinline__ Total* totals_of(int64_t selection) const {
    return totals + selection * (Block::kBins + 1);
  }
  __device__ __forceinline__ unsigned* last_bins_of(int64_t selection, int chunk_number) const {
    return last_bins + (selection * chunks + chunk_number) * Block::kBins;
  }
  __device__ __forceinline__ Prefix<Bits, Total> prefix_before(int pass, int64_t selection) const {
    return pass == 0 ? Prefix<Bits, Total>{} : prefixes[selection];
  }
};

/// A block for each chunk of each selection. Those that read one chunk are neighbours, so all but
/// the first find it in the cache.
template <class Bits>
__global__ void __launch_bounds__(kBlockThreads, 3)
    count_kernel(Search<Bits> search, Selections<Bits> selections, int pass) {
  __shared__ unsigned bins[Block::kBins + 1];
  const auto count = static_cast<unsigned>(selections.count);
  const unsigned selection = blockIdx.x % count, chunk = blockIdx.x / count;
  const Bits* slice = search.slice(selections.target_of(selection).result);
  const int64_t first = chunk * selections.chunk;
  const auto size = static_cast<int>(min(selections.chunk, search.layout.length() - first));
  Block::count_digits(
      selections.prefix_before(pass, selection), pass, search.format.has_nan(), size, bins,
      [&](int at, int available) { return load_codes(search, slice, first + at, available); });
  for (int bin = threadIdx.x; bin <= Block::kBins; bin += kBlockThreads) {
    if (bins[bin] > 0) atomicAdd(selections.totals_of(selection) + bin, Total{bins[bin]});
    if (pass == Block::kPasses<Bits> - 1 && bin < Block::kBins) {
      selections.last_bins_of(selection, chunk)[bin] = bins[bin];
    }
  }
}

/// A block for each selection takes the digit of `pass`, and after the last one finds the index.
template <class Bits>
__global__ void __launch_bounds__(kBlockThreads, 3)
    digit_kernel(Search<Bits> search, Selections<Bits> selections, int pass) {
  const unsigned selection = blockIdx.x;
  const Target target = selections.target_of(selection);
  Prefix<Bits, Total> prefix = selections.prefix_before(pass, selection);
  Total* totals = selections.totals_of(selection);
  const int digit = Block::take_digit(search, target, pass, totals, prefix).entry;
  if (threadIdx.x == 0) selections.prefixes[selection] = prefix;
  if (pass < Block::kPasses<Bits> - 1) {
    for (int bin = threadIdx.x; bin <= Block::kBins; bin += kBlockThreads) totals[bin] = 0;
    return;
  }
  const Pick<Total> chunk = Block::pick(selections.chunks, prefix.rank, [&](int entry) -> Total {
    return selections.last_bins_of(selection, entry)[digit];
  });
  const int64_t first = chunk.entry * selections.chunk;
  const auto size = static_cast<int>(min(selections.chunk, search.layout.length() - first));
  const int64_t lower = first + find_match(search, search.slice(target.result), first, size, prefix,
                                           static_cast<unsigned>(chunk.rank));
  if (threadIdx.x > 0) return;
  if (search.statistics.interpolation_points() == 1) {
    search.write(target.result, target.number, prefix.non_nan, lower, lower);
  } else {
    selections.lower[selection] = lower;
  }
}

/// Blocks as in count_kernel.
template <class Bits>
__global__ void __launch_bounds__(kBlockThreads, 3)
    successor_kernel(Search<Bits> search, Selections<Bits> selections) {
  const auto count = static_cast<unsigned>(selections.count);
  const unsigned selection = blockIdx.x % count, chunk = blockIdx.x / count;
  const Target target = selections.target_of(selection);
  const Prefix<Bits, Total> prefix = selections.prefixes[selection];
  if (!reads_successor(search, target, prefix.non_nan)) return;
  const Bits* slice = search.slice(target.result);
  const int64_t first = chunk * selections.chunk;
  const auto size = static_cast<int>(min(selections.chunk, search.layout.length() - first));
  const auto position = clamp<int64_t>(selections.lower[selection] - first, -1, size);
  const auto next = Block::successor(
      Element<Bits, int>{prefix.digits, static_cast<int>(position)}, size,
      [&](int at, int available) { return load_codes(search, slice, first + at, available); });
  if (threadIdx.x > 0) return;
  using Found = Element<Bits, int64_t>;
  selections.successors[int64_t{selection} * selections.chunks + chunk] =
      next.position < size ? Found{next.code, first + next.position} : Found::none();
}

/// A warp for each selection.
template <class Bits>
__global__ void __launch_bounds__(kWarpSize, 3)
    interpolate_kernel(Search<Bits> search, Selections<Bits> selections) {
  const Target target = selections.target_of(blockIdx.x);
  const int64_t lower = selections.lower[blockIdx.x];
  const int64_t non_nan = selections.prefixes[blockIdx.x].non_nan;
  int64_t upper = lower;
  if (reads_successor(search, target, non_nan)) {
    auto next = Element<Bits, int64_t>::none();
    for (int chunk = threadIdx.x; chunk < selections.chunks; chunk += kWarpSize) {
      next = min(next, selections.successors[int64_t{blockIdx.x} * selections.chunks + chunk]);
    }
    upper = Warp::least(next).position;
  }
  if (threadIdx.x == 0) search.write(target.result, target.number, non_nan, lower, upper);
}

/// Every chunk pays for clearing and adding up its bins, so chunks are short only to fill the card.
int64_t choose_chunk(int64_t length, int64_t selections) {
  constexpr int64_t kShortChunk = 2 << 10, kLongChunk = 16 << 10,
                    kMostChunks = kBlocksToFillDevice / 2;
  const int64_t to_fill = ceil_div(length * selections, 2 * kMultiprocessors);
  return round_up(max(min(to_fill, kLongChunk), ceil_div(length, kMostChunks)), kShortChunk);
}

template <class Bits>
void search_with_many_blocks(const Search<Bits>& search, Stream& stream) {
  const int64_t length = search.layout.length(), results = search.layout.results.size;
  Selections<Bits> selections;
  // Limits the scratch: each selection takes 16 KB, and 8 KB for each chunk.
  constexpr int64_t kMaxBatch = 4;
  const int64_t statistics = search.statistics.count;
  selections.count = results * min(statistics, kMaxBatch);
  selections.chunk = choose_chunk(length, selections.count);
  selections.chunks = static_cast<int>(ceil_div(length, selections.chunk));
  selections.prefixes = stream.scratch<Prefix<Bits, Total>>(selections.count);
  selections.totals = stream.scratch<Total>(selections.count * (Block::kBins + 1));
  selections.last_bins =
      stream.scratch<unsigned>(selections.count * selections.chunks * Block::kBins);
  selections.lower = stream.scratch<int64_t>(selections.count);
  selections.successors =
      stream.scratch<Element<Bits, int64_t>>(selections.count * selections.chunks);
  for (int64_t first = 0; first < statistics; first += kMaxBatch) {
    selections.first_number = first;
    selections.batch = static_cast<int>(min(statistics - first, kMaxBatch));
    selections.count = results * selections.batch;
    stream.zero(selections.totals, selections.count * (Block::kBins + 1));
    for (int pass = 0; pass < Block::kPasses<Bits>; ++pass) {
      stream.launch(count_kernel<Bits>, {selections.count * selections.chunks, kBlockThreads},
                    search, selections, pass);
      stream.launch(digit_kernel<Bits>, {selections.count, kBlockThreads}, search, selections,
                    pass);
    }
    // Only floats are interpolated, and none has one byte.
    if constexpr (sizeof(Bits) > 1) {
      if (search.statistics.interpolation_points() == 1) continue;
      stream.launch(successor_kernel<Bits>, {selections.count * selections.chunks, kBlockThreads},
                    search, selections);
      stream.launch(interpolate_kernel<Bits>, {selections.count, kWarpSize}, search, selections);
    }
  }
}

template <class Bits>
void launch_teams(const Search<Bits>& search, Team team, Stream& stream) {
  const int64_t results = search.layout.results.size;
  const size_t bytes =
      team == Team::kBlock ? 0 : staged_bytes(search.layout.length(), sizeof(Bits));
  const auto pitch = static_cast<int>(bytes / sizeof(Bits));
  if (team == Team::kWarp) {
    const Grid grid{ceil_div(results, kWarpsPerBlock), kBlockThreads, kWarpsPerBlock * bytes};
    return stream.launch(team_kernel<Bits, Warp>, grid, search, pitch);
  }
  stream.launch(team_kernel<Bits, Block>, {results, kBlockThreads, bytes}, search, pitch);
}

}  // namespace

void search_by_radix(const Selection& problem, Team team, Stream& stream) {
  dispatch_search(problem, [&](const auto& search) {
    team == Team::kManyBlocks ? search_with_many_blocks(search, stream)
                              : launch_teams(search, team, stream);
  });
}

}  // namespace ms_ops::selection::cuda
