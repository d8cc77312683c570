// Selection in the cache. Counting the keys below a pivot costs a quarter of moving them, so each
// round only counts until it has found the two neighbouring samples that enclose the rank, and then
// moves the eighth or so that lies between them.

#include "median/cpu_keys.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

constexpr int kSamples = 16;
constexpr int kFewKeys = 32;

/// A few keys, each compared with every other, which takes no branch.
template <class Key, int kCount>
class RankTable {
 public:
  /// The keys from `size` on must be padding.
  MS_OPS_INLINE RankTable(const Key* keys, int size) {
    MS_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) keys_[v] = load(keys + v * kLanes<Key>);
    for (int i = 0; i < size; i += 4) {
      MS_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const V two = count_where(count_where(V{}, keys[i] < keys_[v]), keys[i + 1] < keys_[v]);
        below_[v] += count_where(count_where(two, keys[i + 2] < keys_[v]), keys[i + 3] < keys_[v]);
      }
    }
  }

  MS_OPS_INLINE Key at(int rank) const {
    V largest = splat<V>(kLeast<Key>);
    MS_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      largest = below_[v] > rank ? largest : greater(largest, keys_[v]);
    }
    return reduce_lanes(largest, [](auto a, auto b) MS_OPS_LAMBDA { return greater(a, b); });
  }

  MS_OPS_INLINE int count_below(Key bound) const {
    int count = 0;
    MS_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) count += __builtin_popcountll(mask_bits(keys_[v] < bound));
    return count;
  }

 private:
  using V = Vec<Key>;
  static constexpr int kVectors = kCount / kLanes<Key>;
  V keys_[kVectors], below_[kVectors] = {};
};

/// The wanted key is from `low` to `high`; `below` keys are under `low`, `through` not over `high`.
template <class Key>
struct Bracket {
  Key low, high;
  int64_t below, through;

  /// Narrows to one side of `pivot`, which is from `low` to `high - 1`. True for the lower side.
  MS_OPS_INLINE bool split(const Key* keys, int64_t size, int64_t rank, Key pivot) {
    const int64_t count = count_below<Key>(keys, size, pivot + 1);
    const bool lower = rank < count;
    low = lower ? low : pivot + 1;
    below = lower ? below : count;
    high = lower ? pivot : high;
    through = lower ? count : through;
    return lower;
  }
};

template <class Key>
MS_OPS_INLINE Bracket<Key> bracket_by_samples(const Key* keys, int64_t size, int64_t rank) {
  alignas(64) Key samples[kSamples];
  MS_OPS_UNROLL
  for (int i = 0; i < kSamples; ++i) samples[i] = keys[sample_position(i, size / kSamples)];
  const RankTable<Key, kSamples> table(samples, kSamples);
  Bracket<Key> bracket{kLeast<Key>, kMost<Key>, 0, size};
  while (bracket.through - bracket.below > kFewKeys) {
    const int first = table.count_below(bracket.low), last = table.count_below(bracket.high);
    if (first == last) break;
    const int64_t guess =
        (rank - bracket.below) * (last - first) / (bracket.through - bracket.below);
    bracket.split(keys, size, rank, table.at(first + static_cast<int>(guess)));
  }
  return bracket;
}

/// One pass for each bit of the keys at most, whatever they are.
template <class Key>
Ranked<Key> select_by_bisection(const Key* keys, int64_t size, int64_t rank) {
  Bracket<Key> bracket{kLeast<Key>, kMost<Key>, 0, size};
  while (bracket.low < bracket.high) {
    bracket.split(keys, size, rank, halfway(bracket.low, bracket.high));
  }
  return {bracket.low, rank - bracket.below};
}

}  // namespace

template <class Key>
Ranked<Key> select(const Key* keys, int64_t size, int64_t rank, Key* spare) {
  while (size > kFewKeys) {
    const auto [low, high, below, through] = bracket_by_samples(keys, size, rank);
    // Leaving out the keys that equal `high` ends the search at once when many do.
    const int64_t kept = low < high ? keep_between<Key>(keys, size, low, high - 1, spare) : 0;
    rank -= below;
    if (rank >= kept) return {high, rank - kept};
    pad(spare, kept);
    if (kept > size - size / 4) return select_by_bisection(spare, kept, rank);
    keys = spare;
    size = kept;
  }
  const RankTable<Key, kFewKeys> table(keys, static_cast<int>(size));
  const Key key = table.at(static_cast<int>(rank));
  return {key, rank - table.count_below(key)};
}

template <class Key>
Ranked<Key> successor(const Key* keys, int64_t size, Ranked<Key> element) {
  using V = Vec<Key>;
  V equal{}, next = splat<V>(kMost<Key>);
  for (int64_t i = 0; i < size; i += kLanes<Key>) {
    const V some = load(keys + i);
    equal = count_where(equal, some == element.key);
    next = lesser(next, some > element.key ? some : splat<V>(kMost<Key>));
  }
  if (element.tie + 1 < sum_lanes(equal)) return {element.key, element.tie + 1};
  return {reduce_lanes(next, [](auto a, auto b) MS_OPS_LAMBDA { return lesser(a, b); }), 0};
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

}  // namespace ms_ops::MS_OPS_ISA
