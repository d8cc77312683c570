// Selection on keys that are in the cache: a quickselect with sampled pivots. Counting the keys
// below a pivot costs a quarter as much as moving them. So each round only counts, until it has
// found the two adjacent samples that enclose the wanted rank, and then moves just the keys between
// them, about an eighth of all.

#include "selection/cpu/keys.h"

namespace ms_ops::selection::MS_OPS_ISA {
namespace {

constexpr int kSamples = 16;
/// Up to this many keys, one pass that counts for all samples is faster than a series of dependent
/// passes.
constexpr int kMaxCountedAtOnce = 20 * kLanes<int32_t>;
/// Up to this many keys, every key is used as a pivot, which gives the exact answer.
constexpr int kFewKeys = 2 * kSamples;

template <class V>
MS_OPS_INLINE Lane<V> min_lane(V values) {
  return reduce_lanes(values, [](auto a, auto b) MS_OPS_LAMBDA { return min(a, b); });
}

template <class V>
MS_OPS_INLINE Lane<V> max_lane(V values) {
  return reduce_lanes(values, [](auto a, auto b) MS_OPS_LAMBDA { return max(a, b); });
}

/// The wanted key lies in [low, high], and `below` keys are less than `low`.
template <class Key>
struct Bracket {
  Key low = kLowest<Key>, high = kHighest<Key>;
  int64_t below = 0;
};

/// Brackets `rank` in one pass, by comparing every key with vectors of pivots. No branch depends on
/// a key's value.
template <int kPivots, class Key>
MS_OPS_INLINE Bracket<Key> bracket_all_pivots(const Key* keys, int64_t size, int64_t rank,
                                              const Key* candidates) {
  using V = Vec<Key>;
  constexpr int kVectors = kPivots / kLanes<Key>, kChains = ceil_div(4, kVectors);
  V pivots[kVectors], above[kVectors][kChains] = {};
  MS_OPS_UNROLL
  for (int v = 0; v < kVectors; ++v) pivots[v] = load(candidates + v * kLanes<Key>);
  int64_t seen = 0;
  for (; seen < size; seen += kChains) {
    MS_OPS_UNROLL
    for (int i = 0; i < kVectors * kChains; ++i) {
      V& count = above[i % kVectors][i / kVectors];
      count = count_where(count, pivots[i % kVectors] < keys[seen + i / kVectors]);
    }
  }
  V low = splat<V>(kLowest<Key>), high = splat<V>(kHighest<Key>), below{};
  MS_OPS_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    V at_or_below = splat<V>(seen);
    MS_OPS_UNROLL
    for (int chain = 0; chain < kChains; ++chain) at_or_below -= above[v][chain];
    const auto covers_rank = at_or_below > static_cast<Key>(rank);
    high = covers_rank ? min(high, pivots[v]) : high;
    // A pivot of kHighest always covers the rank, so its lane is discarded, but the `+ 1` must
    // still not overflow.
    low = covers_rank ? low : max(low, min(pivots[v], splat<V>(kHighest<Key> - 1)) + 1);
    below = covers_rank ? below : max(below, at_or_below);
  }
  return {max_lane(low), min_lane(high), max_lane(below)};
}

/// A rank sort: each sample's position is the number of samples that order before it.
template <class Key>
MS_OPS_INLINE void sort_samples(const Key* samples, Key* sorted) {
  using V = Vec<Key>;
  for (int first = 0; first < kSamples; first += kLanes<Key>) {
    // To break ties, add 1 to a sample when it is compared with an earlier one.
    const V lane_samples = load(samples + first), indices = lane_numbers<V>() + first;
    V ranks[2] = {};
    MS_OPS_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      ranks[i % 2] = count_where(ranks[i % 2], samples[i] < count_where(lane_samples, indices > i));
    }
    Key rank_of[kLanes<Key>];
    store(rank_of, ranks[0] + ranks[1]);
    MS_OPS_UNROLL
    for (int lane = 0; lane < kLanes<Key>; ++lane) sorted[rank_of[lane]] = samples[first + lane];
  }
}

/// Brackets `rank` with one counting pass per pivot. Each pivot is picked from the sorted samples
/// by interpolating between the counts so far.
template <class Key>
MS_OPS_INLINE Bracket<Key> bracket_pivot_by_pivot(const Key* keys, int64_t size, int64_t rank,
                                                  const Key* samples) {
  Key sorted[kSamples];
  sort_samples(samples, sorted);
  Bracket<Key> bracket;
  int64_t at_or_below = size;
  for (int64_t first = 0, last = kSamples; first < last;) {
    const int64_t inside = at_or_below - bracket.below;
    const int64_t guess = first + (rank - bracket.below) * (last - first) / inside;
    const Key pivot = sorted[guess];
    const int64_t count = count_below<Key>(keys, size, pivot + 1);
    if (rank < count) {
      bracket.high = pivot, at_or_below = count;
      for (last = guess; first < last && sorted[last - 1] == pivot;) --last;
    } else {
      bracket.low = pivot + 1, bracket.below = count;
      for (first = guess + 1; first < last && sorted[first] == pivot;) ++first;
    }
    if (at_or_below - bracket.below <= kMaxCountedAtOnce / 2) break;
  }
  return bracket;
}

/// The fallback for poor pivots. It bisects the range of keys, so it takes at most one pass per key
/// bit on any input.
template <class Key>
RankedKey<Key> select_by_bisection(const Key* keys, int64_t size, int64_t rank) {
  Bracket<Key> bracket;
  while (bracket.low < bracket.high) {
    const Key pivot = halfway(bracket.low, bracket.high);
    const int64_t count = count_below<Key>(keys, size, pivot + 1);
    bracket = rank < count ? Bracket<Key>{bracket.low, pivot, bracket.below}
                           : Bracket<Key>{pivot + 1, bracket.high, count};
  }
  return {bracket.low, rank - bracket.below};
}

}  // namespace

template <class Key>
RankedKey<Key> select(const Key* keys, int64_t size, int64_t rank, Key* scratch) {
  while (size > kFewKeys) {
    alignas(64) Key samples[kSamples];
    MS_OPS_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      samples[i] = min<Key>(keys[sample_position(i, size / kSamples)], kHighest<Key> - 1);
    }
    const auto [low, high, below] = size <= kMaxCountedAtOnce
                                        ? bracket_all_pivots<kSamples>(keys, size, rank, samples)
                                        : bracket_pivot_by_pivot(keys, size, rank, samples);
    // Keys equal to `high` are not kept, so an input with many such duplicates ends the search at
    // once.
    const int64_t kept = low < high ? keep_between<Key>(keys, size, low, high - 1, scratch) : 0;
    rank -= below;
    if (rank >= kept) return {high, rank - kept};
    pad(scratch, kept);
    if (kept > size - size / 4) return select_by_bisection(scratch, kept, rank);
    keys = scratch;
    size = kept;
  }
  const Bracket<Key> exact = bracket_all_pivots<kFewKeys>(keys, size, rank, keys);
  return {exact.high, rank - exact.below};
}

template <class Key>
RankedKey<Key> successor(const Key* keys, int64_t size, RankedKey<Key> element) {
  using V = Vec<Key>;
  V equal{}, next = splat<V>(kHighest<Key>);
  for (int64_t i = 0; i < size; i += kLanes<Key>) {
    const V loaded = load(keys + i);
    equal = count_where(equal, loaded == element.key);
    next = min(next, loaded > element.key ? loaded : splat<V>(kHighest<Key>));
  }
  if (element.tie_index + 1 < sum_lanes(equal)) return {element.key, element.tie_index + 1};
  return {min_lane(next), 0};
}

template <class Key>
int64_t find(const Key* keys, int64_t size, RankedKey<Key>& element) {
  const Key key = element.key;
  int64_t tie_index = element.tie_index;
  for (int64_t i = 0; i < size; i += kPadding<Key>) {
    uint64_t equal = 0;
    MS_OPS_UNROLL
    for (int lane = 0; lane < kPadding<Key>; lane += kLanes<Key>) {
      equal |= mask_bits(load(keys + i + lane) == key) << lane;
    }
    if (size - i < kPadding<Key>) equal &= (uint64_t{1} << (size - i)) - 1;
    const int count = __builtin_popcountll(equal);
    if (tie_index < count) {
      for (; tie_index > 0; --tie_index) equal &= equal - 1;
      return i + __builtin_ctzll(equal);
    }
    tie_index -= count;
  }
  element.tie_index = tie_index;
  return -1;
}

template RankedKey<int32_t> select(const int32_t*, int64_t, int64_t, int32_t*);
template RankedKey<int64_t> select(const int64_t*, int64_t, int64_t, int64_t*);
template RankedKey<int32_t> successor(const int32_t*, int64_t, RankedKey<int32_t>);
template RankedKey<int64_t> successor(const int64_t*, int64_t, RankedKey<int64_t>);
template int64_t find(const int32_t*, int64_t, RankedKey<int32_t>&);
template int64_t find(const int64_t*, int64_t, RankedKey<int64_t>&);

}  // namespace ms_ops::selection::MS_OPS_ISA
