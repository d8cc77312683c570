// The depth is cut into slabs. For each, the right factor is packed once, and stays in the L2 cache
// while the left one passes by, kTileRows lines at a time, in the L1 cache.

#include "common/cpu/streaming.h"
#include "common/math/transpose.h"
#include "dense/cpu/block.h"

namespace ms_ops::dense::MS_OPS_ISA {
namespace {

/// A left factor that lies across its lines is packed so many lines at a time: whole tiles, and
/// whole cache lines.
constexpr int kPackedRows = 144;
/// One that is read in place is prefetched so far ahead.
constexpr int kTilesAhead = 2;

/// The width of a panel that holds up to kWidth of `count` lines: whole vectors.
template <int kWidth, class T>
int64_t panel_width(int64_t count) {
  return min<int64_t>(kWidth, round_up(count, kLanes<T>));
}

/// Packs `count` lines into panels of kWidth lines, each an array (depth, panel_width). The lanes
/// beyond the last line are filled too, with values whose results are dropped.
template <int kWidth, class T>
void pack(Lines<T> lines, int64_t count, int64_t depth, T* panels) {
  const auto packed = [&](uint64_t line, int64_t step) MS_OPS_LAMBDA {
    const int64_t first = line / kWidth * kWidth;
    return panels + first * depth + step * panel_width<kWidth, T>(count - first) + (line - first);
  };
  if (lines.line_stride == 1) {
    constexpr int64_t kStepsAhead = 8;
    for (int64_t step = 0; step < depth; ++step) {
      const T* from = lines.from(0, step).data;
      for_each_vector<T>(0, count, [&](int64_t line, auto lanes) MS_OPS_LAMBDA {
        prefetch(from + line, kStepsAhead * lines.depth_stride * sizeof(T));
        store(packed(line, step), load(from + line, lanes));
      });
    }
    return;
  }
  for (int64_t line = 0; line < count; line += kLanes<T>) {
    for_each_vector<T>(0, depth, [&](int64_t step, auto lanes) MS_OPS_LAMBDA {
      Vec<T> square[kLanes<T>];
      MS_OPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) {
        const T* from = lines.from(min(line + i, count - 1), 0).data + step;
        prefetch(from, kLanes<T> * lines.line_stride * sizeof(T));
        square[i] = load(from, lanes);
      }
      transpose_squares(square);
      MS_OPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) {
        if (step + i < depth) store(packed(line, step + i), square[i]);
      }
    });
  }
}

/// out = left . panel + addend, for up to kTileRows rows and kVectors vectors of columns.
template <class T>
struct Tile {
  int rows, columns;
  int64_t depth;
  Lines<T> left;
  /// How many bytes ahead in `left` the lines of a later tile start.
  int64_t left_ahead;
  const T* panel;
  /// The bias, with a stride of 0, or the results of the earlier slabs, or null.
  const T* addend;
  int64_t addend_stride;
  T* out;
  int64_t out_stride;
};

template <int kVectors, class T>
MS_OPS_INLINE void multiply_tile(const Tile<T>& tile) {
  // Rows beyond the edge repeat the last one, and their results are dropped.
  int64_t offsets[kTileRows];
  MS_OPS_UNROLL
  for (int row = 0; row < kTileRows; ++row) {
    offsets[row] = min(row, tile.rows - 1) * tile.left.line_stride;
    prefetch<kVectors>(tile.out, row * tile.out_stride * sizeof(T));
  }
  Vec<T> sums[kTileRows][kVectors] = {};
  const T *left = tile.left.data, *panel = tile.panel;
  const int64_t depth_stride = tile.left.depth_stride;
  const auto add_step = [&]() MS_OPS_LAMBDA {
    Vec<T> right[kVectors];
    MS_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) right[v] = load(panel + v * kLanes<T>);
    MS_OPS_UNROLL
    for (int row = 0; row < kTileRows; ++row) {
      const auto element = splat<Vec<T>>(left[offsets[row]]);
      MS_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[row][v] = mul_add(element, right[v], sums[row][v]);
    }
    left += depth_stride;
    panel += kVectors * kLanes<T>;
  };
  // A slab is a few cache lines of each line, too few for the hardware to prefetch.
  constexpr int kStepsPerLine = 64 / sizeof(T);
  int64_t steps = tile.depth;
  for (; steps >= kStepsPerLine; steps -= kStepsPerLine) {
    MS_OPS_UNROLL
    for (int row = 0; row < kTileRows; ++row) prefetch_line(left + offsets[row], tile.left_ahead);
#pragma GCC unroll 4
    for (int step = 0; step < kStepsPerLine; ++step) add_step();
  }
  for (; steps > 0; --steps) add_step();

  const auto finish = [&, tile](auto last_lanes) MS_OPS_LAMBDA {
    MS_OPS_UNROLL
    for (int row = 0; row < kTileRows; ++row) {
      if (row == tile.rows) break;
      const auto put = [&](int v, auto lanes) MS_OPS_LAMBDA {
        Vec<T> sum = sums[row][v];
        if (tile.addend) sum += load(tile.addend + row * tile.addend_stride + v * kLanes<T>, lanes);
        store(tile.out + row * tile.out_stride + v * kLanes<T>, sum, lanes);
      };
      MS_OPS_UNROLL
      for (int v = 0; v < kVectors - 1; ++v) put(v, Whole{});
      put(kVectors - 1, last_lanes);
    }
  };
  const int partial = tile.columns % kLanes<T>;
  partial ? finish(partial) : finish(Whole{});
}

/// With no more vectors than the tile's columns need.
template <int kVectors = kTileVectors, class T>
MS_OPS_INLINE void multiply_fitted_tile(const Tile<T>& tile) {
  if constexpr (kVectors > 1) {
    if (tile.columns <= (kVectors - 1) * kLanes<T>) return multiply_fitted_tile<kVectors - 1>(tile);
  }
  multiply_tile<kVectors>(tile);
}

/// One row of tiles, from the one at its start.
template <class T>
void multiply_tiles(Tile<T> tile, int64_t columns) {
  for (; columns > 0; columns -= kTileColumns<T>) {
    tile.columns = min<int64_t>(columns, kTileColumns<T>);
    multiply_fitted_tile(tile);
    tile.panel += tile.depth * kTileColumns<T>;
    tile.out += kTileColumns<T>;
    if (tile.addend) tile.addend += kTileColumns<T>;
  }
}

}  // namespace

template <class T>
int64_t max_panel_columns(int64_t depth) {
  constexpr int64_t kSlabBytes = 256 << 10, kMinSlabDepth = 32;
  return kSlabBytes / sizeof(T) / clamp(depth, kMinSlabDepth, kMaxSlabDepth);
}

template <class T>
int64_t panel_scratch_size(int64_t columns, int64_t depth) {
  return (kPackedRows + round_up(columns, kTileColumns<T>)) * min(depth, kMaxSlabDepth);
}

template <class T>
void multiply_in_panels(const Block<T>& block, T* scratch) {
  const int64_t slab_depth = balanced_step(block.depth, kMaxSlabDepth);
  T *const packed_left = scratch, *const panels = scratch + kPackedRows * slab_depth;
  const bool packs_left = block.left.depth_stride != 1;
  const int64_t left_ahead =
      packs_left ? 0 : kTilesAhead * kTileRows * block.left.line_stride * sizeof(T);
  for (int64_t step = 0; step < block.depth; step += slab_depth) {
    const int64_t depth = min(slab_depth, block.depth - step);
    pack<kTileColumns<T>>(block.right.from(0, step), block.columns, depth, panels);
    for (int64_t row = 0; row < block.rows; row += kTileRows) {
      Lines<T> left = block.left.from(row, step);
      if (packs_left) {
        const int64_t within = row % kPackedRows;
        const int64_t count = min<int64_t>(block.rows - (row - within), kPackedRows);
        if (within == 0) pack<kPackedRows>(left, count, depth, packed_left);
        left = {packed_left + within, 1, panel_width<kPackedRows, T>(count)};
      }
      T* out = block.out + row * block.out_stride;
      const int rows = min<int64_t>(block.rows - row, kTileRows);
      multiply_tiles<T>({rows, 0, depth, left, left_ahead, panels, step ? out : block.bias,
                         step ? block.out_stride : 0, out, block.out_stride},
                        block.columns);
    }
  }
}

template <class T>
void store_transposed(const T* results, int64_t stride, const Block<T>& block) {
  for_each_vector<T>(0, block.columns, [&](int64_t column, auto lanes) MS_OPS_LAMBDA {
    const Vec<T> bias = block.bias ? load(block.bias + column, lanes) : splat<Vec<T>>(-0.0);
    for (int64_t row = 0; row < block.rows; row += kLanes<T>) {
      Vec<T> square[kLanes<T>];
      MS_OPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) {
        square[i] = load(results + min(column + i, block.columns - 1) * stride + row);
      }
      transpose_squares(square);
      MS_OPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) {
        if (row + i >= block.rows) break;
        store(block.out + (row + i) * block.out_stride + column, square[i] + bias, lanes);
      }
    }
  });
}

template void store_transposed(const float*, int64_t, const Block<float>&);
template void store_transposed(const double*, int64_t, const Block<double>&);
template int64_t max_panel_columns<float>(int64_t);
template int64_t max_panel_columns<double>(int64_t);
template int64_t panel_scratch_size<float>(int64_t, int64_t);
template int64_t panel_scratch_size<double>(int64_t, int64_t);
template void multiply_in_panels(const Block<float>&, float*);
template void multiply_in_panels(const Block<double>&, double*);

}  // namespace ms_ops::dense::MS_OPS_ISA
