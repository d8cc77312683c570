// Picks who finds each median, by its length: a thread, a warp, a block, or many blocks.

#include "median/cuda_radix.cuh"

namespace ms_ops::cuda {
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

/// The scratch of medians that many blocks share. A quest is one side of one median.
template <class Bits>
struct Quests {
  int64_t count, chunk;
  int chunks;
  Prefix<Bits, Total>* prefixes;
  /// [quest][bin], zero before each pass.
  Total* totals;
  /// [quest][chunk][bin] of the last pass, which says in which chunk the index is.
  unsigned* last_bins;

  __device__ __forceinline__ Total* totals_of(int64_t quest) const {
    return totals + quest * (Block::kBins + 1);
  }
  __device__ __forceinline__ unsigned* last_bins_of(int64_t quest, int chunk_number) const {
    return last_bins + (quest * chunks + chunk_number) * Block::kBins;
  }
  __device__ __forceinline__ Prefix<Bits, Total> prefix_before(int pass, int64_t quest) const {
    return pass == 0 ? Prefix<Bits, Total>{} : prefixes[quest];
  }
};

/// A block for each chunk of each quest. Neighbouring blocks share the cache lines of columns.
template <class Bits>
__global__ void __launch_bounds__(kBlockThreads, 3)
    count_kernel(Search<Bits> search, Quests<Bits> quests, int pass) {
  MS_OPS_SHARED(bins, unsigned[Block::kBins + 1]);
  const auto count = static_cast<unsigned>(quests.count);
  const unsigned quest = blockIdx.x % count, chunk = blockIdx.x / count;
  const Bits* slice = search.slice(quest / search.rule.sides());
  const int64_t first = chunk * quests.chunk;
  const auto size = static_cast<int>(lesser(quests.chunk, search.layout.length() - first));
  Block::count_digits(
      quests.prefix_before(pass, quest), pass, search.format.has_nan(), size, bins,
      [&](int at, int available) { return load_codes(search, slice, first + at, available); });
  for (int bin = threadIdx.x; bin <= Block::kBins; bin += kBlockThreads) {
    if (bins[bin] > 0) atomicAdd(quests.totals_of(quest) + bin, Total{bins[bin]});
    if (pass == Block::kPasses<Bits> - 1 && bin < Block::kBins) {
      quests.last_bins_of(quest, chunk)[bin] = bins[bin];
    }
  }
}

/// A block for each median takes the digit of `pass`, and after the last one finds the index.
template <class Bits>
__global__ void __launch_bounds__(kBlockThreads, 3)
    digit_kernel(Search<Bits> search, Quests<Bits> quests, int pass) {
  const bool is_last = pass == Block::kPasses<Bits> - 1;
  const Bits* slice = search.slice(blockIdx.x);
  int64_t lower = 0, upper = 0;
  for (int side = 0; side < search.rule.sides(); ++side) {
    const int64_t quest = int64_t{blockIdx.x} * search.rule.sides() + side;
    Prefix<Bits, Total> prefix = quests.prefix_before(pass, quest);
    Total* totals = quests.totals_of(quest);
    const int digit = Block::take_digit(search, side, pass, totals, prefix).entry;
    if (!is_last) {
      for (int bin = threadIdx.x; bin <= Block::kBins; bin += kBlockThreads) totals[bin] = 0;
      if (threadIdx.x == 0) quests.prefixes[quest] = prefix;
      continue;
    }
    const Pick<Total> chunk = Block::pick(quests.chunks, prefix.rank, [&](int number) -> Total {
      return quests.last_bins_of(quest, number)[digit];
    });
    const int64_t first = chunk.entry * quests.chunk;
    const auto size = static_cast<int>(lesser(quests.chunk, search.layout.length() - first));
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
  Quests<Bits> quests;
  quests.count = results * search.rule.sides();
  quests.chunk = round_up(ceil_div(length, kMostChunks), kLeastChunk);
  quests.chunks = static_cast<int>(ceil_div(length, quests.chunk));
  quests.prefixes = stream.scratch<Prefix<Bits, Total>>(quests.count);
  quests.totals = stream.scratch<Total>(quests.count * (Block::kBins + 1));
  quests.last_bins = stream.scratch<unsigned>(quests.count * quests.chunks * Block::kBins);
  stream.zero(quests.totals, quests.count * (Block::kBins + 1));
  for (int pass = 0; pass < Block::kPasses<Bits>; ++pass) {
    stream.launch(count_kernel<Bits>, {quests.count * quests.chunks, kBlockThreads}, search, quests,
                  pass);
    stream.launch(digit_kernel<Bits>, {results, kBlockThreads}, search, quests, pass);
  }
}

template <class Bits>
void search_by_radix(const Search<Bits>& search, Stream& stream) {
  const int64_t length = search.layout.length(), results = search.layout.results.size;
  if (length > kMaxBlockLength) return search_with_many_blocks(search, stream);
  // An odd number of packs, which spreads the teams over the banks while columns are staged.
  const int pitch = (ceil_div(static_cast<int>(length), kPackSize<Bits>) | 1) * kPackSize<Bits>;
  const size_t bytes = pitch * sizeof(Bits);
  if (Warp::kPerBlock * bytes <= kStagedBytes) {
    const Grid grid{ceil_div(results, Warp::kPerBlock), kBlockThreads, Warp::kPerBlock * bytes};
    return stream.launch(team_kernel<Bits, Warp>, grid, search, pitch);
  }
  const bool fits = bytes <= kStagedBytes;
  stream.launch(team_kernel<Bits, Block>, {results, kBlockThreads, fits ? bytes : 0}, search,
                fits ? pitch : 0);
}

}  // namespace

void run(const Median& problem, Stream& stream) {
  if (problem.layout.length() <= kMaxThreadLength) return search_short(problem, stream);
  dispatch_search(problem, [&](const auto& search) { search_by_radix(search, stream); });
}

}  // namespace ms_ops::cuda
