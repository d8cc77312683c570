// Selection in the cache. Counting the keys below a pivot costs a quarter of moving them, so each
// round only counts until it has found the two neighbouring samples that enclose the rank, and then
// moves the eighth or so that lies between them.

#include "median/cpu/keys.h"

namespace ms_ops::median::MS_OPS_ISA {
namespace {

constexpr int kSamples = 16;
/// Up to here, counting for all samples at once is quicker than waiting for one count after
/// another.
constexpr int kMaxCountedAtOnce = 20 * kLanes<int32_t>;
/// Up to here, every key is a sample.
constexpr int kFewKeys = 2 * kSamples;

template <class V>
MS_OPS_INLINE Lane<V> least_lane(V values) {
  return reduce_lanes(values, [](auto a, auto b) MS_OPS_LAMBDA { return min(a, b); });
}

template <class V>
MS_OPS_INLINE Lane<V> greatest_lane(V values) {
  return reduce_lanes(values, [](auto a, auto b) MS_OPS_LAMBDA { return max(a, b); });
}

/// The wanted key is from `low` to `high`, and `below` keys are under `low`.
template <class Key>
struct Bracket {
  Key low = kLeast<Key>, high = kMost<Key>;
  int64_t below = 0;
};

/// Compares every key with every pivot, the pivots being in lanes. No branch depends on a value.
template <int kPivots, class Key>
MS_OPS_INLINE Bracket<Key> bracket_at_once(const Key* keys, int64_t size, int64_t rank,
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
  V low = splat<V>(kLeast<Key>), high = splat<V>(kMost<Key>), below{};
  MS_OPS_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    V through = splat<V>(seen);
    MS_OPS_UNROLL
    for (int chain = 0; chain < kChains; ++chain) through -= above[v][chain];
    const auto reaches = through > static_cast<Key>(rank);
    high = reaches ? min(high, pivots[v]) : high;
    // kMost always reaches, but its lane must not overflow on the way.
    low = reaches ? low : max(low, min(pivots[v], splat<V>(kMost<Key> - 1)) + 1);
    below = reaches ? below : max(below, through);
  }
  return {greatest_lane(low), least_lane(high), greatest_lane(below)};
}

/// Puts each sample straight in its place, which it learns by comparison with all the others.
template <class Key>
MS_OPS_INLINE void sort_samples(const Key* samples, Key* sorted) {
  using V = Vec<Key>;
  for (int first = 0; first < kSamples; first += kLanes<Key>) {
    // Adding 1 makes an equal sample that comes earlier count as smaller.
    const V own = load(samples + first), numbers = lane_numbers<V>() + first;
    V places[2] = {};
    MS_OPS_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      places[i % 2] = count_where(places[i % 2], samples[i] < count_where(own, numbers > i));
    }
    Key place[kLanes<Key>];
    store(place, places[0] + places[1]);
    MS_OPS_UNROLL
    for (int lane = 0; lane < kLanes<Key>; ++lane) sorted[place[lane]] = samples[first + lane];
  }
}

/// Counts for one sample at a time, guessing the next from where the rank lies among the counts.
template <class Key>
MS_OPS_INLINE Bracket<Key> bracket_in_turn(const Key* keys, int64_t size, int64_t rank,
                                           const Key* samples) {
  Key sorted[kSamples];
  sort_samples(samples, sorted);
  Bracket<Key> bracket;
  int64_t through = size;
  for (int64_t first = 0, last = kSamples; first < last;) {
    const int64_t inside = through - bracket.below;
    const int64_t guess = first + (rank - bracket.below) * (last - first) / inside;
    const Key pivot = sorted[guess];
    const int64_t count = count_below<Key>(keys, size, pivot + 1);
    if (rank < count) {
      bracket.high = pivot, through = count;
      for (last = guess; first < last && sorted[last - 1] == pivot;) --last;
    } else {
      bracket.low = pivot + 1, bracket.below = count;
      for (first = guess + 1; first < last && sorted[first] == pivot;) ++first;
    }
    if (through - bracket.below <= kMaxCountedAtOnce / 2) break;
  }
  return bracket;
}

/// One pass for each bit of the keys at most, whatever they are.
template <class Key>
Ranked<Key> select_by_bisection(const Key* keys, int64_t size, int64_t rank) {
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
Ranked<Key> select(const Key* keys, int64_t size, int64_t rank, Key* spare) {
  while (size > kFewKeys) {
    alignas(64) Key samples[kSamples];
    MS_OPS_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      samples[i] = min<Key>(keys[sample_position(i, size / kSamples)], kMost<Key> - 1);
    }
    const auto [low, high, below] = size <= kMaxCountedAtOnce
                                        ? bracket_at_once<kSamples>(keys, size, rank, samples)
                                        : bracket_in_turn(keys, size, rank, samples);
    // Leaving out the keys that equal `high` ends the search at once when many do.
    const int64_t kept = low < high ? keep_between<Key>(keys, size, low, high - 1, spare) : 0;
    rank -= below;
    if (rank >= kept) return {high, rank - kept};
    pad(spare, kept);
    if (kept > size - size / 4) return select_by_bisection(spare, kept, rank);
    keys = spare;
    size = kept;
  }
  const Bracket<Key> exact = bracket_at_once<kFewKeys>(keys, size, rank, keys);
  return {exact.high, rank - exact.below};
}

template <class Key>
Ranked<Key> successor(const Key* keys, int64_t size, Ranked<Key> element) {
  using V = Vec<Key>;
  V equal{}, next = splat<V>(kMost<Key>);
  for (int64_t i = 0; i < size; i += kLanes<Key>) {
    const V some = load(keys + i);
    equal = count_where(equal, some == element.key);
    next = min(next, some > element.key ? some : splat<V>(kMost<Key>));
  }
  if (element.tie + 1 < sum_lanes(equal)) return {element.key, element.tie + 1};
  return {least_lane(next), 0};
}

template <class Key>
int64_t find(const Key* keys, int64_t size, Ranked<Key>& element) {
  const Key key = element.key;
  int64_t tie = element.tie;
  for (int64_t i = 0; i < size; i += kPadding<Key>) {
    uint64_t equal = 0;
    MS_OPS_UNROLL
    for (int lane = 0; lane < kPadding<Key>; lane += kLanes<Key>) {
      equal |= mask_bits(load(keys + i + lane) == key) << lane;
    }
    if (size - i < kPadding<Key>) equal &= (uint64_t{1} << (size - i)) - 1;
    const int count = __builtin_popcountll(equal);
    if (tie < count) {
      for (; tie > 0; --tie) equal &= equal - 1;
      return i + __builtin_ctzll(equal);
    }
    tie -= count;
  }
  element.tie = tie;
  return -1;
}

template Ranked<int32_t> select(const int32_t*, int64_t, int64_t, int32_t*);
template Ranked<int64_t> select(const int64_t*, int64_t, int64_t, int64_t*);
template Ranked<int32_t> successor(const int32_t*, int64_t, Ranked<int32_t>);
template Ranked<int64_t> successor(const int64_t*, int64_t, Ranked<int64_t>);
template int64_t find(const int32_t*, int64_t, Ranked<int32_t>&);
template int64_t find(const int64_t*, int64_t, Ranked<int64_t>&);

}  // namespace ms_ops::median::MS_OPS_ISA
