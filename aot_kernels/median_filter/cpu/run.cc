// Chooses how medians and their sources are found, and implements the `scan` path.

#include <vector>

#include "common/core/paths.h"
#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "median_filter/cpu/paths.h"

namespace ms_ops::median_filter::MS_OPS_ISA {
namespace {

/// Beyond this a network takes long to build, and its values leave the cache.
constexpr int kMaxNetworkArea = 2048;
/// Taps are counted in lanes of 16 bits or more.
constexpr int kMaxScanArea = 4096;

bool fits_across_planes(const Filter& filter) {
  constexpr int kMaxPixels = 64, kMaxTaps = 4096;
  return filter.size.volume() <= kMaxPixels &&
         filter.size.volume() * filter.window.volume() <= kMaxTaps;
}

/// Its network is built at every call, which takes as long as some hundred planes do.
bool prefers_across_planes(const Filter& filter) {
  constexpr int kFewestPlanes = 512, kMaxWidth = 16;
  return fits_across_planes(filter) && filter.planes >= kFewestPlanes &&
         filter.size[kWidth] <= kMaxWidth;
}

enum class Algorithm { kDirect, kFixedWindow, kNetwork, kHistograms, kAcrossPlanes, kSliding };

template <class Bits>
Algorithm choose_algorithm(const Problem& problem) {
  const Filter& filter = problem.filter;
  constexpr int kFewestHistogramTaps = 15 * 15, kNetworkTapsPerLane = 20,
                kLongestNetworkLine = 1024;
  const Extent& window = filter.window;
  const int area = window.volume();
  const bool is_fixed = is_fixed_window(window);
  const bool can_count = sizeof(Bits) == 1 && fits_histograms(window);
  // Neighbouring windows along a line share nearly everything, so its network stays cheap.
  const bool is_line = area == max(max(window[kDepth], window[kHeight]), window[kWidth]);
  Algorithm preferred = Algorithm::kSliding;
  if (area <= (is_line ? kLongestNetworkLine : kNetworkTapsPerLane * kLanes<Bits>))
    preferred = Algorithm::kNetwork;
  if (can_count && !is_line && area >= kFewestHistogramTaps) preferred = Algorithm::kHistograms;
  // Only the general network fills a vector from several narrow rows.
  if (is_fixed && 2 * filter.size[kWidth] > kLanes<Bits>) preferred = Algorithm::kFixedWindow;
  if (fits_direct(problem)) preferred = Algorithm::kDirect;
  if (prefers_across_planes(filter)) preferred = Algorithm::kAcrossPlanes;
  return choose_path(preferred, {{"direct", fits_direct(problem)},
                                 {"fixed_window", is_fixed},
                                 {"network", area <= kMaxNetworkArea},
                                 {"histograms", can_count},
                                 {"across_planes", fits_across_planes(filter)},
                                 {"sliding"}});
}

enum class SourceSearch { kScan, kAcrossPlanes, kSliding };

template <class Bits>
SourceSearch choose_source_search(const Filter& filter) {
  const int area = filter.window.volume();
  const SourceSearch by_area =
      area <= 24 * kLanes<Bits> ? SourceSearch::kScan : SourceSearch::kSliding;
  return choose_path(
      prefers_across_planes(filter) ? SourceSearch::kAcrossPlanes : by_area,
      {{"scan", area <= kMaxScanArea}, {"across_planes", fits_across_planes(filter)}, {"sliding"}});
}

/// The `scan` path: looks for each median among its window's taps, with neighbouring pixels in the
/// lanes. A task is a block of rows.
template <class Bits>
void scan_for_sources(const Problem& problem, const Rows<Bits>& rows) {
  constexpr int kBlockHeight = 8, kBlockWidth = 512;
  const Filter& filter = problem.filter;
  const Extent window = filter.window;
  const int area = window.volume(), padded_height = kBlockHeight + window[kHeight] - 1;
  const int pitch = round_up(kBlockWidth + window[kWidth] - 1, kLanes<Bits>);
  const int lines = window[kDepth] * padded_height;
  const Blocks blocks(filter, {{1, kBlockHeight, kBlockWidth}});
  struct Tap {
    int line, x, offset;
  };
  std::vector<Tap> taps;
  for (int tap = 0; tap < area; ++tap) {
    const int row = tap / window[kWidth], x = tap % window[kWidth];
    const int line = row / window[kHeight] * padded_height + row % window[kHeight];
    taps.push_back({line, x, line * pitch + x});
  }
  struct State {
    std::vector<Bits> keys, found;
    /// What each line and each column of `keys` reads.
    std::vector<int64_t> rows, columns;
  };
  parallel_for(
      blocks.count(), filter.elements() * (64 + 4 * area),
      [&] {
        return State{std::vector<Bits>(lines * pitch), std::vector<Bits>(kBlockWidth),
                     std::vector<int64_t>(lines), std::vector<int64_t>(pitch)};
      },
      [&](int64_t task, State& state) {
        const Block own = blocks[task];
        const auto [z, top, left] = own.origin.of;
        const int64_t plane = own.plane;
        const int height = own.extent[kHeight], width = own.extent[kWidth];
        const int padded_width = width + window[kWidth] - 1;
        for (int x = 0; x < padded_width; ++x) state.columns[x] = filter.source(kWidth, left + x);
        for (int line = 0; line < lines; ++line) {
          if (line % padded_height >= height + window[kHeight] - 1) continue;
          const int64_t padded_z = z + line / padded_height, padded_y = top + line % padded_height;
          state.rows[line] = filter.source_row(padded_z, padded_y);
          rows.read_padded(filter.plane_of<Bits>(problem.first, plane), padded_z, padded_y, left,
                           padded_width, &state.keys[line * pitch]);
        }
        for (int y = 0; y < height; ++y) {
          const int64_t offset = filter.offset(z, top + y, left);
          Bits* found = state.found.data();
          rows.read(filter.plane_of<Bits>(problem.second, plane) + offset, width, found);
          for (int x = 0; x < width; x += kLanes<Bits>) {
            const Bits* corner = &state.keys[y * pitch + x];
            store(found + x,
                  tap_of_median(load(found + x), area, rows.format, [&](auto take) MS_OPS_LAMBDA {
                    for (const Tap& tap : taps) take(load(corner + tap.offset));
                  }));
          }
          int64_t* sources = problem.out.as<int64_t>().data + plane * filter.size.volume() + offset;
          const int64_t *source_rows = &state.rows[y], *columns = state.columns.data();
          const Tap* table = taps.data();
          for (int x = 0; x < width; ++x) {
            sources[x] = joined(source_rows[table[found[x]].line], columns[x + table[found[x]].x]);
          }
        }
      });
}

}  // namespace

void run(const MedianFilter& problem) {
  const Filter& filter = problem.filter;
  if (filter.elements() == 0) return;
  dispatch(AllTypes{}, problem.first.type, [&](auto tag) {
    using Bits = BitsOf<TypeOf<decltype(tag)>>;
    const Rows<Bits> rows(filter, tag);
    switch (choose_algorithm<Bits>(problem)) {
      case Algorithm::kDirect:
        if (try_filter_direct(problem)) return;
        [[fallthrough]];
      case Algorithm::kFixedWindow:
        return filter_fixed_window(problem, rows);
      case Algorithm::kNetwork:
        return filter_by_network(problem, rows);
      case Algorithm::kHistograms:
        if constexpr (sizeof(Bits) == 1) filter_by_histograms(problem, rows);
        return;
      case Algorithm::kAcrossPlanes:
        return filter_across_planes(problem, rows);
      case Algorithm::kSliding:
        return filter_by_sliding(problem, rows, false);
    }
  });
}

void run(const MedianFilterSources& problem) {
  const Filter& filter = problem.filter;
  if (filter.elements() == 0) return;
  dispatch(FloatTypes{}, problem.first.type, [&](auto tag) {
    using Bits = BitsOf<TypeOf<decltype(tag)>>;
    const Rows<Bits> rows(filter, tag);
    switch (choose_source_search<Bits>(filter)) {
      case SourceSearch::kScan:
        return scan_for_sources(problem, rows);
      case SourceSearch::kAcrossPlanes:
        return scan_across_planes(problem, rows);
      case SourceSearch::kSliding:
        return filter_by_sliding(problem, rows, true);
    }
  });
}

}  // namespace ms_ops::median_filter::MS_OPS_ISA
