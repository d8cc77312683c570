// Between a run of elements for each lane and a run of vectors.
#pragma once

#include <algorithm>

#include "common/math/transpose.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

/// Element i of a lane is `data[start[lane] + i]`. Lanes come in bundles, and each bundle has the
/// elements of its range only.
template <class T>
struct LaneRuns {
  struct Range {
    int64_t begin, end;
  };

  T* address(int lane, int64_t index) const { return data + (start[lane] + index); }
  const Range& range(int lane) const {
    return ranges[static_cast<unsigned>(lane * bundles) / kLanes<T>];
  }

  T* data;
  int bundles;
  int64_t start[kLanes<T>];
  Range ranges[kLanes<T>];
};

/// Calls `block(index, is_whole, count)` for blocks of kLanes elements that cover all that exist,
/// and returns the range covered. In a whole block every lane has every element.
template <class T, class Block>
MS_OPS_INLINE std::pair<int64_t, int64_t> for_each_block(const LaneRuns<T>& runs, Block block) {
  constexpr int kCount = kLanes<T>;
  int64_t any_begin = INT64_MAX, any_end = 0, all_begin = 0, all_end = INT64_MAX;
  for (int bundle = 0; bundle < runs.bundles; ++bundle) {
    const auto [begin, end] = runs.ranges[bundle];
    any_begin = std::min(any_begin, begin);
    all_begin = std::max(all_begin, begin);
    any_end = std::max(any_end, end);
    all_end = std::min(all_end, end);
  }
  // A long run spends one more block to go on from a vector's boundary in memory.
  const auto address =
      reinterpret_cast<uintptr_t>(runs.data) + (runs.start[0] + any_begin) * sizeof(T);
  int64_t skew = any_end - any_begin >= 16 * kCount ? address / sizeof(T) % kCount : 0;
  for (int64_t next = any_begin; next < any_end; next += kCount - std::exchange(skew, 0)) {
    // The last block steps back over the one before, rather than be partial.
    const int64_t index = std::max(any_begin, std::min(next, any_end - kCount));
    block(index, all_begin <= index && index + kCount <= all_end,
          static_cast<int>(std::min<int64_t>(kCount, any_end - index)));
  }
  return {any_begin, any_end};
}

/// Elements [index, index + kLanes) of one lane, with zeros for those that do not exist.
template <class T>
MS_OPS_INLINE Vec<T> load_existing(const LaneRuns<const T>& runs, int lane, int64_t index) {
  const int64_t begin = std::max(index, runs.range(lane).begin);
  const int64_t count = std::min(index + kLanes<T>, runs.range(lane).end) - begin;
  if (count == kLanes<T>) return load(runs.address(lane, index));
  if (count <= 0) return Vec<T>{};
  // A rotation: what comes round to the front is zeros.
  using Lanes = MaskOf<Vec<T>>;
  return __builtin_shuffle(load(runs.address(lane, begin), static_cast<int>(count)),
                           lane_numbers<Lanes>() - static_cast<Lane<Lanes>>(begin - index));
}

/// Writes element i of every lane to the vector `to[slots[i]]`, for i in [0, length).
template <class T>
__attribute__((noinline)) void interleave(const LaneRuns<const T>& runs, int64_t length,
                                          const int64_t* slots, Vec<T>* to) {
  constexpr int kCount = kLanes<T>;
  const auto [begin, end] =
      for_each_block(runs, [&](int64_t index, bool is_whole, int count) MS_OPS_LAMBDA {
        Vec<T> block[kCount];
        if (is_whole) {
          MS_OPS_UNROLL
          for (int lane = 0; lane < kCount; ++lane) block[lane] = load(runs.address(lane, index));
          transpose_squares(block);
          MS_OPS_UNROLL
          for (int i = 0; i < kCount; ++i) to[slots[index + i]] = block[i];
        } else {
          Vec<T> ragged[kCount];
          for (int lane = 0; lane < kCount; ++lane) ragged[lane] = load_existing(runs, lane, index);
          transpose_squares(ragged);
          for (int i = 0; i < count; ++i) to[slots[index + i]] = ragged[i];
        }
      });
  for (int64_t i = 0; i < begin; ++i) to[slots[i]] = Vec<T>{};
  for (int64_t i = end; i < length; ++i) to[slots[i]] = Vec<T>{};
}

/// The inverse of `interleave`, for runs that begin at 0.
template <class T>
__attribute__((noinline)) void deinterleave(const Vec<T>* from, const int64_t* slots,
                                            const LaneRuns<T>& runs) {
  constexpr int kCount = kLanes<T>;
  for_each_block(runs, [&](int64_t index, bool is_whole, int count) MS_OPS_LAMBDA {
    Vec<T> block[kCount];
    if (is_whole) {
      MS_OPS_UNROLL
      for (int i = 0; i < kCount; ++i) block[i] = from[slots[index + i]];
      transpose_squares(block);
      MS_OPS_UNROLL
      for (int lane = 0; lane < kCount; ++lane) store(runs.address(lane, index), block[lane]);
    } else {
      Vec<T> ragged[kCount];
      MS_OPS_UNROLL
      for (int i = 0; i < kCount; ++i) ragged[i] = from[slots[index + std::min(i, count - 1)]];
      transpose_squares(ragged);
      for (int lane = 0; lane < kCount; ++lane) {
        const int64_t existing = runs.range(lane).end - index;
        if (existing >= kCount) {
          store(runs.address(lane, index), ragged[lane]);
        } else if (existing > 0) {
          store(runs.address(lane, index), ragged[lane], static_cast<int>(existing));
        }
      }
    }
  });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
