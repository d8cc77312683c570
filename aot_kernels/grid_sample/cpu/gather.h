// The driver of sampling and of the grid's gradient, which both gather from the image. It splits
// the work into tasks and chooses how the image is read (planar.h or interleaved.h).
#pragma once

#include <functional>

#include "common/core/paths.h"
#include "common/cpu/parallel.h"
#include "grid_sample/cpu/interleaved.h"
#include "grid_sample/cpu/planar.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// A chunk of one sample's points, and the group of channels to process for them.
struct Chunk {
  int64_t sample, group, first_point, first_channel;
  int channels;

  /// This chunk's part of `values`, which is one sample of a tensor of shape (channels, points).
  template <class T>
  Planes<T> of(T* values, const Sampling& sampling) const {
    return {values + first_channel * sampling.points + first_point, sampling.points, channels};
  }
};

template <class T>
class Gather {
  using C = Compute<T>;
  static constexpr int64_t kPointsPerTask = 2048, kPixelsPerTask = 2048;
  /// A group is the channels that share one Plan.
  static constexpr int kDefaultGroupSize = 16, kMaxGroupSize = 64;
  /// The width of a cell for images with at most this many channels. Others use a whole vector.
  static constexpr int kNarrowWidth = std::is_same_v<C, float> ? 4 : kLanes<C>;

 public:
  /// `by_coordinate` is passed on to Plan. `values` is the tensor of shape (channels, points) that
  /// the caller writes or reads; chunks are aligned to its address.
  Gather(const Sampling& sampling, bool by_coordinate, const T* values)
      : sampling_(sampling), by_coordinate_(by_coordinate), reader_(choose_reader()),
        group_size_(choose_group_size()), groups_(ceil_div(sampling.channels, group_size_)),
        units_(sampling.images() * groups_), peel_(peel_count(values, sampling.points)) {}

  int64_t groups() const { return groups_; }

  /// Calls `body(reader, plan, chunk)` for every chunk of every group of channels.
  template <class Body>
  void run(Body body) const {
    if (reader_ == Reader::kInterleaved) {
      const bool is_narrow = sampling_.channels <= kNarrowWidth;
      return is_narrow ? run_on_copies<kNarrowWidth>(body) : run_on_copies<kLanes<C>>(body);
    }
    visit_spans_in_parallel(0, units_, [&](int64_t unit, const Plan<C>& plan, Chunk chunk) {
      const Planes<const T> planes = planes_of(unit);
      if (planes.count == 1) return body(PlanarReader<T, 1>(planes), plan, chunk);
      body(PlanarReader<T, kDefaultGroupSize>(planes), plan, chunk);
    });
  }

 private:
  // A unit is one group of channels of one image. A span is about kPointsPerTask consecutive points
  // of one sample of that image.
  using Visitor = std::function<void(int64_t unit, const Plan<C>&, Chunk)>;

  /// Whether an interleaved copy is faster than reading the planes. One lane's load from a plane
  /// costs about four times as much as copying one value.
  bool copying_pays(int64_t channels, int width) const {
    const int64_t reads =
        sampling_.samples_per_image() * sampling_.points * sampling_.stencil_size();
    return channels > 1 && sampling_.pixels <= kMaxCells &&
           4 * reads * channels >= sampling_.pixels * round_up(channels, width);
  }

  enum class Reader { kPlanar, kInterleaved };

  Reader choose_reader() const {
    const bool copies = copying_pays(min<int64_t>(sampling_.channels, kDefaultGroupSize),
                                     sampling_.channels <= kNarrowWidth ? kNarrowWidth : kLanes<C>);
    return choose_path(copies ? Reader::kInterleaved : Reader::kPlanar,
                       {{"planar"}, {"interleaved", sampling_.pixels <= kMaxCells}});
  }

  /// Larger groups repeat the planning less often, so they are used as long as their copy fits the
  /// cache and there are tasks for many cores. The grid's gradient is summed group by group, so the
  /// group size must not depend on the thread count.
  int64_t choose_group_size() const {
    constexpr int64_t kMaxCopyBytes = 2 << 20, kMinTasks = 64;
    for (int64_t max_size = kMaxGroupSize; max_size > kDefaultGroupSize; max_size /= 2) {
      const int64_t size = min(sampling_.channels, max_size);
      if (reader_ == Reader::kInterleaved && copying_pays(size, kLanes<C>) &&
          sampling_.pixels * size <= kMaxCopyBytes / int64_t{sizeof(C)} &&
          sampling_.images() * ceil_div(sampling_.channels, size) * spans() >= kMinTasks) {
        return size;
      }
    }
    return min<int64_t>(sampling_.channels, kDefaultGroupSize);
  }

  int64_t first_channel_of(int64_t unit) const { return unit % groups_ * group_size_; }
  int channels_of(int64_t unit) const {
    return static_cast<int>(min(sampling_.channels - first_channel_of(unit), group_size_));
  }

  int64_t vmap_item_of(int64_t unit) const {
    return unit / groups_ * sampling_.samples_per_image() / sampling_.batch;
  }

  Planes<const T> planes_of(int64_t unit) const {
    const int64_t image = sampling_.shares_image ? 0 : unit / groups_ % sampling_.batch;
    const T* item_data = sampling_.image.as<T>()[vmap_item_of(unit)];
    return {item_data + (image * sampling_.channels + first_channel_of(unit)) * sampling_.pixels,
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

    // A copy is read fastest by the core that made it. So threads take whole units as far as those
    // divide evenly among them, and share only the remaining units.
    const int64_t workers = workers_for(units_ * spans(), units_ * unit_cost());
    const int64_t private_units = units_ >= 8 * workers ? units_ : units_ - units_ % workers;
    parallel_for(
        private_units, private_units * unit_cost(),
        [&] { return std::pair(Plan<C>(sampling_, by_coordinate_), Buffer<Cell>(cells)); },
        [&](int64_t unit, auto& state) {
          copy<kWidth>(unit, {0, pixels}, state.second.data());
          const Visitor visit = visitor(state.second.data(), unit);
          for (int64_t span = 0; span < spans(); ++span) visit_span(unit, span, state.first, visit);
        });

    const int64_t shared_units = units_ - private_units;
    const Buffer<Cell> copies(shared_units * cells);
    parallel_for(shared_units * ranges, 4 * shared_units * cells * sizeof(Cell), [&](int64_t task) {
      const int64_t begin = task % ranges * kPixelsPerTask;
      copy<kWidth>(private_units + task / ranges, {begin, min(begin + kPixelsPerTask, pixels)},
                   &copies[task / ranges * cells]);
    });
    visit_spans_in_parallel(private_units, shared_units, visitor(copies.data(), private_units));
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

  void visit_spans_in_parallel(int64_t first_unit, int64_t units, const Visitor& visit) const {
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
    const int64_t end = min(peel_ + start + kPointsPerTask, sampling_.points);
    Chunk chunk{sample, unit % groups_, start == 0 ? 0 : peel_ + start, first_channel_of(unit),
                channels_of(unit)};
    for (; chunk.first_point < end; chunk.first_point += plan.points()) {
      plan.make(sample, chunk.first_point, chunk.first_point < peel_ ? peel_ : end);
      visit(unit, plan, chunk);
    }
  }

  const Sampling& sampling_;
  bool by_coordinate_;
  Reader reader_;
  int64_t group_size_, groups_, units_, peel_;
};

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
