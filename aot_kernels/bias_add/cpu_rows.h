// The traversal for channels-last data and short planes. The item is a matrix whose every column
// has one bias. A task is a tile of it, and keeps the bias and a sum for each of its columns.
#pragma once

#include <algorithm>

#include "bias_add/cpu_pass.h"
#include "common/cpu/buffer.h"
#include "common/cpu/long_sum.h"
#include "common/cpu/parallel.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

/// How the matrix of a non-empty item is cut up. Each of its rows joins `fold` rows of the data, so
/// that rows of 3 or of 1001 elements still fill whole vectors; its last row may be short.
struct RowTiling {
  static constexpr int64_t kAlignment = 16, kLeastWidth = 128, kTileWidth = 1024;
  static constexpr int64_t kLeastTileRows = 32, kEnoughTiles = 128;

  struct Tile {
    int64_t item, band, first_channel, channels, first_row, end_row;
  };

  int64_t fold, channels, width, rows;
  int64_t tile_channels, tiles_across, tile_rows, bands;

  explicit RowTiling(const BiasLayout& layout) {
    // A tile pays for its columns once, so folding must leave it several rows.
    const int64_t aligning = layout.rows_to_fill(kAlignment), most = layout.outer / aligning / 8;
    fold = most ? aligning * std::min(ceil_div(kLeastWidth, aligning * layout.period()), most) : 1;
    channels = fold * layout.channels;
    width = channels * layout.inner;
    rows = ceil_div(layout.outer, fold);
    tile_channels = round_up(ceil_div(channels, ceil_div(width, kTileWidth)), kAlignment);
    tiles_across = ceil_div(channels, tile_channels);
    tile_rows = std::max({kLeastTileRows, kTaskSize / width, rows * tiles_across / kEnoughTiles});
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

/// A thread's bias and running sum for each column of its tile.
template <class C>
class Columns {
 public:
  Columns(const Pass<C>& pass, const RowTiling& tiling)
      : pass_(pass), capacity_(tiling.tile_channels * pass.layout.inner + kLanes<C>),
        bias_(capacity_), sums_(capacity_) {
    std::fill_n(bias_.data(), capacity_, C{});
    std::fill_n(sums_.data(), capacity_, C{});
  }

  const C* bias() const { return bias_.data(); }
  C* sums() const { return sums_.data(); }

  void spread_bias(const RowTiling::Tile& tile) {
    const std::pair wanted(tile.item, tile.first_channel);
    if (!pass_.bias.data || std::exchange(spread_for_, wanted) == wanted) return;
    const int64_t inner = pass_.layout.inner, channels = pass_.layout.channels;
    const C* values = pass_.bias[tile.item];
    int64_t channel = tile.first_channel % channels;
    for (int64_t done = 0; done < tile.channels; channel = 0) {
      const int64_t count = std::min(channels - channel, tile.channels - done);
      spread(values + channel, count, inner, &bias_[done * inner]);
      done += count;
    }
  }

  /// Adds the columns' sums to their channels' totals, and clears them.
  void empty_into(Total<C>* totals, int64_t channels) {
    const int64_t inner = pass_.layout.inner;
    if (inner == 1) {
      add_columns(sums_.data(), channels, totals);
    } else {
      for (int64_t channel = 0; channel < channels; ++channel) {
        Vec<C> sum{};
        for_each_vector<C>(channel * inner, (channel + 1) * inner,
                           [&](int64_t i, auto lanes) { sum += load(&sums_[i], lanes); });
        totals[channel] += sum_lanes(sum);
      }
    }
    std::fill_n(sums_.data(), channels * inner, C{});
  }

  template <class From>
  static void add_columns(const From* from, int64_t count, Total<C>* totals) {
    using Wide = Vec<Total<C>>;
    using Narrow = VecN<From, kLanes<Total<C>>>;
    for_each_vector<Total<C>>(0, count, [&](int64_t i, auto lanes) {
      const Wide values = __builtin_convertvector(load_raw<Narrow>(from + i, lanes), Wide);
      store(totals + i, load(totals + i, lanes) + values, lanes);
    });
  }

 private:
  /// Repeats each value `times` times, and may write up to a vector beyond.
  static void spread(const C* values, int64_t count, int64_t times, C* to) {
    if (times == 1) return static_cast<void>(std::copy_n(values, count, to));
    for (int64_t value = 0; value < count; ++value, to += times) {
      for (int64_t i = 0; i < times; i += kLanes<C>) store(to + i, splat<Vec<C>>(values[value]));
    }
  }

  const Pass<C>& pass_;
  int64_t capacity_;
  Buffer<C> bias_, sums_;
  std::pair<int64_t, int64_t> spread_for_{-1, -1};
  WriterFence fence_;
};

/// Zero beyond `lanes`, where a step may have made NaN out of another channel's bias.
template <class V>
MS_OPS_INLINE V first_lanes(V values, int lanes) {
  return lane_numbers<V>() < splat<V>(lanes) ? values : V{};
}

template <class V>
MS_OPS_INLINE V first_lanes(V values, Whole) {
  return values;
}

/// Sums the `partials` (items, rows, channels) over their rows.
template <class C>
void finish_rows(const Pass<C>& pass, const Total<C>* partials, int64_t rows) {
  constexpr int64_t kGroup = 256;
  const int64_t channels = pass.layout.channels, groups = ceil_div(channels, kGroup);
  const int64_t cost = pass.layout.items * rows * channels * sizeof(Total<C>);
  parallel_for(pass.layout.items * groups, cost, [&](int64_t task) {
    const int64_t item = task / groups, first = task % groups * kGroup;
    const int64_t count = std::min(channels - first, int64_t{kGroup});
    Total<C> totals[kGroup] = {};
    for (int64_t row = item * rows; row < (item + 1) * rows; ++row) {
      Columns<C>::add_columns(partials + row * channels + first, count, totals);
    }
    std::copy_n(totals, count, pass.sums[item] + first);
  });
}

template <bool kSums, class C, class Bind>
void traverse_rows(const Pass<C>& pass, Bind bind, int64_t element_size) {
  const RowTiling tiling(pass.layout);
  const int64_t items = pass.layout.items;
  const Buffer<Total<C>> partials(kSums ? items * tiling.bands * tiling.channels : 0);
  const bool bypass_cache = outgrows_cache(pass.bytes) && tiling.width % kLanes<C> == 0;

  const auto run_tile = [&](int64_t task, Columns<C>& columns) {
    const RowTiling::Tile tile = tiling.tile(task);
    const int64_t width = tiling.width, size = pass.layout.item_size();
    const int64_t left = tile.first_channel * pass.layout.inner;
    const int64_t length = tile.channels * pass.layout.inner;
    const int64_t ahead = length == width ? kPrefetchBytes : width * element_size;
    const auto step = bind(tile.item, bypass_cache);
    columns.spread_bias(tile);
    const C* const bias = columns.bias();
    C* const sums = columns.sums();
    Total<C>* totals = nullptr;
    if constexpr (kSums) {
      totals =
          &partials[(tile.item * tiling.bands + tile.band) * tiling.channels + tile.first_channel];
      std::fill_n(totals, tile.channels, 0);
    }
    for (int64_t row = tile.first_row; row < tile.end_row;) {
      const int64_t stop = std::min(row + kTermsPerAccumulator, tile.end_row);
      for (; row < stop; ++row) {
        const int64_t start = row * width + left;
        for_each_vector<C>(0, std::min(length, size - start),
                           [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
                             const Vec<C> values = step(start + i, load(bias + i), lanes, ahead);
                             if constexpr (kSums)
                               store(sums + i, load(sums + i) + first_lanes(values, lanes));
                           });
      }
      if constexpr (kSums) columns.empty_into(totals, tile.channels);
    }
  };
  parallel_for(
      items * tiling.bands * tiling.tiles_across, pass.cost,
      [&] { return Columns<C>(pass, tiling); }, run_tile);
  if constexpr (kSums) finish_rows(pass, partials.data(), tiling.bands * tiling.fold);
}

}  // namespace
}  // namespace ms_ops::MS_OPS_ISA
