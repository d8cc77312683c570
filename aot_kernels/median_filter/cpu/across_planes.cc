// The `across_planes` path, for planes so small that reading their rows would cost more than
// filtering them. Each vector lane takes a whole plane. A batch of planes is transposed into one
// line for each pixel. A padded position refers to its source pixel's line, so padding is worked
// out once for the call and copies nothing.

#include <vector>

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "median_filter/cpu/paths.h"
#include "median_filter/cpu/runtime_network.h"

namespace ms_ops::median_filter::MS_OPS_ISA {
namespace {

/// How many planes a batch has, and so how long a line is.
template <class Bits>
constexpr int kBatch = kStepVectors * kLanes<Bits>;

/// The pixel that each place of a box reads, in row-major order, or kNoSource. The box starts at a
/// padded position.
std::vector<int64_t> sources_of(const Filter& filter, const Point& first, const Extent& size) {
  std::vector<int64_t> sources;
  for (int z = 0; z < size[kDepth]; ++z) {
    for (int y = 0; y < size[kHeight]; ++y) {
      const int64_t row = filter.source_row(first[kDepth] + z, first[kHeight] + y);
      for (int x = 0; x < size[kWidth]; ++x)
        sources.push_back(joined(row, filter.source(kWidth, first[kWidth] + x)));
    }
  }
  return sources;
}

/// A thread's lines: one of zeros, one for each pixel, and then any others.
template <class Bits>
class Lines {
 public:
  Lines(const Filter& filter, const Rows<Bits>& rows, int64_t others)
      : filter_(filter), rows_(rows), pixels_(filter.size.volume()),
        lines_(start_of(pixels_ + others)), planes_(pixels_ * kBatch<Bits>) {
    std::fill_n(data(), start_of(pixels_ + others), rows.zero());
  }

  /// Of a pixel's line, or with kNoSource of the zeros.
  static int32_t start_of(int64_t line) { return static_cast<int32_t>(line + 1) * kBatch<Bits>; }
  Bits* data() const { return lines_.data(); }

  /// Reads `count` planes into the lines from `first_line` on. Returns whether they have a NaN.
  bool read(const Input& operand, int64_t first_plane, int count, int64_t first_line) const {
    const int together = operand.map.identity ? count : 1;
    bool has_nan = false;
    for (int plane = 0; plane < count; plane += together) {
      has_nan |= rows_.read(filter_.plane_of<Bits>(operand, first_plane + plane),
                            together * pixels_, &planes_[plane * pixels_]);
    }
    for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
      Bits* line = data() + start_of(first_line + pixel);
      for (int plane = 0; plane < count; ++plane) line[plane] = planes_[plane * pixels_ + pixel];
    }
    return has_nan;
  }

  /// Writes `count` planes, with each pixel from the line at `starts[pixel]`.
  void write(const int32_t* starts, int count, Bits* out) const {
    for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
      const Bits* line = data() + starts[pixel];
      for (int plane = 0; plane < count; ++plane) planes_[plane * pixels_ + pixel] = line[plane];
    }
    rows_.write(planes_.data(), count * pixels_, out);
  }

 private:
  const Filter& filter_;
  const Rows<Bits>& rows_;
  const int64_t pixels_;
  Buffer<Bits> lines_, planes_;
};

/// Calls `body(first_plane, count, lines)` for each batch.
template <class Bits, class Body>
void for_each_batch(const Filter& filter, const Rows<Bits>& rows, int64_t other_lines, Body body) {
  constexpr int64_t kPixelsPerTask = 4096;
  const int64_t per_task = round_up(ceil_div(kPixelsPerTask, filter.size.volume()), kBatch<Bits>);
  parallel_for(
      ceil_div(filter.planes, per_task), filter.elements() * (64 + 8 * filter.window.volume()),
      [&] { return Lines<Bits>(filter, rows, other_lines); },
      [&](int64_t task, const Lines<Bits>& lines) {
        const int64_t end = min((task + 1) * per_task, filter.planes);
        for (int64_t first = task * per_task; first < end; first += kBatch<Bits>)
          body(first, static_cast<int>(min<int64_t>(end - first, kBatch<Bits>)), lines);
      });
}

/// A network whose tile is the whole plane, with its values as the starts of lines.
template <class Bits>
Network place_network(const Filter& filter, int rank, int64_t first_slot) {
  Extent tile, padded;
  for (int axis = 0; axis < kAxes; ++axis) {
    tile[axis] = static_cast<int>(filter.size[axis]);
    padded[axis] = tile[axis] + filter.window[axis] - 1;
  }
  Network network = build_network(filter.window, tile, rank);
  const std::vector<int64_t> sources = sources_of(filter, {}, padded);
  network.renumber([&](int32_t value) {
    return Lines<Bits>::start_of(value < network.inputs ? sources[value]
                                                        : first_slot + value - network.inputs);
  });
  return network;
}

}  // namespace

template <class Bits>
void filter_across_planes(const Problem& problem, const Rows<Bits>& rows) {
  const Filter& filter = problem.filter;
  const int64_t pixels = filter.size.volume();
  const int area = filter.window.volume();
  const Network median = place_network<Bits>(filter, area / 2, pixels);
  const Network largest = rows.format.has_nan()
                              ? place_network<Bits>(filter, area - 1, pixels + median.slots)
                              : Network{};
  for_each_batch(filter, rows, median.slots + largest.slots,
                 [&](int64_t first, int count, const Lines<Bits>& lines) {
                   const bool has_nan = lines.read(problem.first, first, count, 0);
                   run_steps(median, lines.data(), count);
                   if (has_nan) propagate_nans(median, largest, lines.data(), count);
                   lines.write(median.outputs.data(), count,
                               problem.out.as<Bits>().data + first * pixels);
                 });
}

template <class Bits>
void scan_across_planes(const Problem& problem, const Rows<Bits>& rows) {
  const Filter& filter = problem.filter;
  const int64_t pixels = filter.size.volume();
  std::vector<std::vector<int64_t>> windows;
  const Blocks each_pixel(filter, {{1, 1, 1}});
  for (int64_t pixel = 0; pixel < pixels; ++pixel)
    windows.push_back(sources_of(filter, each_pixel[pixel].origin, filter.window));
  for_each_batch(filter, rows, pixels, [&](int64_t first, int count, const Lines<Bits>& lines) {
    lines.read(problem.first, first, count, 0);
    lines.read(problem.second, first, count, pixels);
    int64_t* sources = problem.out.as<int64_t>().data + first * pixels;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const std::vector<int64_t>& window = windows[pixel];
      Bits taps[kBatch<Bits>];
      for (int plane = 0; plane < count; plane += kLanes<Bits>) {
        const auto keys = [&](int64_t line) MS_OPS_LAMBDA {
          return load(lines.data() + lines.start_of(line) + plane);
        };
        store(taps + plane, tap_of_median(keys(pixels + pixel), filter.window.volume(), rows.format,
                                          [&](auto take) MS_OPS_LAMBDA {
                                            for (const int64_t source : window) take(keys(source));
                                          }));
      }
      for (int plane = 0; plane < count; ++plane)
        sources[plane * pixels + pixel] = window[taps[plane]];
    }
  });
}

template void filter_across_planes(const Problem&, const Rows<int8_t>&);
template void filter_across_planes(const Problem&, const Rows<int16_t>&);
template void filter_across_planes(const Problem&, const Rows<int32_t>&);
template void filter_across_planes(const Problem&, const Rows<int64_t>&);
template void scan_across_planes(const Problem&, const Rows<int16_t>&);
template void scan_across_planes(const Problem&, const Rows<int32_t>&);
template void scan_across_planes(const Problem&, const Rows<int64_t>&);

}  // namespace ms_ops::median_filter::MS_OPS_ISA
