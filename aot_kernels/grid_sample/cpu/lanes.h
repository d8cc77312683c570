// Loads, stores and shuffles that convert between vectors of points and vectors of channels or
// coordinates.
#pragma once

#include "common/cpu/streaming.h"
#include "common/math/math.h"
#include "common/math/simd_lanes.h"
#include "common/math/transpose.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

// A partial load or store is one masked instruction with AVX-512. On other instruction sets it is
// too much code to inline many times.
#ifdef __AVX512F__
#define MS_OPS_TAIL MS_OPS_INLINE
#else
#define MS_OPS_TAIL __attribute__((noinline))
#endif

template <class T>
static MS_OPS_TAIL Vec<T> load_tail(const T* from, int count) {
  return load(from, count);
}

template <class T>
static MS_OPS_TAIL void store_tail(T* to, Vec<T> value, int count) {
  store(to, value, count);
}

template <class T>
MS_OPS_INLINE Vec<T> load_up_to(const T* from, int64_t available) {
  if (__builtin_expect(available >= kLanes<T>, true)) return load(from);
  return load_tail(from, static_cast<int>(available));
}

template <class T>
MS_OPS_INLINE void store_up_to(T* to, Vec<T> value, int64_t available) {
  if (__builtin_expect(available >= kLanes<T>, true)) return store(to, value);
  store_tail(to, value, static_cast<int>(available));
}

/// A pick_lanes pattern: every kStep-th lane from kFirst on, of two vectors of kCount lanes.
template <int kCount, int kStep, int kFirst>
struct Strided {
  static constexpr int of(int lane) { return (kFirst + lane * kStep) % (2 * kCount); }
};

/// A pick_lanes pattern that completes a Strided result of step 3 with the lanes of a third vector.
template <int kCount, int kFirst>
struct StridedThird {
  static constexpr int of(int lane) {
    return kFirst + lane * 3 < 2 * kCount ? lane : kFirst + lane * 3 - kCount;
  }
};

/// A pick_lanes pattern: the first (kSide = 0) or second lane of each pair in a and b. No lane
/// leaves its 16-byte segment.
template <int kCount, int kSide>
struct SideOfPairs {
  static constexpr int of(int lane) {
    return lane / 2 % 2 * kCount + lane / 4 * 4 + lane % 2 * 2 + kSide;
  }
};

/// Loads coordinate kAxis of one vector of points, from an array of shape (points, kRank).
template <int kRank, int kAxis, class C>
MS_OPS_INLINE Vec<C> load_component(const C* points) {
  constexpr int kCount = kLanes<C>;
  if constexpr (kRank == 1) return load(points);
#if defined(__AVX2__) && !defined(__AVX512F__)
  // With AVX2, a shuffle across 16-byte segments is three instructions, two of them slow.
  if constexpr (kRank == 2 && std::is_same_v<C, float>) {
    const auto segments = [&](int first) MS_OPS_LAMBDA {
      return join_segments(
          [&](int segment) { return load_raw<VecN<C, 4>>(points + first + 8 * segment); });
    };
    return pick_lanes<SideOfPairs<kCount, kAxis>>(segments(0), segments(4));
  }
#endif
  const auto two = pick_lanes<Strided<kCount, kRank, kAxis>>(load(points), load(points + kCount));
  if constexpr (kRank == 2) return two;
  return pick_lanes<StridedThird<kCount, kAxis>>(two, load(points + 2 * kCount));
}

template <int kRank, class C>
MS_OPS_INLINE void load_components(const C* points, Vec<C> (&components)[kRank]) {
  components[0] = load_component<kRank, 0>(points);
  if constexpr (kRank > 1) components[1] = load_component<kRank, 1>(points);
  if constexpr (kRank > 2) components[2] = load_component<kRank, 2>(points);
}

/// A pick_lanes pattern for vector number kPart of an array of shape (points, kRank). It
/// interleaves x and y or, with kThird, inserts z into that result.
template <int kCount, int kRank, int kPart, bool kThird>
struct InterleavedComponents {
  static constexpr int of(int lane) {
    const int point = (kPart * kCount + lane) / kRank, axis = (kPart * kCount + lane) % kRank;
    if (kThird) return axis == 2 ? kCount + point : lane;
    return axis == 1 ? kCount + point : point;
  }
};

/// The reverse of load_components, for at most `available` points.
template <int kRank, int kPart = 0, class T>
MS_OPS_INLINE void store_components(T* points, const Vec<T>* components, int available) {
  constexpr int kCount = kLanes<T>;
  if (available * kRank <= kPart * kCount) return;
  Vec<T> part = components[0];
  if constexpr (kRank > 1)
    part = pick_lanes<InterleavedComponents<kCount, kRank, kPart, false>>(part, components[1]);
  if constexpr (kRank > 2)
    part = pick_lanes<InterleavedComponents<kCount, kRank, kPart, true>>(part, components[2]);
  store_up_to(points + kPart * kCount, part, available * kRank - kPart * kCount);
  if constexpr (kPart + 1 < kRank)
    store_components<kRank, kPart + 1>(points, components, available);
}

/// The prefetch distance within a channel. Hardware prefetchers cannot follow many channels at
/// once.
inline constexpr int kChannelPrefetchBytes = 512;

/// `count` consecutive channels of a tensor, `stride` elements apart.
template <class T>
struct Planes {
  T* data;
  int64_t stride;
  int count;

  MS_OPS_INLINE T* operator[](int channel) const { return data + channel * stride; }
  MS_OPS_INLINE Planes from(int channel, int64_t position) const {
    return {(*this)[channel] + position, stride, count - channel};
  }
};

/// How many leading elements to peel off as a partial vector, so that no later vector straddles a
/// cache line. It only matters at strides where many planes compete for the same cache sets,
/// because a line that two vectors share is then fetched twice.
template <class T>
MS_OPS_INLINE int64_t peel_count(const T* data, int64_t stride) {
  if (stride * sizeof(T) % 1024 != 0) return 0;
  return -(reinterpret_cast<uintptr_t>(data) / sizeof(T)) % kLanes<T>;
}

/// Loads one vector from each of the first kRows planes. Missing planes, and lanes from `available`
/// on, are zero.
template <class T, int kRows>
MS_OPS_INLINE void load_rows(Planes<const T> planes, int64_t available, Vec<T> (&rows)[kRows]) {
  const T* from = planes.data;
  MS_OPS_UNROLL
  for (int row = 0; row < kRows; ++row) {
    rows[row] = Vec<T>{};
    if (row >= planes.count) continue;
    prefetch<1>(from, kChannelPrefetchBytes);
    rows[row] = load_up_to(from, available);
    from += planes.stride;
  }
}

template <class T, int kRows>
MS_OPS_INLINE void store_rows(const Vec<T> (&rows)[kRows], Planes<T> planes, int64_t available) {
  T* to = planes.data;
  MS_OPS_UNROLL
  for (int row = 0; row < kRows; ++row, to += planes.stride) {
    if (row >= planes.count) break;
    prefetch<1>(to, kChannelPrefetchBytes);
    store_up_to(to, rows[row], available);
  }
}

/// A pick_lanes pattern that transposes the lanes, viewed as a matrix with kColumns columns.
template <int kCount, int kColumns>
struct Transposed {
  static constexpr int of(int lane) {
    return lane % (kCount / kColumns) * kColumns + lane / (kCount / kColumns);
  }
};

/// Copies `length` positions of up to kWidth planes into cells of kWidth channels each. Pads with
/// zeros, both the channels up to kWidth and the number of cells up to a multiple of kLanes<T>.
template <int kWidth, class T>
void interleave(Planes<const T> planes, int64_t length, Compute<T>* cells) {
  constexpr int kCount = kLanes<T>;
  for (int64_t first = 0; first < length; first += kCount, cells += kCount * kWidth) {
    Vec<T> rows[kWidth];
    load_rows(planes.from(0, first), length - first, rows);
    MS_OPS_UNROLL
    for (auto& row : rows) row = pick_lanes<Transposed<kCount, kCount / kWidth>>(row, row);
    transpose_squares(rows);
    MS_OPS_UNROLL
    for (int row = 0; row < kWidth; ++row) store(cells + row * kCount, rows[row]);
  }
}

/// The inverse of interleave. May read up to kLanes<T> cells past the last.
template <int kWidth, class T>
void deinterleave(const Compute<T>* cells, int64_t length, Planes<T> planes) {
  constexpr int kCount = kLanes<T>;
  const int64_t peel = peel_count(planes.data, planes.stride);
  for (int64_t first = 0, next = peel ? peel : kCount; first < length;
       first = next, next += kCount) {
    Vec<T> rows[kWidth];
    MS_OPS_UNROLL
    for (int row = 0; row < kWidth; ++row) rows[row] = load(cells + first * kWidth + row * kCount);
    transpose_squares(rows);
    MS_OPS_UNROLL
    for (auto& row : rows) row = pick_lanes<Transposed<kCount, kWidth>>(row, row);
    store_rows(rows, planes.from(0, first), min(next, length) - first);
  }
}

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
