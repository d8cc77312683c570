// Tiles of the input tensor, and TileReader, which converts a tile into a cache-sized array of
// keys.
#pragma once

#include "common/core/paths.h"
#include "common/math/simd_lanes.h"
#include "selection/selection.h"

namespace ms_ops::selection::MS_OPS_ISA {

struct Range {
  int64_t first, size;

  /// Part number `index`, when [0, total) is split into parts of size `step`.
  static Range part(int64_t index, int64_t step, int64_t total) {
    return {index * step, min(step, total - index * step)};
  }
  int64_t end() const { return first + size; }
};

/// A range of positions of a range of slices (`results`). In memory, a tile is a set of lines of
/// adjacent elements. In a layout of rows a line is part of one slice, and in a layout of columns
/// it is one position of several slices.
struct Tile {
  Range results, positions;
};

/// Splits `range` at the ends of the innermost run of `axes`, and calls `body(done, offset, size)`
/// for each part. `done` is the number of indices before the part, and `offset` is its offset in
/// memory.
template <class Body>
MS_OPS_INLINE void for_each_run(const AxisRuns& axes, Range range, Body body) {
  const int64_t run = axes.innermost().size;
  int64_t left = axes.count == 1 ? range.size : run - range.first % run;
  for (int64_t done = 0; done < range.size; done += left, left = run) {
    body(done, axes.offset(range.first + done), min(left, range.size - done));
  }
}

/// A part of a tile with a regular layout: elements [column, column + width) of lines [line, line +
/// lines). It starts at `offset` in memory, and its lines are `stride` apart.
struct Block {
  int64_t offset, stride, line, lines, column, width;
};

/// Calls `body(block)` for each Block of a tile. Blocks of the same lines come from left to right.
template <class Body>
MS_OPS_INLINE void for_each_block(const Layout& layout, const Tile& tile, Body body) {
  const bool rows = layout.in_rows();
  const AxisRuns& down = rows ? layout.results : layout.positions;
  const AxisRuns& across = rows ? layout.positions : layout.results;
  for_each_run(down, rows ? tile.results : tile.positions,
               [&](int64_t line, int64_t line_offset, int64_t lines) MS_OPS_LAMBDA {
                 for_each_run(across, rows ? tile.positions : tile.results,
                              [&](int64_t column, int64_t offset, int64_t width) MS_OPS_LAMBDA {
                                body(Block{line_offset + offset, down.innermost().stride, line,
                                           lines, column, width});
                              });
               });
}

/// Whether a gradient is all zeroed before its few other elements, the hits, are written. In short
/// slices, enough cache lines contain a hit that it pays to write zeros and hits together.
inline bool chooses_zeros_first(const Layout& layout) {
  constexpr int64_t kMaxShortLength = 64;
  return choose_path(layout.length() > kMaxShortLength, {{"zeros_with_hits"}, {"zeros_first"}});
}

/// With `bypass_cache`, long ranges are written with non-temporal stores.
void zero_bytes(void* data, int64_t bytes, bool bypass_cache);
void zero_in_parallel(void* data, int64_t bytes);
void zero_tile(const Layout& layout, const Tile& tile, void* item_data, int64_t element_bytes,
               bool bypass_cache);

/// Reads tiles as keys, so that the selection code need not know the element type. A read may write
/// up to one vector past the end of each line, so `pitch` must leave room for that. It returns
/// false only if no key is the format's top key, which saves most tiles a pass to count their NaNs.
template <class Key>
class TileReader {
 public:
  TileReader(const Layout& layout, DType type);

  /// A copy of this reader that reads vmap item `vmap_item` of `x`.
  TileReader on(const Input& x, int64_t vmap_item) const {
    TileReader reader = *this;
    reader.data_ =
        static_cast<const char*>(x.data) + x.map(vmap_item) * x.item_size * element_bytes_;
    return reader;
  }

  /// Reads in memory order, into keys[line * pitch + column].
  bool read(const Tile& tile, Key* keys, int64_t pitch) const;
  /// Reads into keys[result * pitch + position].
  bool read_by_result(const Tile& tile, Key* keys, int64_t pitch) const {
    return layout.in_rows() ? read(tile, keys, pitch) : read_transposed(tile, keys, pitch);
  }
  /// Reads into keys[position * pitch + result].
  bool read_by_position(const Tile& tile, Key* keys, int64_t pitch) const {
    return layout.in_rows() ? read_transposed(tile, keys, pitch) : read(tile, keys, pitch);
  }

  /// Prefetches one position of the first and the last of `results`.
  MS_OPS_INLINE void prefetch(Range results, int64_t position) const {
    const char* data = data_ + layout.positions.offset(position) * element_bytes_;
    __builtin_prefetch(data + layout.results.offset(results.first) * element_bytes_);
    __builtin_prefetch(data + layout.results.offset(results.end() - 1) * element_bytes_);
  }

  int64_t element_bytes() const { return element_bytes_; }

  const Layout& layout;
  KeyFormat format;

 private:
  bool read_transposed(const Tile& tile, Key* keys, int64_t pitch) const;

  using Convert = bool (*)(const void* data, int64_t elements, const Block& block, Key* keys,
                           int64_t pitch);
  Convert convert_, transpose_;
  int64_t element_bytes_;
  const char* data_ = nullptr;
};

}  // namespace ms_ops::selection::MS_OPS_ISA
