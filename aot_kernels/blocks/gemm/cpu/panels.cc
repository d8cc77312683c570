// K is taken kc columns at a time. Those of B are packed once, and stay in the L2 cache while A
// passes by, kTileRows rows at a time, in the L1 cache.

#include "blocks/gemm/cpu/microkernels.h"
#include "common/cpu/streaming.h"
#include "common/math/transpose.h"

namespace ms_ops::gemm::MS_OPS_ISA {
namespace {

/// An A that is read in place is prefetched this far ahead.
constexpr int kTilesAhead = 2;
/// The last rows take lower tiles where that wastes less: 8 rows are two of these.
constexpr int kLowTileRows = 4;

/// For a matrix whose columns are contiguous.
template <int kWidth, class T>
void pack_by_copying(MatrixView<T> matrix, Panels<T, kWidth> panels) {
  constexpr int kVectors = kWidth / kLanes<T>, kColumnsAhead = 8;
  const int64_t ahead = kColumnsAhead * matrix.column_stride * sizeof(T);
  const int64_t in_whole_panels = panels.rows / kWidth * kWidth;
  for (int64_t column = 0; column < panels.kc; ++column) {
    const T* from = matrix.from(0, column).data;
    for (int64_t row = 0; row < in_whole_panels; row += kWidth) {
      T* const to = panels.data + row * panels.kc + column * kWidth;
      prefetch<kVectors>(from + row, ahead);
      MS_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v)
        store(to + v * kLanes<T>, load(from + row + v * kLanes<T>));
    }
    for_each_vector<T>(in_whole_panels, panels.rows, [&](int64_t row, auto lanes) MS_OPS_LAMBDA {
      prefetch(from + row, ahead);
      store(panels.at(row, column), load(from + row, lanes));
    });
  }
}

/// For a matrix whose rows are contiguous.
template <int kWidth, class T>
void pack_by_transposing(MatrixView<T> matrix, Panels<T, kWidth> panels) {
  const int64_t ahead = kLanes<T> * matrix.row_stride * sizeof(T);
  for (int64_t row = 0; row < panels.rows; row += kLanes<T>) {
    T* const to = panels.at(row, 0);
    const int64_t width = panels.width(row / kWidth * kWidth);
    for_each_vector<T>(0, panels.kc, [&](int64_t column, auto lanes) MS_OPS_LAMBDA {
      Vec<T> square[kLanes<T>];
      MS_OPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) {
        const T* from = matrix.from(min(row + i, panels.rows - 1), 0).data + column;
        prefetch(from, ahead);
        square[i] = load(from, lanes);
      }
      transpose_squares(square);
      MS_OPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) {
        if (column + i < panels.kc) store(to + (column + i) * width, square[i]);
      }
    });
  }
}

template <int kWidth, class T>
void pack(MatrixView<T> matrix, Panels<T, kWidth> panels) {
  matrix.row_stride == 1 ? pack_by_copying(matrix, panels) : pack_by_transposing(matrix, panels);
}

/// out = scale * a . panel + addend, for up to kRows rows and kVectors vectors of columns.
template <class T>
struct Tile {
  int rows, columns;
  int64_t kc;
  MatrixView<T> a;
  /// How many bytes ahead in `a` the rows of a later tile start, or 0 to prefetch none.
  int64_t a_ahead;
  const T* panel;
  T scale;
  /// The caller's, or the results of the earlier columns, or null.
  MatrixView<T> addend;
  T* out;
  int64_t out_stride;
};

template <int kRows, int kVectors, class T>
MS_OPS_INLINE void multiply_tile(const Tile<T>& tile) {
  // Rows beyond the edge repeat the last one, and their results are dropped.
  int64_t offsets[kRows];
  MS_OPS_UNROLL
  for (int row = 0; row < kRows; ++row) {
    offsets[row] = min(row, tile.rows - 1) * tile.a.row_stride;
    prefetch<kVectors>(tile.out, row * tile.out_stride * sizeof(T));
  }
  Vec<T> sums[kRows][kVectors] = {};
  const T *a = tile.a.data, *panel = tile.panel;
  const int64_t column_stride = tile.a.column_stride;
  const auto add_step = [&]() MS_OPS_LAMBDA {
    Vec<T> b[kVectors];
    MS_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) b[v] = load(panel + v * kLanes<T>);
    MS_OPS_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const auto element = splat<Vec<T>>(a[offsets[row]]);
      MS_OPS_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[row][v] = mul_add(element, b[v], sums[row][v]);
    }
    a += column_stride;
    panel += kVectors * kLanes<T>;
  };
  // kc is a few cache lines of each row, too few for the hardware to prefetch.
  constexpr int kStepsPerLine = 64 / sizeof(T);
  int64_t steps = tile.kc;
  for (; tile.a_ahead && steps >= kStepsPerLine; steps -= kStepsPerLine) {
    MS_OPS_UNROLL
    for (int row = 0; row < kRows; ++row) prefetch_line(a + offsets[row], tile.a_ahead);
#pragma GCC unroll 4
    for (int step = 0; step < kStepsPerLine; ++step) add_step();
  }
#pragma GCC unroll 4
  for (; steps > 0; --steps) add_step();

  const auto finish = [&, tile](auto last_lanes) MS_OPS_LAMBDA {
    MS_OPS_UNROLL
    for (int row = 0; row < kRows; ++row) {
      if (row == tile.rows) break;
      const auto put = [&](int v, auto lanes) MS_OPS_LAMBDA {
        const Vec<T> scale = splat<Vec<T>>(tile.scale);
        const T* addend = tile.addend.data + row * tile.addend.row_stride;
        const Vec<T> sum = !tile.addend.data ? sums[row][v] * scale
                           : tile.addend.column_stride == 0
                               ? mul_add(sums[row][v], scale, splat<Vec<T>>(*addend))
                               : mul_add(sums[row][v], scale, load(addend + v * kLanes<T>, lanes));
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
template <int kRows, int kVectors = kTileVectors, class T>
MS_OPS_INLINE void multiply_fitted_tile(const Tile<T>& tile) {
  if constexpr (kVectors > 1) {
    if (tile.columns <= (kVectors - 1) * kLanes<T>)
      return multiply_fitted_tile<kRows, kVectors - 1>(tile);
  }
  multiply_tile<kRows, kVectors>(tile);
}

/// One row of tiles, from the one at its start. Only the last prefetches A: where A's rows are a
/// multiple of 4 KiB apart, the later ones would push the present ones out of the L1 cache.
template <int kRows, class T>
void multiply_tiles(Tile<T> tile, int64_t columns) {
  const int64_t a_ahead = tile.a_ahead;
  for (; columns > 0; columns -= kTileColumns<T>) {
    tile.a_ahead = columns <= kTileColumns<T> ? a_ahead : 0;
    tile.columns = min<int64_t>(columns, kTileColumns<T>);
    multiply_fitted_tile<kRows>(tile);
    tile.panel += tile.kc * kTileColumns<T>;
    tile.out += kTileColumns<T>;
    if (tile.addend.data) tile.addend = tile.addend.from(0, kTileColumns<T>);
  }
}

}  // namespace

template <class T>
void multiply_in_panels(const Gemm<T>& gemm, int64_t first_k, int64_t end_k, T* scratch) {
  const int64_t step = balanced_step(end_k - first_k, kMaxKc);
  for (int64_t k = first_k; k < end_k; k += step) {
    const Panels<T> b{scratch + kPackedRows * step, gemm.n, min(step, end_k - k)};
    if (gemm.pack_b) {
      gemm.pack_b(b, k);
    } else {
      pack(gemm.columns_of_b ? gemm.columns_of_b(k, b.kc) : gemm.b.from(0, k), b);
    }
    const MatrixView<T> all_rows =
        gemm.columns_of_a ? gemm.columns_of_a(k, b.kc) : gemm.a.from(0, k);
    const bool packs_a = all_rows.column_stride != 1;
    const int64_t a_ahead = packs_a ? 0 : kTilesAhead * kTileRows * all_rows.row_stride * sizeof(T);
    const MatrixView<T> addend = k > first_k ? MatrixView<T>{gemm.out, gemm.out_stride}
                                 : k == 0    ? gemm.addend
                                             : MatrixView<T>{};
    for (int64_t row = 0, rows; row < gemm.m; row += rows) {
      const int64_t left = min(gemm.m - row, kPackedRows - row % kPackedRows);
      const bool is_low = left <= kLowTileRows || (left > kTileRows && left <= 2 * kLowTileRows);
      rows = min<int64_t>(left, is_low ? kLowTileRows : kTileRows);
      MatrixView<T> a = all_rows.from(row, 0);
      if (packs_a) {
        const int64_t within = row % kPackedRows;
        const Panels<T, kPackedRows> packed{
            scratch, min<int64_t>(gemm.m - (row - within), kPackedRows), b.kc};
        if (within == 0) pack(a, packed);
        a = {packed.data + within, 1, packed.width(0)};
      }
      const Tile<T> tile{int(rows),
                         0,
                         b.kc,
                         a,
                         a_ahead,
                         b.data,
                         gemm.scale,
                         addend.from(row, 0),
                         gemm.out + row * gemm.out_stride,
                         gemm.out_stride};
      is_low ? multiply_tiles<kLowTileRows>(tile, gemm.n) : multiply_tiles<kTileRows>(tile, gemm.n);
    }
  }
}

template void multiply_in_panels(const Gemm<float>&, int64_t, int64_t, float*);
template void multiply_in_panels(const Gemm<double>&, int64_t, int64_t, double*);

}  // namespace ms_ops::gemm::MS_OPS_ISA
