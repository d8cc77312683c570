// Short medians, one in each vector lane. Two halves are sorted by networks, and the wanted rank is
// read off them without a merge. No branch depends on the values, NaN aside.

#include "median/cpu_search.h"
#include "median/network.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

/// Two blocks fill 16 registers.
constexpr int kBlock = 8;

/// The keys of one median in each lane: vector i is position i.
template <class Key>
struct Lanes {
  const Key* keys;
  int64_t pitch;

  MS_OPS_INLINE Vec<Key> operator[](int position) const { return load(keys + position * pitch); }
  MS_OPS_INLINE Lanes from(int position) const { return {keys + position * pitch, pitch}; }
};

template <int kCount, class Key>
MS_OPS_INLINE void sort_block(Lanes<Key> lanes, Vec<Key>* to) {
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

/// A network sorts sorted blocks as it sorts keys, with a merge in the place of each comparison.
template <class Key>
class HalfSorter {
 public:
  explicit HalfSorter(int keys) : size(keys), blocks_(ceil_div(keys, kBlock)) {}

  void sort(Lanes<Key> lanes, Vec<Key>* to) const {
    int done = 0;
    for (; done + kBlock <= size; done += kBlock) sort_block<kBlock>(lanes.from(done), to + done);
    sort_last_block(size - done, lanes.from(done), to + done,
                    std::make_integer_sequence<int, kBlock - 1>{});
    if (size <= kBlock) return;
    for (int i = size; i % kBlock != 0; ++i) to[i] = splat<Vec<Key>>(kMost<Key>);
    for (int step = 0; step < blocks_.size; ++step) {
      const auto [low, high] = blocks_.comparators[step];
      merge_blocks(to + low * kBlock, to + high * kBlock);
    }
  }

  const int size;

 private:
  template <int... kLess>
  static MS_OPS_INLINE void sort_last_block(int count, Lanes<Key> lanes, Vec<Key>* to,
                                            std::integer_sequence<int, kLess...>) {
    static_cast<void>(((count == kLess + 1 && (sort_block<kLess + 1>(lanes, to), true)) || ...));
  }

  SortingNetwork blocks_;
};

template <class Key>
class LaneSelector {
  using V = Vec<Key>;

 public:
  LaneSelector(int length, MedianRule rule, KeyFormat format)
      : length_(length), rule_(rule), format_(format),
        front_(length <= 2 * kBlock ? length / 2 : round_up(length / 2, kBlock)),
        back_(length - front_.size) {}

  /// Finds the positions of the medians from `result` on. Lanes from `used` on hold anything.
  void select(Lanes<Key> lanes, int64_t used, Positions& found, int64_t result) const {
    const V length = splat<V>(length_), nan = splat<V>(format_.top);
    const V numbers = format_.has_nan() ? count_below(lanes, nan) : length;
    const V rank = rule_.rank(0, numbers, length);
    const int middle = rule_.rank(0, length_, length_);
    const bool has_nan =
        any_lane((numbers < length) & (lane_numbers<V>() < static_cast<Key>(used)));

    V lowered[kMaxNetworkLength];
    Lanes<Key> unsorted = lanes;
    if (has_nan && rule_.ignores_nan) unsorted = lower_nans(lanes, middle - rank, lowered);
    // Each half follows a key that is below all others.
    V sorted[kMaxNetworkLength + 2 * kBlock + 2];
    V *front = sorted + 1, *back = front + round_up(front_.size, kBlock) + 1;
    front[-1] = back[-1] = splat<V>(kLeast<Key>);
    front_.sort(unsorted, front);
    back_.sort(unsorted.from(front_.size), back);

    const V key = rank == numbers ? nan : key_of_rank(front, back, middle);
    store_positions(found.of[0] + result, position_of(lanes, key, rank));
    if (rule_.sides() == 1) return;
    const V upper_rank = rule_.rank(1, numbers, length);
    const V next = key_of_rank(front, back, lesser(middle + 1, length_ - 1));
    store_positions(found.of[1] + result,
                    position_of(lanes, upper_rank == rank ? key : next, upper_rank));
  }

 private:
  MS_OPS_INLINE V count_below(Lanes<Key> lanes, V bound) const {
    V count{};
#pragma GCC unroll 2
    for (int i = 0; i < length_; ++i) count = count_where(count, lanes[i] < bound);
    return count;
  }

  /// Moves `count` NaNs below every number, which gives the median the same rank in every lane.
  Lanes<Key> lower_nans(Lanes<Key> lanes, V count, V* to) const {
    for (int i = 0; i < length_; ++i) {
      const auto lowered = (lanes[i] == static_cast<Key>(format_.top)) & (count > 0);
      to[i] = lowered ? splat<V>(kLeast<Key>) : lanes[i];
      count += lowered;
    }
    return {reinterpret_cast<const Key*>(to), kLanes<Key>};
  }

  /// Any rank + 1 keys have a largest that is no less than the wanted one, and the rank + 1
  /// smallest are some from the start of one half and the rest from the start of the other.
  MS_OPS_INLINE V key_of_rank(const V* front, const V* back, int rank) const {
    V key = splat<V>(kMost<Key>);
    const int last = lesser(front_.size, rank + 1);
    for (int taken = greater(0, rank + 1 - back_.size); taken <= last; ++taken) {
      key = lesser(key, greater(front[taken - 1], back[rank - taken]));
    }
    return key;
  }

  /// Counts the positions that pass before the stable sort's element of `rank` has been seen.
  MS_OPS_INLINE V position_of(Lanes<Key> lanes, V key, V rank) const {
    V seen = count_below(lanes, key) - 1, position{};
#pragma GCC unroll 2
    for (int i = 0; i < length_ - 1; ++i) {
      seen = count_where(seen, lanes[i] == key);
      position = count_where(position, seen < rank);
    }
    return position;
  }

  static MS_OPS_INLINE void store_positions(int64_t* to, V positions) {
    const auto wide = __builtin_convertvector(positions, VecN<int64_t, kLanes<Key>>);
    memcpy(to, &wide, sizeof wide);
  }

  int length_;
  MedianRule rule_;
  KeyFormat format_;
  HalfSorter<Key> front_, back_;
};

}  // namespace

template <class Key>
void search_short(const Search<Key>& search) {
  static_assert(kMaxNetworkLength <= TileReader<Key>::kMaxTransposedLine);
  constexpr int64_t kTileBytes = 4 << 10;
  const auto length = static_cast<int>(search.layout.length());
  const LaneSelector<Key> selector(length, search.rule, search.reader.format);
  const int64_t least = search.layout.in_rows() ? kLanes<Key> : 256 / sizeof(Key);
  const int64_t group =
      clamp<int64_t>(kTileBytes / sizeof(Key) / length / least * least, least, kMaxGroup);
  const int64_t pitch = group + kLanes<Key>;
  search.in_groups(
      group, length * pitch * sizeof(Key), [&] { return Buffer<Key>(length * pitch); },
      [&](Range results, Positions& found, Buffer<Key>& keys) {
        search.reader.read_by_position({results, {0, length}}, keys.data(), pitch);
        for (int64_t result = 0; result < results.size; result += kLanes<Key>) {
          selector.select({&keys[result], pitch}, results.size - result, found, result);
        }
      });
}

template void search_short(const Search<int32_t>&);
template void search_short(const Search<int64_t>&);

}  // namespace ms_ops::MS_OPS_ISA
