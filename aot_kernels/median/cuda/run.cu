// Picks who finds each median, by its length: a thread, a warp, a block, or many blocks.

#include <algorithm>

#include "median/cuda/radix.cuh"

namespace ms_ops::median::cuda {
namespace {

using Warp = Team<kWarpSize>;
using Block = Team<kBlockThreads>;

/// What the bins leave of a block's shared memory, for keys.
constexpr int64_t kStagedBytes = kMaxSharedBytes - (10 << 10);
constexpr int64_t kMaxBlockLength = 64 << 10;
constexpr int64_t kLeastChunk = 16 << 10, kMostChunks = kBlocksToFillDevice / 2;

/// A team for each median. With a `pitch`, the keys are read once and kept in shared memory.
template <class Bits, class Team>
__global__ void __launch_bounds__(kBlockThreads, 3) team_kernel(Search<Bits> search, int pitch) {
  constexpr int kTeams = Team::kPerBlock, kSize = kPackSize<Bits>;
  MS_OPS_SHARED(bins, unsigned[kTeams][Team::kBins + 1]);
  Code<Bits>* const staged = dynamic_shared<Code<Bits>>();
  const auto length = static_cast<int>(search.layout.length());
  const int64_t first = int64_t{blockIdx.x} * kTeams, results = search.layout.results.size;
  if (pitch > 0) {
    // Neighbouring threads take what is neighbouring in memory, whichever team it is for.
    const bool rows = search.layout.in_rows();
    const int team = rows ? Team::number() : threadIdx.x % kTeams;
    const int member = rows ? Team::member() : threadIdx.x / kTeams;
    if (first + team < results) {
      const Bits* slice = search.slice(first + team);
      for (int at = member * kSize; at < length; at += kBlockThreads / kTeams * kSize) {
        store_pack(staged + team * pitch + at, load_codes(search, slice, at, length - at), kSize);
      }
    }
    __syncthreads();
  }
  const int64_t result = first + Team::number();
  if (result >= results) return;

  const bool is_staged = kTeams > 1 || pitch > 0;
  const Bits* slice = search.slice(result);
  const Code<Bits>* own = staged + Team::number() * pitch;
  int lower = 0, upper = 0;
  for (int side = 0; side < search.rule.sides(); ++side) {
    Prefix<Bits, unsigned> prefix{};
    for (int pass = 0; pass < Team::template kPasses<Bits>; ++pass) {
      Team::count_digits(prefix, pass, search.format.has_nan(), length, bins[Team::number()],
                         [&](int at, int available) {
                           return is_staged ? load_pack(own + at, kSize)
                                            : load_codes(search, slice, at, available);
                         });
      if (Team::take_digit(search, side, pass, bins[Team::number()], prefix).weight == 1) break;
    }
    upper = Team::pick(length, prefix.rank, [&](int at) -> unsigned {
              return prefix.matches(is_staged ? own[at] : code_at(search, slice, at));
            }).entry;
    if (side == 0) lower = upper;
  }
  if (Team::member() == 0) search.write(result, lower, upper);
}

using Total = unsigned long long;

/// The scratch of medians that many blocks share. A selection is one side of one median.
template <class Bits>
struct Selections {
  int64_t count, chunk;
  int chunks;
  Prefix<Bits, Total>* prefixes;
  /// [selection][bin], zero before each pass.
  Total* totals;
  /// [selection][chunk][bin] of the last pass, which says in which chunk the index is.
  unsigned* last_bins;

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

/// A block for each chunk of each selection. Neighbouring blocks share the cache lines of columns.
template <class Bits>
__global__ void __launch_bounds__(kBlockThreads, 3)
    count_kernel(Search<Bits> search, Selections<Bits> selections, int pass) {
  MS_OPS_SHARED(bins, unsigned[Block::kBins + 1]);
  const auto count = static_cast<unsigned>(selections.count);
  const unsigned selection = blockIdx.x % count, chunk = blockIdx.x / count;
  const Bits* slice = search.slice(selection / search.rule.sides());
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

/// A block for each median takes the digit of `pass`, and after the last one finds the index.
template <class Bits>
__global__ void __launch_bounds__(kBlockThreads, 3)
    digit_kernel(Search<Bits> search, Selections<Bits> selections, int pass) {
  const bool is_last = pass == Block::kPasses<Bits> - 1;
  const Bits* slice = search.slice(blockIdx.x);
  int64_t lower = 0, upper = 0;
  for (int side = 0; side < search.rule.sides(); ++side) {
    const int64_t selection = int64_t{blockIdx.x} * search.rule.sides() + side;
    Prefix<Bits, Total> prefix = selections.prefix_before(pass, selection);
    Total* totals = selections.totals_of(selection);
    const int digit = Block::take_digit(search, side, pass, totals, prefix).entry;
    if (!is_last) {
      for (int bin = threadIdx.x; bin <= Block::kBins; bin += kBlockThreads) totals[bin] = 0;
      if (threadIdx.x == 0) selections.prefixes[selection] = prefix;
      continue;
    }
    const Pick<Total> chunk = Block::pick(selections.chunks, prefix.rank, [&](int number) -> Total {
      return selections.last_bins_of(selection, number)[digit];
    });
    const int64_t first = chunk.entry * selections.chunk;
    const auto size = static_cast<int>(min(selections.chunk, search.layout.length() - first));
    upper = first + Block::pick(size, chunk.rank, [&](int at) -> Total {
                      return prefix.matches(code_at(search, slice, first + at));
                    }).entry;
    if (side == 0) lower = upper;
  }
  if (is_last && threadIdx.x == 0) search.write(blockIdx.x, lower, upper);
}

template <class Bits>
void search_with_many_blocks(const Search<Bits>& search, Stream& stream) {
  const int64_t length = search.layout.length(), results = search.layout.results.size;
  Selections<Bits> selections;
  selections.count = results * search.rule.sides();
  selections.chunk = round_up(ceil_div(length, kMostChunks), kLeastChunk);
  selections.chunks = static_cast<int>(ceil_div(length, selections.chunk));
  selections.prefixes = stream.scratch<Prefix<Bits, Total>>(selections.count);
  selections.totals = stream.scratch<Total>(selections.count * (Block::kBins + 1));
  selections.last_bins =
      stream.scratch<unsigned>(selections.count * selections.chunks * Block::kBins);
  stream.zero(selections.totals, selections.count * (Block::kBins + 1));
  for (int pass = 0; pass < Block::kPasses<Bits>; ++pass) {
    stream.launch(count_kernel<Bits>, {selections.count * selections.chunks, kBlockThreads}, search,
                  selections, pass);
    stream.launch(digit_kernel<Bits>, {results, kBlockThreads}, search, selections, pass);
  }
}

/// The keys that a staged median takes. An odd number of packs spreads the teams over the banks.
template <class Bits>
int64_t staged_pitch(int64_t length) {
  return (ceil_div(length, kPackSize<Bits>) | 1) * kPackSize<Bits>;
}

enum class Algorithm { kThread, kWarp, kStagedBlock, kBlock, kManyBlocks };

template <class Bits>
Algorithm choose_algorithm(int64_t length) {
  const int64_t bytes = staged_pitch<Bits>(length) * sizeof(Bits);
  const std::initializer_list<Path> paths = {{"thread", length <= kMaxThreadLength},
                                             {"warp", Warp::kPerBlock * bytes <= kStagedBytes},
                                             {"staged_block", bytes <= kStagedBytes},
                                             {"block", length <= kMaxBlockLength},
                                             {"many_blocks"}};
  const Path* smallest =
      std::find_if(paths.begin(), paths.end(), [](const Path& path) { return path.can_run; });
  return choose_path(static_cast<Algorithm>(smallest - paths.begin()), paths);
}

template <class Bits>
void search_medians(const Median& problem, const Search<Bits>& search, Stream& stream) {
  const int64_t results = search.layout.results.size;
  const auto pitch = static_cast<int>(staged_pitch<Bits>(search.layout.length()));
  const size_t bytes = pitch * sizeof(Bits);
  switch (choose_algorithm<Bits>(search.layout.length())) {
    case Algorithm::kThread:
      return search_short(problem, stream);
    case Algorithm::kWarp:
      return stream.launch(
          team_kernel<Bits, Warp>,
          {ceil_div(results, Warp::kPerBlock), kBlockThreads, Warp::kPerBlock * bytes}, search,
          pitch);
    case Algorithm::kStagedBlock:
      return stream.launch(team_kernel<Bits, Block>, {results, kBlockThreads, bytes}, search,
                           pitch);
    case Algorithm::kBlock:
      return stream.launch(team_kernel<Bits, Block>, {results, kBlockThreads}, search, 0);
    case Algorithm::kManyBlocks:
      return search_with_many_blocks(search, stream);
  }
}

}  // namespace

void run(const Median& problem, Stream& stream) {
  dispatch_search(problem, [&](const auto& search) { search_medians(problem, search, stream); });
}

}  // namespace ms_ops::median::cuda
