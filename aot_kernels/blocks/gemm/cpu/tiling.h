// Cuts products into blocks for the threads.
//
// The order of a result's sum depends on how K is cut, so that follows from the shapes alone. How M
// and N are cut changes no bit, and may follow the thread count.
#pragma once

#include "blocks/gemm/cpu/gemm.h"
#include "common/cpu/parallel.h"

namespace ms_ops::gemm::MS_OPS_ISA {

/// A range of indices.
struct Range {
  int64_t begin, size;

  int64_t end() const { return begin + size; }
};

/// An axis in nearly equal parts of at most `most`, each but the last a multiple of `unit`.
struct Partition {
  int64_t length, step, parts;

  Partition(int64_t axis_length, int64_t most, int64_t unit = 1)
      : length(axis_length), step(round_up(balanced_step(length, most), unit)),
        parts(ceil_div(length, step)) {}

  Range operator[](int64_t part) const { return {part * step, min(step, length - part * step)}; }
};

/// Few results of long sums, as in a weight's gradient, would leave threads idle. So K is split,
/// and the parts' partial results are added afterwards.
inline Partition split_k(int64_t m, int64_t n, int64_t k, int64_t products = 1) {
  constexpr int64_t kShortestPart = 512, kWantedBlocks = 32;
  // Smaller blocks would spend much of their time on packing.
  constexpr int64_t kBlockRows = 192, kBlockColumns = 128;
  const int64_t blocks = products * ceil_div(m, kBlockRows) * ceil_div(n, kBlockColumns);
  return Partition(k, ceil_div(k, max<int64_t>(min(k / kShortestPart, kWantedBlocks / blocks), 1)));
}

/// For parallel_for. A multiply-add costs about 1, and reading an element from memory about 24.
inline int64_t cost_of(int64_t m, int64_t n, int64_t k, int64_t products) {
  return min((m + 24.0) * (n + 24.0) * k * products, 1e18);
}

/// So many tasks for each thread even out the times at which the threads end.
inline constexpr int64_t kTasksPerWorker = 4;

/// The blocks of several products of one size.
template <class T>
struct Tiling {
  struct Block {
    int64_t product;
    Range rows, columns;
  };

  Partition rows, columns;
  int64_t cost, tasks;

  /// Large blocks pack less. They are halved until each thread has a few. With `keeps_columns` only
  /// the rows are, so that A is read once. A B that is costly to pack asks for blocks that are
  /// `tallness` times as high as wide.
  Tiling(int64_t m, int64_t n, int64_t k, int64_t products, bool keeps_columns = false,
         int tallness = 1)
      : rows(m, kMaxBlockRows, kTileRows), columns(n, max_panel_columns<T>(k), kTileColumns<T>),
        cost(cost_of(m, n, k, products)) {
    const int workers = workers_for(INT64_MAX, cost);
    for (;;) {
      tasks = products * columns.parts * rows.parts;
      if (workers == 1 || tasks >= kTasksPerWorker * workers) break;
      const bool can_halve_columns = !keeps_columns && columns.step >= 2 * kMinBlockColumns;
      if (rows.step >= 2 * kMinBlockRows &&
          (rows.step >= tallness * columns.step || !can_halve_columns)) {
        rows = Partition(m, ceil_div(rows.step, 2), kTileRows);
      } else if (can_halve_columns) {
        columns = Partition(n, ceil_div(columns.step, 2), kTileColumns<T>);
      } else {
        break;
      }
    }
  }

  Block operator[](int64_t task) const {
    return {task / (columns.parts * rows.parts), rows[task / columns.parts % rows.parts],
            columns[task % columns.parts]};
  }

 private:
  static constexpr int64_t kMaxBlockRows = 768, kMinBlockRows = 48, kMinBlockColumns = 64;
};

}  // namespace ms_ops::gemm::MS_OPS_ISA
