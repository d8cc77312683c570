// Transposes between one contiguous segment of memory per lane and an array of vectors.
#pragma once

#include <algorithm>

#include "common/math/transpose.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

/// One segment of memory per lane: element i of a lane is `data[start[lane] + i]`. The lanes are
/// split evenly into `range_count` groups, and a lane's elements exist only within its group's
/// range.
template <class T>
struct LaneSegments {
  struct Range {
    int64_t begin, end;
  };

  T* address(int lane, int64_t index) const { return data + (start[lane] + index); }
  const Range& range(int lane) const {
    return ranges[static_cast<unsigned>(lane * range_count) / kLanes<T>];
  }

  T* data;
  int range_count;
  int64_t start[kLanes<T>];
  Range ranges[kLanes<T>];
};

/// Covers all existing elements with squares of kLanes elements by kLanes lanes, and calls
/// `body(index, is_full, count)` for each. In a full square, every element of every lane exists.
/// Returns the range of indices covered.
template <class T, class Body>
MS_OPS_INLINE std::pair<int64_t, int64_t> for_each_square(const LaneSegments<T>& segments,
                                                          Body body) {
  constexpr int kCount = kLanes<T>;
  int64_t any_begin = INT64_MAX, any_end = 0, all_begin = 0, all_end = INT64_MAX;
  for (int i = 0; i < segments.range_count; ++i) {
    const auto [begin, end] = segments.ranges[i];
    any_begin = std::min(any_begin, begin);
    all_begin = std::max(all_begin, begin);
    any_end = std::max(any_end, end);
    all_end = std::min(all_end, end);
  }
  // For long segments, spend one extra square to align the later ones to a vector in memory.
  const auto address =
      reinterpret_cast<uintptr_t>(segments.data) + (segments.start[0] + any_begin) * sizeof(T);
  int64_t skew = any_end - any_begin >= 16 * kCount ? address / sizeof(T) % kCount : 0;
  for (int64_t next = any_begin; next < any_end; next += kCount - std::exchange(skew, 0)) {
    // The last square is moved back to overlap the previous one, so that it is not partial.
    const int64_t index = std::max(any_begin, std::min(next, any_end - kCount));
    body(index, all_begin <= index && index + kCount <= all_end,
         static_cast<int>(std::min<int64_t>(kCount, any_end - index)));
  }
  return {any_begin, any_end};
}

/// Elements [index, index + kLanes) of one lane, with zeros for those that do not exist.
template <class T>
MS_OPS_INLINE Vec<T> load_existing(const LaneSegments<const T>& segments, int lane, int64_t index) {
  const int64_t begin = std::max(index, segments.range(lane).begin);
  const int64_t count = std::min(index + kLanes<T>, segments.range(lane).end) - begin;
  if (count == kLanes<T>) return load(segments.address(lane, index));
  if (count <= 0) return Vec<T>{};
  // Rotate the loaded elements into place. The lanes that wrap round to the front are zeros.
  using Lanes = MaskOf<Vec<T>>;
  return __builtin_shuffle(load(segments.address(lane, begin), static_cast<int>(count)),
                           lane_numbers<Lanes>() - static_cast<Lane<Lanes>>(begin - index));
}

/// Writes element i of every lane to the vector `to[slots[i]]`, for i in [0, length).
template <class T>
__attribute__((noinline)) void interleave(const LaneSegments<const T>& segments, int64_t length,
                                          const int64_t* slots, Vec<T>* to) {
  constexpr int kCount = kLanes<T>;
  const auto [begin, end] =
      for_each_square(segments, [&](int64_t index, bool is_full, int count) MS_OPS_LAMBDA {
        Vec<T> square[kCount];
        if (is_full) {
          MS_OPS_UNROLL
          for (int lane = 0; lane < kCount; ++lane)
            square[lane] = load(segments.address(lane, index));
          transpose_squares(square);
          MS_OPS_UNROLL
          for (int i = 0; i < kCount; ++i) to[slots[index + i]] = square[i];
        } else {
          Vec<T> partial[kCount];
          for (int lane = 0; lane < kCount; ++lane)
            partial[lane] = load_existing(segments, lane, index);
          transpose_squares(partial);
          for (int i = 0; i < count; ++i) to[slots[index + i]] = partial[i];
        }
      });
  for (int64_t i = 0; i < begin; ++i) to[slots[i]] = Vec<T>{};
  for (int64_t i = end; i < length; ++i) to[slots[i]] = Vec<T>{};
}

/// The inverse of `interleave`, for segments whose ranges begin at 0.
template <class T>
__attribute__((noinline)) void deinterleave(const Vec<T>* from, const int64_t* slots,
                                            const LaneSegments<T>& segments) {
  constexpr int kCount = kLanes<T>;
  for_each_square(segments, [&](int64_t index, bool is_full, int count) MS_OPS_LAMBDA {
    Vec<T> square[kCount];
    if (is_full) {
      MS_OPS_UNROLL
      for (int i = 0; i < kCount; ++i) square[i] = from[slots[index + i]];
      transpose_squares(square);
      MS_OPS_UNROLL
      for (int lane = 0; lane < kCount; ++lane) store(segments.address(lane, index), square[lane]);
    } else {
      Vec<T> partial[kCount];
      MS_OPS_UNROLL
      for (int i = 0; i < kCount; ++i) partial[i] = from[slots[index + std::min(i, count - 1)]];
      transpose_squares(partial);
      for (int lane = 0; lane < kCount; ++lane) {
        const int64_t existing = segments.range(lane).end - index;
        if (existing >= kCount) {
          store(segments.address(lane, index), partial[lane]);
        } else if (existing > 0) {
          store(segments.address(lane, index), partial[lane], static_cast<int>(existing));
        }
      }
    }
  });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
