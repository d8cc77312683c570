// The `network` path: sorting networks for short slices, with one slice in each vector lane. No
// branch depends on the values, except where NaNs are left out and where the wanted key has ties.

#include "blocks/sorting/network.h"
#include "selection/cpu/search.h"

namespace ms_ops::selection::MS_OPS_ISA {
namespace {

/// Keys are sorted in blocks of this many vectors. Merging two blocks takes all the registers.
constexpr int kBlock = kVectorRegisters / 2;

/// The keys of one slice in each lane: vector i is position i.
template <class Key>
struct LaneKeys {
  const Key* keys;
  int64_t pitch;

  MS_OPS_INLINE Vec<Key> operator[](int position) const { return load(keys + position * pitch); }
  MS_OPS_INLINE LaneKeys from(int position) const { return {keys + position * pitch, pitch}; }
};

template <int kCount, class Key>
MS_OPS_INLINE void sort_block(LaneKeys<Key> lanes, Vec<Key>* to) {
  Vec<Key> block[kCount];
  MS_OPS_UNROLL
  for (int i = 0; i < kCount; ++i) block[i] = lanes[i];
  sort_by_network(block);
  MS_OPS_UNROLL
  for (int i = 0; i < kCount; ++i) to[i] = block[i];
}

/// Leaves the smaller keys of two sorted blocks in `low` and the larger in `high`, both sorted.
template <class V>
MS_OPS_INLINE void merge_blocks(V* low, V* high) {
  V both[2 * kBlock];
  MS_OPS_UNROLL
  for (int i = 0; i < kBlock; ++i) both[i] = low[i], both[kBlock + i] = high[i];
  sort_by_network<kBlock>(both);
  MS_OPS_UNROLL
  for (int i = 0; i < kBlock; ++i) low[i] = both[i], high[i] = both[kBlock + i];
}

/// Sorts one half of a slice's keys. It sorts each block, and then runs a sorting network over the
/// blocks, with merge_blocks as the comparator.
template <class Key>
class HalfSorter {
 public:
  explicit HalfSorter(int keys)
      : size(keys), block_network_(SortingNetwork::sorting(ceil_div(keys, kBlock))) {}

  void sort(LaneKeys<Key> lanes, Vec<Key>* to) const {
    int done = 0;
    for (; done + kBlock <= size; done += kBlock) sort_block<kBlock>(lanes.from(done), to + done);
    sort_last_block(size - done, lanes.from(done), to + done,
                    std::make_integer_sequence<int, kBlock - 1>{});
    if (size <= kBlock) return;
    for (int i = size; i % kBlock != 0; ++i) to[i] = splat<Vec<Key>>(kHighest<Key>);
    for (const auto [low, high] : block_network_.comparators) {
      merge_blocks(to + low * kBlock, to + high * kBlock);
    }
  }

  const int size;

 private:
  template <int... kCountMinusOne>
  static MS_OPS_INLINE void sort_last_block(int count, LaneKeys<Key> lanes, Vec<Key>* to,
                                            std::integer_sequence<int, kCountMinusOne...>) {
    static_cast<void>((
        (count == kCountMinusOne + 1 && (sort_block<kCountMinusOne + 1>(lanes, to), true)) || ...));
  }

  SortingNetwork block_network_;
};

/// The key of some rank, and the next in sorted order. `next` is valid only if it was requested.
template <class Key>
struct Neighbours {
  Vec<Key> key, next;
};

/// Finds any rank for any length. It sorts two halves and selects from them without merging.
template <class Key>
class AnyLengthSorter {
  using V = Vec<Key>;

 public:
  explicit AnyLengthSorter(int keys)
      : length(keys), front_(keys <= 2 * kBlock ? keys / 2 : round_up(keys / 2, kBlock)),
        back_(keys - front_.size) {}

  template <class Body>
  MS_OPS_INLINE void for_each_position(Body body) const {
#pragma GCC unroll 4
    for (int position = 0; position < length; ++position) body(position);
  }

  /// Each half is preceded by a sentinel, the smallest possible key, which key_of_rank reads.
  using Sorted = V[kMaxNetworkLength<Key> + 2 * kBlock + 2];

  void sort(LaneKeys<Key> lanes, Sorted& sorted) const {
    sorted[0] = sorted[back_start() - 1] = splat<V>(kLowest<Key>);
    front_.sort(lanes, sorted + 1);
    back_.sort(lanes.from(front_.size), sorted + back_start());
  }

  MS_OPS_INLINE Neighbours<Key> keys_at(const Sorted& sorted, int rank, bool needs_next) const {
    const V *front = sorted + 1, *back = sorted + back_start();
    return {key_of_rank(front, back, rank), needs_next ? key_of_rank(front, back, rank + 1) : V{}};
  }

  static constexpr int kMaxLength = kMaxNetworkLength<Key>;
  static constexpr bool kTakesMany = true;
  const int length;

 private:
  int back_start() const { return round_up(front_.size, kBlock) + 2; }

  /// The rank + 1 smallest keys are a prefix of `front` plus a prefix of `back`. Any other choice
  /// of rank + 1 keys has a maximum that is at least as large. So the wanted key is the minimum,
  /// over all such pairs of prefixes, of their largest key.
  MS_OPS_INLINE V key_of_rank(const V* front, const V* back, int rank) const {
    V key = splat<V>(kHighest<Key>);
    const int64_t last = min(front_.size, rank + 1);
#pragma GCC unroll 4
    for (int64_t taken = max(0, rank + 1 - back_.size); taken <= last; ++taken) {
      key = min(key, max(front[taken - 1], back[rank - taken]));
    }
    return key;
  }

  HalfSorter<Key> front_, back_;
};

/// Finds the lower median and the next key, for a compile-time length. The network is fully
/// unrolled, and the compiler drops the comparisons that those two do not depend on.
template <class Key, int kLength>
struct FixedLengthSorter {
  static constexpr int length = kLength, kMaxLength = kLength;
  static constexpr bool kTakesMany = false;

  template <class Body>
  MS_OPS_INLINE void for_each_position(Body body) const {
    MS_OPS_UNROLL
    for (int position = 0; position < kLength; ++position) body(position);
  }

  using Sorted = Neighbours<Key>;

  MS_OPS_INLINE void sort(LaneKeys<Key> lanes, Sorted& middle) const {
    Vec<Key> sorted[kLength];
    sort_block<kLength>(lanes, sorted);
    middle = {sorted[(kLength - 1) / 2], sorted[min((kLength + 1) / 2, kLength - 1)]};
  }

  MS_OPS_INLINE Sorted keys_at(const Sorted& middle, int, bool) const { return middle; }
};

/// Copies the keys to `to`, and replaces the first `count` NaNs of each lane with the smallest
/// possible key. The wanted one of the other keys then has the same rank in every lane.
template <class Key>
__attribute__((noinline)) LaneKeys<Key> move_nans_down(LaneKeys<Key> lanes, int length, Key nan,
                                                       Vec<Key> count, Key* to) {
  for (int i = 0; i < length; ++i) {
    const auto lowered = (count > 0 ? lanes[i] : Vec<Key>{}) == nan;
    store(to + i * kLanes<Key>, lowered ? splat<Vec<Key>>(kLowest<Key>) : lanes[i]);
    count += lowered;
  }
  return {to, kLanes<Key>};
}

template <class Key>
MS_OPS_INLINE void store_positions(int64_t* to, Vec<Key> positions) {
  Key narrow[kLanes<Key>];
  store(narrow, positions);
  MS_OPS_UNROLL
  for (int lane = 0; lane < kLanes<Key>; lane += kLanes<int64_t>) {
    store(to + lane, sign_extend<int64_t>(load_raw<VecN<Key, kLanes<int64_t>>>(narrow + lane)));
  }
}

template <class Key, class Sorter>
MS_OPS_INLINE Vec<Key> count_below(const Sorter& sorter, LaneKeys<Key> lanes, Vec<Key> bound) {
  Vec<Key> count{};
  sorter.for_each_position([&](int i)
                               MS_OPS_LAMBDA { count = count_where(count, lanes[i] < bound); });
  return count;
}

/// The original position of the element with rank `rank` in a stable sort, given its key. A key
/// that occurs once takes half the work, so that is tried first, until a tie sets `has_ties`.
template <class Key, class Sorter>
MS_OPS_INLINE Vec<Key> position_of(const Sorter& sorter, LaneKeys<Key> lanes, Vec<Key> key,
                                   Vec<Key> rank, bool& has_ties) {
  using V = Vec<Key>;
  if (!has_ties) {
    // Each match adds its position, and one in the bits above.
    constexpr Key kMatch = 1 << 16;
    V sum{}, addend = splat<V>(kMatch);
    sorter.for_each_position([&](int i) MS_OPS_LAMBDA {
      sum += lanes[i] == key ? addend : V{};
      addend += 1;
    });
    has_ties = any_lane(sum >= 2 * kMatch);
    if (!has_ties) return sum - kMatch;
  }
  V last_rank_seen = count_below(sorter, lanes, key) - 1, position{};
  sorter.for_each_position([&](int i) MS_OPS_LAMBDA {
    last_rank_seen = count_where(last_rank_seen, lanes[i] == key);
    position = count_where(position, last_rank_seen < rank);
  });
  return position;
}

/// The keys of `results` slices. Lanes past the last slice hold arbitrary values.
template <class Key>
struct KeyTile {
  LaneKeys<Key> lanes;
  int64_t results;
  bool has_nan;
};

/// One statistic, and its ranks in slices without a NaN.
template <class Key>
struct Wanted {
  Statistic statistic, rounded_down;
  Key floor, ranks[2];

  Wanted() = default;
  Wanted(const Statistic& given, Key length) : statistic(given), rounded_down(given) {
    if (given.method != Method::kLinear) rounded_down.method = Method::kLower;
    floor = rounded_down.rank(0, length, length);
    for (int side = 0; side < 2; ++side) ranks[side] = statistic.rank(side, length, length);
  }
};

template <class Key>
struct Batch {
  Wanted<Key> wanted[kMaxBatch];
  int size;
  Positions* found;
};

template <class Key, class Sorter>
void select_in_lanes(const Search<Key>& search, const Sorter& sorter, const KeyTile<Key> tile,
                     const Batch<Key>& batch) {
  using V = Vec<Key>;
  const V length = splat<V>(sorter.length), nan = splat<V>(search.reader.format.top);
  const Statistic& common = search.problem.statistics.common;
  const bool counts = search.problem.non_nan, needs_next = common.method != Method::kLower;
  const int sides = common.interpolation_points(), statistics = Sorter::kTakesMany ? batch.size : 1;
  bool has_ties = false;
  for (int64_t result = 0; result < tile.results; result += kLanes<Key>) {
    const LaneKeys<Key> lanes{tile.lanes.keys + result, tile.lanes.pitch};
    const V non_nan = tile.has_nan ? count_below(sorter, lanes, nan) : length;
    const bool moves_nans =
        tile.has_nan && common.nans == Nans::kIgnore && any_lane(non_nan < length);
    typename Sorter::Sorted sorted;
    for (int i = 0; i < statistics; ++i) {
      const Wanted<Key>& wanted = batch.wanted[i];
      V floor = splat<V>(wanted.floor);
      alignas(64) Key lowered[Sorter::kMaxLength * kLanes<Key>];
      LaneKeys<Key> unsorted = lanes;
      if (moves_nans) {
        floor = wanted.rounded_down.rank(0, non_nan, length);
        unsorted = move_nans_down(lanes, sorter.length, nan[0], wanted.floor - floor, lowered);
      }
      if (i == 0 || moves_nans) sorter.sort(unsorted, sorted);
      const Neighbours<Key> keys = sorter.keys_at(sorted, wanted.floor, needs_next);
      for (int side = 0; side < sides; ++side) {
        const V rank = tile.has_nan ? wanted.statistic.rank(side, non_nan, length)
                                    : splat<V>(wanted.ranks[side]);
        const V key = rank == non_nan ? nan : rank == floor ? keys.key : keys.next;
        store_positions<Key>(batch.found[i].index[side] + result,
                             position_of(sorter, lanes, key, rank, has_ties));
      }
      if (counts) store_positions<Key>(batch.found[i].non_nan + result, non_nan);
    }
  }
}

/// Fixed lengths are worth their compile time only for 32-bit keys in wide vectors.
template <class Key>
constexpr int kMaxFixedLength = kLanes<Key> >= 8 && sizeof(Key) == 4 ? 16 : 1;

template <class Key, int kLength = kMaxFixedLength<Key>>
MS_OPS_INLINE void select_by_length(const Search<Key>& search, const AnyLengthSorter<Key>& sorter,
                                    const KeyTile<Key>& tile, const Batch<Key>& batch) {
  if constexpr (kLength == 0) {
    select_in_lanes(search, sorter, tile, batch);
  } else if (sorter.length == kLength) {
    select_in_lanes(search, FixedLengthSorter<Key, kLength>{}, tile, batch);
  } else {
    select_by_length<Key, kLength - 1>(search, sorter, tile, batch);
  }
}

}  // namespace

template <class Key>
void search_short(const Search<Key>& search) {
  constexpr int64_t kTileBytes = 8 << 10;
  const auto length = static_cast<int>(search.layout.length());
  const AnyLengthSorter<Key> sorter(length);
  const int64_t min_group = search.layout.in_rows() ? kLanes<Key> : 256 / sizeof(Key);
  const int64_t group = clamp<int64_t>(kTileBytes / sizeof(Key) / length / min_group * min_group,
                                       min_group, kMaxGroup);
  const int64_t pitch = group + kLanes<Key>;
  struct State {
    Buffer<Key> keys;
    bool has_nan;
  };
  search.for_each_group(
      group, length * pitch * sizeof(Key),
      [&] { return State{Buffer<Key>(length * pitch), false}; },
      [&](Range results, Range numbers, Positions* found, State& state) {
        if (numbers.first == 0) {
          state.has_nan =
              search.reader.read_by_position({results, {0, length}}, state.keys.data(), pitch) &&
              search.reader.format.has_nan();
        }
        Batch<Key> batch;
        batch.size = static_cast<int>(numbers.size);
        batch.found = found;
        for (int i = 0; i < batch.size; ++i) {
          batch.wanted[i] = {search.problem.statistic(0, numbers.first + i), length};
        }
        const KeyTile<Key> tile{{state.keys.data(), pitch}, results.size, state.has_nan};
        const bool is_median = batch.size == 1 && batch.wanted[0].floor == (length - 1) / 2;
        is_median ? select_by_length(search, sorter, tile, batch)
                  : select_in_lanes(search, sorter, tile, batch);
      });
}

template void search_short(const Search<int32_t>&);
template void search_short(const Search<int64_t>&);

}  // namespace ms_ops::selection::MS_OPS_ISA
