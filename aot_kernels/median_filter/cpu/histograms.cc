// The `histograms` path, for large windows on images of bytes, after Perreault and Hebert. Each
// column keeps a histogram of the window's height, and the window's own gains one column and loses
// one for each pixel. So the cost does not depend on the window.
//
// The histograms are cumulative. The median is then the number of bins that do not reach past the
// middle, which needs no search and does not depend on the bins' order in the vectors.

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "median_filter/cpu/paths.h"

namespace ms_ops::median_filter::MS_OPS_ISA {
namespace {

constexpr int kVectors = 256 / kVectorBytes;

struct Column {
  Vec<uint8_t> bins[kVectors];

  template <int kSign>
  MS_OPS_INLINE void count(int8_t key) {
    MS_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec<int8_t> keys =
          lane_numbers<Vec<int8_t>>() + static_cast<int8_t>(v * kVectorBytes - 128);
      bins[v] = keys >= key ? bins[v] + static_cast<uint8_t>(kSign) : bins[v];
    }
  }
};

struct Window {
  Vec<uint16_t> even[kVectors] = {}, odd[kVectors] = {};

  template <int kSign>
  MS_OPS_INLINE void count(const Column& column) {
    MS_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto pairs = bit_cast<Vec<uint16_t>>(column.bins[v]);
      even[v] = kSign > 0 ? even[v] + (pairs & 0xff) : even[v] - (pairs & 0xff);
      odd[v] = kSign > 0 ? odd[v] + (pairs >> 8) : odd[v] - (pairs >> 8);
    }
  }

  MS_OPS_INLINE int8_t key_of_rank(uint16_t rank) const {
    Vec<uint16_t> below{};
    MS_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      below = even[v] <= rank ? below + 1 : below;
      below = odd[v] <= rank ? below + 1 : below;
    }
    // The multiplication adds up the four fields of a word in its top one.
    return static_cast<int8_t>(
        (sum_lanes(bit_cast<Vec<uint64_t>>(below)) * 0x0001000100010001 >> 48) - 128);
  }
};

}  // namespace

bool fits_histograms(const Extent& window) {
  return window[kDepth] == 1 && max(window[kHeight], window[kWidth]) <= UINT8_MAX;
}

void filter_by_histograms(const Problem& problem, const Rows<int8_t>& rows) {
  constexpr int kMostWidth = 1024, kCostPerPixel = 600;
  const Filter& filter = problem.filter;
  const int height = filter.window[kHeight], overlap = filter.window[kWidth] - 1;
  const Blocks blocks(filter, {{1, max(2 * height, 64), kMostWidth}});
  const int pitch = static_cast<int>(min<int64_t>(kMostWidth, filter.size[kWidth])) + overlap;
  struct State {
    Buffer<Column> columns;
    Buffer<int8_t> keys;
  };
  parallel_for(
      blocks.count(), filter.elements() * kCostPerPixel,
      [&] { return State{Buffer<Column>(pitch), Buffer<int8_t>(3 * pitch)}; },
      [&](int64_t task, State& state) {
        const Block own = blocks[task];
        const auto [z, top, left] = own.origin.of;
        const int width = own.extent[kWidth];
        Column* columns = state.columns.data();
        int8_t *entering = state.keys.data(), *leaving = entering + pitch,
               *medians = leaving + pitch;
        std::fill_n(columns, pitch, Column{});
        const int8_t* plane = filter.plane_of<int8_t>(problem.first, own.plane);
        for (int y = 1 - height; y < own.extent[kHeight]; ++y) {
          rows.read_padded(plane, z, top + y + height - 1, left, width + overlap, entering);
          if (y < 0) {
            for (int x = 0; x < width + overlap; ++x) columns[x].count<1>(entering[x]);
            continue;
          }
          rows.read_padded(plane, z, top + y, left, width + overlap, leaving);
          const auto rank = static_cast<uint16_t>(filter.window.volume() / 2);
          Window window;
          for (int x = 0; x < width + overlap; ++x) {
            columns[x].count<1>(entering[x]);
            window.count<1>(columns[x]);
            if (x < overlap) continue;
            medians[x - overlap] = window.key_of_rank(rank);
            window.count<-1>(columns[x - overlap]);
            columns[x - overlap].count<-1>(leaving[x - overlap]);
          }
          for (int x = width; x < width + overlap; ++x) columns[x].count<-1>(leaving[x]);
          rows.write(medians, width,
                     problem.out.as<int8_t>().data + own.plane * filter.size.volume() +
                         filter.offset(z, top + y, left));
        }
      });
}

}  // namespace ms_ops::median_filter::MS_OPS_ISA
