// Moves between the layouts of the CPU kernels: lanes that are points, and lanes that are channels
// or coordinates.
#pragma once

#include <utility>

#include "common/math.h"

namespace ms_ops::MS_OPS_ISA {

template <class Source, class V, int... kLane>
static MS_OPS_INLINE V pick_lanes(V a, V b, std::integer_sequence<int, kLane...>) {
  return __builtin_shuffle(a, b, MaskOf<V>{Source::of(kLane)...});
}

/// Lane i is lane `Source::of(i)` of a followed by b.
template <class Source, class V>
static MS_OPS_INLINE V pick_lanes(V a, V b) {
  return pick_lanes<Source>(a, b, std::make_integer_sequence<int, sizeof(V) / sizeof(Lane<V>)>{});
}

/// Every kStep-th lane from kFirst on, of kCount lanes per vector.
template <int kCount, int kStep, int kFirst>
struct Strided {
  static constexpr int of(int lane) { return (kFirst + lane * kStep) % (2 * kCount); }
};

/// Completes a Strided pick with the lanes that a third vector holds.
template <int kCount, int kFirst>
struct StridedThird {
  static constexpr int of(int lane) {
    return kFirst + lane * 3 < 2 * kCount ? lane : kFirst + lane * 3 - kCount;
  }
};

/// Component kAxis of one vector of points, which are stored point by point.
template <int kRank, int kAxis, class C>
static MS_OPS_INLINE Vec<C> load_component(const C* points) {
  constexpr int kCount = kLanes<C>;
  if constexpr (kRank == 1) return load(points);
  const auto two = pick_lanes<Strided<kCount, kRank, kAxis>>(load(points), load(points + kCount));
  if constexpr (kRank == 2) return two;
  return pick_lanes<StridedThird<kCount, kAxis>>(two, load(points + 2 * kCount));
}

template <int kRank, class C>
static MS_OPS_INLINE void load_components(const C* points, Vec<C> (&components)[kRank]) {
  components[0] = load_component<kRank, 0>(points);
  if constexpr (kRank > 1) components[1] = load_component<kRank, 1>(points);
  if constexpr (kRank > 2) components[2] = load_component<kRank, 2>(points);
}

/// Vector number kPart of points stored point by point: x and y from two vectors, or z from a
/// third.
template <int kCount, int kRank, int kPart, bool kThird>
struct Woven {
  static constexpr int of(int lane) {
    const int point = (kPart * kCount + lane) / kRank, axis = (kPart * kCount + lane) % kRank;
    if (kThird) return axis == 2 ? kCount + point : lane;
    return axis == 1 ? kCount + point : point;
  }
};

/// The reverse of load_components.
template <int kRank, int kPart = 0, class C>
static MS_OPS_INLINE void store_components(C* points, const Vec<C> (&components)[kRank]) {
  constexpr int kCount = kLanes<C>;
  Vec<C> part = components[0];
  if constexpr (kRank > 1)
    part = pick_lanes<Woven<kCount, kRank, kPart, false>>(part, components[1]);
  if constexpr (kRank > 2)
    part = pick_lanes<Woven<kCount, kRank, kPart, true>>(part, components[2]);
  store(points + kPart * kCount, part);
  if constexpr (kPart + 1 < kRank) store_components<kRank, kPart + 1>(points, components);
}

/// Runs of kRun lanes from a and b in turn, out of the low or high half of each kSpan lanes.
template <int kCount, int kSpan, int kRun, bool kHigh>
struct Zipped {
  static constexpr int of(int lane) {
    const int within = lane % kSpan, run = within / kRun;
    return run % 2 * kCount + lane - within + kHigh * kSpan / 2 + run / 2 * kRun + within % kRun;
  }
};

/// One round of a transposition, on the pairs of rows that lie kDistance apart.
template <int kDistance, int kSpan, int kRun, class V, int kRows>
static MS_OPS_INLINE void zip_rows(V (&rows)[kRows]) {
  constexpr int kCount = sizeof(V) / sizeof(Lane<V>);
  MS_OPS_UNROLL
  for (int row = 0; row < kRows; ++row) {
    if (row & kDistance) continue;
    const V a = rows[row], b = rows[row + kDistance];
    rows[row] = pick_lanes<Zipped<kCount, kSpan, kRun, false>>(a, b);
    rows[row + kDistance] = pick_lanes<Zipped<kCount, kSpan, kRun, true>>(a, b);
  }
}

/// Transposes each square of kRows lanes by kRows rows. The first rounds stay within 16 bytes and
/// the others move 16 bytes whole, which makes each step one instruction on every instruction set.
template <class V, int kRows>
static MS_OPS_INLINE void transpose_squares(V (&rows)[kRows]) {
  constexpr int kPiece = 16 / sizeof(Lane<V>);
  if constexpr (kRows >= 4 && kPiece == 4) zip_rows<2, kPiece, 1>(rows);
  if constexpr (kRows >= 2) zip_rows<1, kPiece, 1>(rows);
  if constexpr (kRows >= 2 * kPiece) zip_rows<kPiece, 2 * kPiece, kPiece>(rows);
  if constexpr (kRows >= 4 * kPiece) zip_rows<2 * kPiece, 4 * kPiece, 2 * kPiece>(rows);
}

/// The lanes as a matrix with kColumns columns, transposed.
template <int kCount, int kColumns>
struct Transposed {
  static constexpr int of(int lane) {
    return lane % (kCount / kColumns) * kColumns + lane / (kCount / kColumns);
  }
};

template <class T>
static __attribute__((noinline)) Vec<T> load_tail(const T* from, int count) {
  return load(from, count);
}

template <class T>
static __attribute__((noinline)) void store_tail(T* to, Vec<T> value, int count) {
  store(to, value, count);
}

/// For unrolled code, where the rare short vector should not be inlined many times over.
template <class T>
static MS_OPS_INLINE Vec<T> load_up_to(const T* from, int64_t available) {
  return available >= kLanes<T> ? load(from) : load_tail(from, static_cast<int>(available));
}

template <class T>
static MS_OPS_INLINE void store_up_to(T* to, Vec<T> value, int64_t available) {
  if (available >= kLanes<T>) return store(to, value);
  store_tail(to, value, static_cast<int>(available));
}

/// Some neighbouring channels of a tensor, `stride` elements apart.
template <class T>
struct Planes {
  T* data;
  int64_t stride;
  int count;

  T* operator[](int channel) const { return data + channel * stride; }
};

/// Copies `length` positions of up to kWidth planes into cells of kWidth channels, and pads with
/// zeros: the channels to kWidth, and the cells to a whole vector of them.
template <int kWidth, class T>
void interleave(Planes<const T> planes, int64_t length, Compute<T>* cells) {
  constexpr int kCount = kLanes<T>;
  for (int64_t first = 0; first < length; first += kCount, cells += kCount * kWidth) {
    Vec<T> rows[kWidth];
    MS_OPS_UNROLL
    for (int row = 0; row < kWidth; ++row) {
      rows[row] = row < planes.count ? load_up_to(planes[row] + first, length - first) : Vec<T>{};
      rows[row] = pick_lanes<Transposed<kCount, kCount / kWidth>>(rows[row], rows[row]);
    }
    transpose_squares(rows);
    MS_OPS_UNROLL
    for (int row = 0; row < kWidth; ++row) store(cells + row * kCount, rows[row]);
  }
}

/// The reverse of interleave, which also reads a whole vector of cells.
template <int kWidth, class T>
void deinterleave(const Compute<T>* cells, int64_t length, Planes<T> planes) {
  constexpr int kCount = kLanes<T>;
  for (int64_t first = 0; first < length; first += kCount, cells += kCount * kWidth) {
    Vec<T> rows[kWidth];
    MS_OPS_UNROLL
    for (int row = 0; row < kWidth; ++row) rows[row] = load(cells + row * kCount);
    transpose_squares(rows);
    MS_OPS_UNROLL
    for (int row = 0; row < kWidth; ++row) {
      if (row >= planes.count) break;
      const auto plane = pick_lanes<Transposed<kCount, kWidth>>(rows[row], rows[row]);
      store_up_to(planes[row] + first, plane, length - first);
    }
  }
}

}  // namespace ms_ops::MS_OPS_ISA
