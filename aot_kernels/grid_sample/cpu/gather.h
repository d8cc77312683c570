// How sampling and the grid's gradient divide their work, and which reader they use.
#pragma once

#include <functional>

#include "common/core/paths.h"
#include "common/cpu/parallel.h"
#include "grid_sample/cpu/interleaved.h"
#include "grid_sample/cpu/planar.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// A chunk of points, seen through one group of channels.
struct Chunk {
  int64_t sample, group, first_point, first_channel;
  int channels;

  /// Its part of one sample of a tensor shaped like the sampled values.
  template <class T>
  Planes<T> of(T* values, const Sampling& sampling) const {
    return {values + first_channel * sampling.points + first_point, sampling.points, channels};
  }
};

template <class T>
class Gather {
  using C = Compute<T>;
  static constexpr int64_t kPointsPerTask = 2048, kPixelsPerTask = 2048;
  /// A group is the channels that are read through one plan.
  static constexpr int kPlainGroup = 16, kLargestGroup = 64;
  /// The channels of a cell, for images that have no more.
  static constexpr int kNarrow = std::is_same_v<C, float> ? 4 : kLanes<C>;

 public:
  /// `values` is the tensor that the channels are read from or written to, point by point.
  Gather(const Sampling& sampling, bool by_coordinate, const T* values)
      : sampling_(sampling), by_coordinate_(by_coordinate), reader_(choose_reader()),
        group_size_(choose_group_size()), groups_(ceil_div(sampling.channels, group_size_)),
        units_(sampling.images() * groups_), lead_(lead_in(values, sampling.points)) {}

  int64_t groups() const { return groups_; }

  /// Calls `body(reader, plan, chunk)` for every chunk of every group of channels.
  template <class Body>
  void run(Body body) const {
    if (reader_ == Reader::kInterleaved) {
      const bool is_narrow = sampling_.channels <= kNarrow;
      return is_narrow ? run_on_copies<kNarrow>(body) : run_on_copies<kLanes<C>>(body);
    }
    share_spans(0, units_, [&](int64_t unit, const Plan<C>& plan, Chunk chunk) {
      const Planes<const T> planes = planes_of(unit);
      if (planes.count == 1) return body(PlanarReader<T, 1>(planes), plan, chunk);
      body(PlanarReader<T, kPlainGroup>(planes), plan, chunk);
    });
  }

 private:
  // A unit is one group of channels of one image, and a span some of the points that sample it.
  using Visitor = std::function<void(int64_t unit, const Plan<C>&, Chunk)>;

  /// A load for each lane costs about four times the copying of a value.
  bool copying_pays(int64_t channels, int width) const {
    const int64_t reads =
        sampling_.samples_per_image() * sampling_.points * sampling_.stencil_size();
    return channels > 1 && sampling_.pixels <= kMaxCells &&
           4 * reads * channels >= sampling_.pixels * round_up(channels, width);
  }

  enum class Reader { kPlanar, kInterleaved };

  Reader choose_reader() const {
    const bool copies = copying_pays(min<int64_t>(sampling_.channels, kPlainGroup),
                                     sampling_.channels <= kNarrow ? kNarrow : kLanes<C>);
    return choose_path(copies ? Reader::kInterleaved : Reader::kPlanar,
                       {{"planar"}, {"interleaved", sampling_.pixels <= kMaxCells}});
  }

  /// Larger groups plan less often, as long as their copy stays in the cache and many cores still
  /// have tasks. The grid's gradient is summed by group, so the thread count must have no say.
  int64_t choose_group_size() const {
    constexpr int64_t kMostCopyBytes = 2 << 20, kLeastTasks = 64;
    for (int64_t most = kLargestGroup; most > kPlainGroup; most /= 2) {
      const int64_t size = min(sampling_.channels, most);
      if (reader_ == Reader::kInterleaved && copying_pays(size, kLanes<C>) &&
          sampling_.pixels * size <= kMostCopyBytes / int64_t{sizeof(C)} &&
          sampling_.images() * ceil_div(sampling_.channels, size) * spans() >= kLeastTasks) {
        return size;
      }
    }
    return min<int64_t>(sampling_.channels, kPlainGroup);
  }

  int64_t first_channel_of(int64_t unit) const { return unit % groups_ * group_size_; }
  int channels_of(int64_t unit) const {
    return static_cast<int>(min(sampling_.channels - first_channel_of(unit), group_size_));
  }

  int64_t item_of(int64_t unit) const {
    return unit / groups_ * sampling_.samples_per_image() / sampling_.batch;
  }

  Planes<const T> planes_of(int64_t unit) const {
    const int64_t image = sampling_.shares_image ? 0 : unit / groups_ % sampling_.batch;
    const T* vmap_item = sampling_.image.as<T>()[item_of(unit)];
    return {vmap_item + (image * sampling_.channels + first_channel_of(unit)) * sampling_.pixels,
            sampling_.pixels, channels_of(unit)};
  }

  template <int kWidth, class Body>
  void run_on_copies(Body& body) const {
    using CellReader = InterleavedReader<C, kWidth>;
    using Cell = typename CellReader::Cell;
    const int64_t pixels = sampling_.pixels, ranges = ceil_div(pixels, kPixelsPerTask);
    const int64_t cells = ceil_div(group_size_, kWidth) * CellReader::cells_per_block(pixels);
    const auto visitor = [&](const Cell* copies, int64_t first_unit) -> Visitor {
      return [=, &body](int64_t unit, const Plan<C>& plan, Chunk chunk) {
        body(CellReader(copies + (unit - first_unit) * cells, pixels), plan, chunk);
      };
    };

    // A copy is best read by the core that made it, so threads take whole units as far as those
    // divide among them, and share only the rest.
    const int64_t workers = workers_for(units_ * spans(), units_ * unit_cost());
    const int64_t whole = units_ >= 8 * workers ? units_ : units_ - units_ % workers;
    parallel_for(
        whole, whole * unit_cost(),
        [&] { return std::pair(Plan<C>(sampling_, by_coordinate_), Buffer<Cell>(cells)); },
        [&](int64_t unit, auto& state) {
          copy<kWidth>(unit, {0, pixels}, state.second.data());
          const Visitor visit = visitor(state.second.data(), unit);
          for (int64_t span = 0; span < spans(); ++span) visit_span(unit, span, state.first, visit);
        });

    const int64_t rest = units_ - whole;
    const Buffer<Cell> copies(rest * cells);
    parallel_for(rest * ranges, 4 * rest * cells * sizeof(Cell), [&](int64_t task) {
      const int64_t begin = task % ranges * kPixelsPerTask;
      copy<kWidth>(whole + task / ranges, {begin, min(begin + kPixelsPerTask, pixels)},
                   &copies[task / ranges * cells]);
    });
    share_spans(whole, rest, visitor(copies.data(), whole));
  }

  template <int kWidth, class Cell>
  void copy(int64_t unit, PixelRange range, Cell* block) const {
    const Planes<const T> planes = planes_of(unit);
    for (int channel = 0; channel < planes.count; channel += kWidth) {
      interleave<kWidth>(planes.from(channel, range.begin), range.end - range.begin,
                         reinterpret_cast<C*>(block + range.begin));
      if (range.end == sampling_.pixels) block[range.end] = Cell{};
      block += InterleavedReader<C, kWidth>::cells_per_block(sampling_.pixels);
    }
  }

  int64_t spans_per_sample() const { return ceil_div(sampling_.points, kPointsPerTask); }
  int64_t spans() const { return sampling_.samples_per_image() * spans_per_sample(); }

  int64_t unit_cost() const {
    const int64_t points = sampling_.samples_per_image() * round_up(sampling_.points, kLanes<C>);
    return points * sampling_.stencil_size() * (group_size_ + 8) * 4;
  }

  void share_spans(int64_t first_unit, int64_t units, const Visitor& visit) const {
    parallel_for(
        units * spans(), units * unit_cost(), [&] { return Plan<C>(sampling_, by_coordinate_); },
        [&](int64_t task, Plan<C>& plan) {
          visit_span(first_unit + task / spans(), task % spans(), plan, visit);
        });
  }

  void visit_span(int64_t unit, int64_t span, Plan<C>& plan, const Visitor& visit) const {
    const int64_t sample =
        unit / groups_ * sampling_.samples_per_image() + span / spans_per_sample();
    const int64_t start = span % spans_per_sample() * kPointsPerTask;
    const int64_t end = min(lead_ + start + kPointsPerTask, sampling_.points);
    Chunk chunk{sample, unit % groups_, start == 0 ? 0 : lead_ + start, first_channel_of(unit),
                channels_of(unit)};
    for (; chunk.first_point < end; chunk.first_point += plan.points()) {
      plan.make(sample, chunk.first_point, chunk.first_point < lead_ ? lead_ : end);
      visit(unit, plan, chunk);
    }
  }

  const Sampling& sampling_;
  bool by_coordinate_;
  Reader reader_;
  int64_t group_size_, groups_, units_, lead_;
};

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
