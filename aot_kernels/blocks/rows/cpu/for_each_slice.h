// Walks all slices along any axis, in the way that fills the vectors' lanes best.
#pragma once

#include "blocks/rows/cpu/transpose_block.h"
#include "blocks/rows/cpu/walkers.h"
#include "common/core/paths.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

/// The tensors that a walk reads and writes. `x` is read several times. The others may be null.
template <class T>
struct Walked {
  Items<const T> x, other;
  Items<T> out;
};

/// Transposed copies of one block of each of the Walked tensors, in a thread's scratch.
template <class C>
struct Tiles {
  static constexpr int kCount = 4;

  Tiles(C* scratch, int64_t size)
      : x(scratch), other(x + size), out(other + size), remembered(out + size) {}

  C *x, *other, *out, *remembered;
};

/// A walker of Tiles that passes for one of the tensors themselves.
template <class Walker, class C>
struct InTiles : Walker {
  const void* x;
  Tiles<C> tiles;

  template <class T, class At>
  MS_OPS_INLINE Vec<C> read(const T* data, At at) const {
    return Walker::read(data == x ? tiles.x : tiles.other, at);
  }
  template <class T, class At>
  MS_OPS_INLINE void write(T*, At at, Vec<C> value) const {
    Walker::write(tiles.out, at, value);
  }
  template <class T, class At>
  MS_OPS_INLINE void prefetch_next(const T*, At) const {}
};

/// A matrix of neighbouring elements of one vmap item, and the stride of its transpose.
struct TransposedBlock {
  int64_t item, start, rows, columns, stride;
};

/// Transposes the inputs' block into `tiles`, calls `walk`, and transposes the result back.
template <class T, class Walk>
void walk_transposed(const Walked<T>& tensors, const TransposedBlock block,
                     const Tiles<Compute<T>>& tiles, Walk walk) {
  const int64_t prefetched = min<int64_t>(block.rows * block.columns, kPrefetchBytes / sizeof(T));
  const auto copy_in = [&](const T* from, Compute<T>* to) {
    for (int64_t i = 0; i < prefetched; i += kLanes<T>) prefetch(from + i);
    transpose_block(from, block.columns, to, block.stride, block.rows, block.columns);
  };
  copy_in(tensors.x[block.item] + block.start, tiles.x);
  if (tensors.other.data) copy_in(tensors.other[block.item] + block.start, tiles.other);
  walk();
  if (!tensors.out.data) return;
  T* out = tensors.out[block.item] + block.start;
  for (int64_t i = 0; i < prefetched; i += kLanes<T>) prefetch(out + i);
  transpose_block(tiles.out, block.stride, out, block.columns, block.columns, block.rows);
}

/// Each outer index takes a lane. A short row's time would be the latency of its sums across the
/// lanes, and a few short columns would leave lanes empty.
template <class T, class Body, class C = Compute<T>>
void walk_outer_in_lanes(int64_t vmap_items, const Slices slices, const Walked<T>& tensors,
                         const Body& body) {
  const int64_t size = slices.length * slices.inner;
  for_each_piece(
      vmap_items, ceil_div(slices.outer, kLanes<C>), size * kLanes<C>,
      [&] { return Buffer<C>(Tiles<C>::kCount * size * kLanes<C>); },
      [&](int64_t item, int64_t piece, const Buffer<C>& scratch) {
        const Tiles<C> tiles(scratch.data(), size * kLanes<C>);
        const int64_t first = piece * kLanes<C>;
        const int lanes = static_cast<int>(min<int64_t>(slices.outer - first, kLanes<C>));
        walk_transposed(tensors, {item, first * size, lanes, size, kLanes<C>}, tiles, [&] {
          for (int64_t i = 0; i < slices.inner; ++i) {
            Columns<C> columns{first * slices.inner + i, i * kLanes<C>, slices.length,
                               slices.inner * kLanes<C>, lanes,         tiles.remembered};
            columns.number_step = slices.inner;
            body(item, InTiles<Columns<C>, C>{columns, tensors.x[item], tiles});
          }
        });
      });
}

/// A few long columns would leave most of the lanes empty.
template <class T, class Body, class C = Compute<T>>
void walk_columns_as_rows(int64_t vmap_items, const Slices slices, const Walked<T>& tensors,
                          const Body& body) {
  const int64_t size = slices.length * slices.inner, stride = round_up(slices.length, kLanes<C>);
  for_each_piece(
      vmap_items, slices.outer, size,
      [&] { return Buffer<C>(Tiles<C>::kCount * slices.inner * stride); },
      [&](int64_t item, int64_t outer, const Buffer<C>& scratch) {
        const Tiles<C> tiles(scratch.data(), slices.inner * stride);
        walk_transposed(tensors, {item, outer * size, slices.length, slices.inner, stride}, tiles,
                        [&] {
                          for (int64_t i = 0; i < slices.inner; ++i) {
                            const Row<C> row{outer * slices.inner + i, i * stride, slices.length,
                                             tiles.remembered};
                            body(item, InTiles<Row<C>, C>{row, tensors.x[item], tiles});
                          }
                        });
      });
}

/// A stride is often a power of two, which puts all of a column into one set of the cache. So a
/// band of columns of `x` is first copied, in long runs.
template <class T, class Body>
void walk_columns(int64_t vmap_items, const Slices& slices, Items<const T> x, Body body) {
  using C = Compute<T>;
  constexpr int64_t kBandElements = 16 << 10, kWidestBand = 256;
  const int64_t elements = slices.length * kLanes<C>;
  const bool remembers = elements <= kMostRemembered;
  const int64_t width = kLanes<C> * clamp<int64_t>(kBandElements / max<int64_t>(elements, 1), 1,
                                                   kWidestBand / kLanes<C>);
  const int64_t across = ceil_div(slices.inner, width);
  // A block is the slices of one outer index. Prefetching the next band would leave a block's first
  // band cold. So a small block prefetches a later block, in the order of memory.
  const int64_t block = slices.length * slices.inner;
  const bool is_small = block <= kMostCached<T> / 2;
  for_each_piece(
      vmap_items, slices.outer * across, slices.length * min(width, slices.inner),
      [&] { return Buffer<C>(remembers ? elements + slices.length * width : 0); },
      [&](int64_t vmap_item, int64_t piece, const Buffer<C>& memory) {
        const int64_t first = piece % across * width, count = min(slices.inner - first, width);
        const int64_t number = piece / across * slices.inner + first, start = slices.start(number);
        const int64_t later_block = start - first + max<int64_t>(block, kPrefetchBytes / sizeof(T));
        for (int64_t at = 0; remembers && at < slices.length; ++at) {
          const T* from = x[vmap_item] + start + at * slices.inner;
          for_each_vector<T>(0, count, [&](int64_t i, auto lanes) {
            store(&memory[elements + i * slices.length + at * kLanes<C>], load(from + i, lanes));
          });
        }
        for (int64_t i = 0; i < count; i += kLanes<C>) {
          Columns<C> columns{number + i, start + i, slices.length, slices.inner,
                             static_cast<int>(min<int64_t>(count - i, kLanes<C>))};
          if (remembers) {
            columns.memory = memory.data();
            // The last lane, since an unaligned vector's first line is its left neighbour's last.
            columns.next_copied = start + i + width + kLanes<C> - 1;
            columns.copied = x[vmap_item];
            columns.copy = columns.memory + elements + i * slices.length;
          }
          if (is_small) {
            columns.next_copied = columns.next = later_block + (first + i) * slices.length;
            columns.next_stride = kLanes<C>;
          }
          body(vmap_item, columns);
        }
      });
}

enum class Walk { kSlices, kOuterInLanes, kColumnsAsRows };

inline constexpr int64_t kLongestRowInLanes = 32;

inline Walk choose_walk(const Slices& slices, int lanes) {
  constexpr int64_t kFewPerLane = 64, kMostPerLane = 256;
  const int64_t block = slices.length * slices.inner;
  const bool is_small = block <= kMostPerLane;
  // Larger tiles crowd the first-level cache, so they pay only where most lanes would be empty.
  const bool wastes_lanes = block <= kFewPerLane
                                ? 4 * slices.inner < 3 * round_up(slices.inner, lanes)
                                : 4 * slices.inner <= lanes;
  const bool is_short = slices.inner == 1 ? slices.length <= kLongestRowInLanes
                                          : is_small && wastes_lanes && slices.outer > slices.inner;
  const bool can_transpose = slices.inner > 1 && block <= kMostRemembered;
  const bool is_narrow = can_transpose && 4 * slices.inner <= lanes && slices.length >= 4 * lanes;
  return choose_path(
      is_short    ? Walk::kOuterInLanes
      : is_narrow ? Walk::kColumnsAsRows
                  : Walk::kSlices,
      {{"slices"}, {"outer_in_lanes", is_small}, {"columns_as_rows", can_transpose}});
}

/// Calls `body(vmap_item, walker)` in parallel, until every slice has been walked.
template <class T, class Body>
void for_each_slice(int64_t vmap_items, const Slices& slices, const Walked<T>& tensors,
                    const Body& body) {
  switch (choose_walk(slices, kLanes<T>)) {
    case Walk::kSlices:
      return slices.inner == 1
                 ? for_each_row<Compute<T>>(vmap_items, slices.outer, slices.length, body)
                 : walk_columns(vmap_items, slices, tensors.x, body);
    case Walk::kOuterInLanes:
      return walk_outer_in_lanes(vmap_items, slices, tensors, body);
    case Walk::kColumnsAsRows:
      return walk_columns_as_rows(vmap_items, slices, tensors, body);
  }
}

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
