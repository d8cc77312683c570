// The `rows` traversal, for channels-last data and short planes. A vmap item is viewed as a matrix
// in which all elements of a column have the same bias. A task is a tile of that matrix, and keeps
// a bias and a running sum for each of its columns.
#pragma once

#include <algorithm>

#include "bias_add/cpu/passes.h"
#include "blocks/rows/cpu/long_sum.h"
#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"

namespace ms_ops::bias_add::MS_OPS_ISA {

/// Splits the matrix of a non-empty vmap item into tiles; a band is one row of tiles. Each matrix
/// row concatenates `joined_rows` rows of the data, so that rows of 3 or of 1001 elements still
/// fill whole vectors. The last matrix row may be short.
struct RowTiling {
  static constexpr int64_t kAlignment = 16, kMinWidth = 256, kTileWidth = 1024;
  static constexpr int64_t kMinTileRows = 32, kEnoughTiles = 128;

  struct Tile {
    int64_t vmap_item, band, first_channel, channels, first_row, end_row;
  };

  int64_t joined_rows, channels, width, rows;
  int64_t tile_channels, tiles_across, tile_rows, bands;

  explicit RowTiling(const BiasLayout& layout) {
    // A tile has a fixed cost per column, so joining must leave several rows to amortise it over.
    const int64_t aligned_rows = layout.rows_to_fill(kAlignment),
                  max_multiple = layout.outer / aligned_rows / 8;
    joined_rows = max_multiple
                      ? aligned_rows * std::min(ceil_div(kMinWidth, aligned_rows * layout.period()),
                                                max_multiple)
                      : 1;
    channels = joined_rows * layout.channels;
    width = channels * layout.inner;
    rows = ceil_div(layout.outer, joined_rows);
    tile_channels = round_up(ceil_div(channels, ceil_div(width, kTileWidth)), kAlignment);
    tiles_across = ceil_div(channels, tile_channels);
    tile_rows = std::max({kMinTileRows, kTaskSize / width, rows * tiles_across / kEnoughTiles});
    bands = ceil_div(rows, tile_rows);
  }

  Tile tile(int64_t task) const {
    const int64_t band = task / tiles_across % bands, first = task % tiles_across * tile_channels;
    return {task / tiles_across / bands,
            band,
            first,
            std::min(tile_channels, channels - first),
            band * tile_rows,
            std::min((band + 1) * tile_rows, rows)};
  }
};

/// totals[i] += from[i]
template <class From, class To>
void add_columns(const From* from, int64_t count, To* totals) {
  for_each_vector<To>(0, count, [&](int64_t i, auto lanes) {
    const auto values = load_raw<VecN<From, kLanes<To>>>(from + i, lanes);
    store(totals + i, load(totals + i, lanes) + __builtin_convertvector(values, Vec<To>), lanes);
  });
}

/// A thread's bias and running sum for each column of its tile.
template <class C>
class ColumnState {
 public:
  ColumnState(const BiasLayout& layout, const RowTiling& tiling)
      : layout_(layout), capacity_(tiling.tile_channels * layout.inner + kLanes<C>),
        bias_(capacity_), sums_(capacity_) {
    std::fill_n(bias_.data(), capacity_, C{});
    std::fill_n(sums_.data(), capacity_, C{});
  }

  const C* bias() const { return bias_.data(); }
  C* sums() const { return sums_.data(); }

  /// Fills in the bias of each column, unless the previous tile had the same columns.
  void broadcast_bias(const C* values, const RowTiling::Tile& tile) {
    const std::pair wanted(tile.vmap_item, tile.first_channel);
    if (!values || std::exchange(bias_key_, wanted) == wanted) return;
    const int64_t inner = layout_.inner, channels = layout_.channels;
    int64_t channel = tile.first_channel % channels;
    for (int64_t done = 0; done < tile.channels; channel = 0) {
      const int64_t count = std::min(channels - channel, tile.channels - done);
      repeat_each(values + channel, count, inner, &bias_[done * inner]);
      done += count;
    }
  }

  /// Adds the columns' sums to their channels' totals, and clears them.
  void flush_into(Total<C>* totals, int64_t channels) {
    const int64_t inner = layout_.inner;
    if (inner == 1) {
      add_columns(sums_.data(), channels, totals);
    } else {
      for (int64_t channel = 0; channel < channels; ++channel) {
        LongSum<C> sum;
        for_each_vector<C>(channel * inner, (channel + 1) * inner,
                           [&](int64_t i, auto lanes) { sum.add(load(&sums_[i], lanes)); });
        totals[channel] += sum.total();
      }
    }
    std::fill_n(sums_.data(), channels * inner, C{});
  }

 private:
  /// Repeats each value `times` times. May write up to one vector past the end.
  static void repeat_each(const C* values, int64_t count, int64_t times, C* to) {
    if (times == 1) return static_cast<void>(std::copy_n(values, count, to));
    for (int64_t value = 0; value < count; ++value, to += times) {
      for (int64_t i = 0; i < times; i += kLanes<C>) store(to + i, splat<Vec<C>>(values[value]));
    }
  }

  const BiasLayout& layout_;
  int64_t capacity_;
  Buffer<C> bias_, sums_;
  std::pair<int64_t, int64_t> bias_key_{-1, -1};
  WriterFence fence_;
};

/// Zeroes all but the first `lanes` lanes. In the others, the pass may have computed NaN from
/// another channel's bias.
template <class V>
MS_OPS_INLINE V first_lanes(V values, int lanes) {
  return lane_numbers<V>() < splat<V>(lanes) ? values : V{};
}

template <class V>
MS_OPS_INLINE V first_lanes(V values, Whole) {
  return values;
}

/// Reduces `partials`, of shape (vmap_items, bands, joined_rows, channels), to a sum per channel.
/// The bands are summed first, because that step works on longer contiguous rows.
template <class C>
void finish_rows(const BiasLayout& layout, const RowTiling& tiling, Total<C>* partials, C* sums) {
  const int64_t per_item = tiling.bands * tiling.channels;
  const auto add_into_first_row = [&](int64_t rows, int64_t columns) {
    constexpr int64_t kColumnsPerTask = 512;
    const int64_t groups = ceil_div(columns, kColumnsPerTask);
    parallel_for(layout.vmap_items * groups, layout.vmap_items * (rows - 1) * columns * 16,
                 [&](int64_t task) {
                   const int64_t first = task % groups * kColumnsPerTask;
                   Total<C>* top = partials + task / groups * per_item + first;
                   for (int64_t row = 1; row < rows; ++row) {
                     add_columns(top + row * columns, min(columns - first, kColumnsPerTask), top);
                   }
                 });
  };
  add_into_first_row(tiling.bands, tiling.channels);
  add_into_first_row(tiling.joined_rows, layout.channels);
  for (int64_t vmap_item = 0; vmap_item < layout.vmap_items; ++vmap_item) {
    std::copy_n(partials + vmap_item * per_item, layout.channels,
                sums + vmap_item * layout.channels);
  }
}

/// Runs the pass over one row of a tile: `length` elements from offset `start`.
template <class Pass, class C>
__attribute__((noinline)) void run_row(const Pass pass, int64_t start, int64_t length,
                                       int64_t ahead, const C* bias, C* sums) {
  for_each_unrolled<C, Pass::kUnroll>(
      0, length, [&](int64_t first, auto vectors, auto lanes) MS_OPS_LAMBDA {
        constexpr int kVectors = decltype(vectors)::value;
        pass.template prefetch_inputs<kVectors>(start + first, ahead);
        MS_OPS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const int64_t i = first + v * kLanes<C>;
          [[maybe_unused]] const Vec<C> values = pass(start + i, load(bias + i), lanes);
          if constexpr (Pass::kSumsByChannel)
            store(sums + i, load(sums + i) + first_lanes(values, lanes));
        }
      });
}

template <class Pass, class Problem, class C>
void traverse_rows(const Problem& problem, C* sums, bool may_bypass_cache) {
  const BiasLayout& layout = problem.layout;
  const RowTiling tiling(layout);
  const int64_t bands = layout.vmap_items * tiling.bands, width = tiling.width;
  const Buffer<Total<C>> partials(Pass::kSumsByChannel ? bands * tiling.channels : 0);
  const bool bypass_cache = may_bypass_cache && width % kLanes<C> == 0;
  // If the tile is narrower than the matrix, the data that it needs next is one matrix row ahead.
  const int64_t ahead =
      tiling.tiles_across == 1 ? kPrefetchBytes : width * sizeof(typename Pass::Element);

  const auto run_tile = [&](int64_t task, ColumnState<C>& columns) {
    const RowTiling::Tile tile = tiling.tile(task);
    const Pass pass(problem, tile.vmap_item, bypass_cache);
    columns.broadcast_bias(pass.bias, tile);
    Total<C>* totals = nullptr;
    if constexpr (Pass::kSumsByChannel) {
      totals = &partials[(tile.vmap_item * tiling.bands + tile.band) * tiling.channels +
                         tile.first_channel];
      std::fill_n(totals, tile.channels, 0);
    }
    for (int64_t row = tile.first_row; row < tile.end_row;) {
      const int64_t stop = std::min(row + kTermsPerAccumulator, tile.end_row);
      for (; row < stop; ++row) {
        const int64_t start = row * width + tile.first_channel * layout.inner;
        const int64_t length = std::min(tile.channels * layout.inner, layout.item_size() - start);
        run_row(pass, start, length, ahead, columns.bias(), columns.sums());
      }
      if constexpr (Pass::kSumsByChannel) columns.flush_into(totals, tile.channels);
    }
  };
  parallel_for(
      bands * tiling.tiles_across, Pass::cost(layout),
      [&] { return ColumnState<C>(layout, tiling); }, run_tile);
  if constexpr (Pass::kSumsByChannel) finish_rows(layout, tiling, partials.data(), sums);
}

}  // namespace ms_ops::bias_add::MS_OPS_ISA
