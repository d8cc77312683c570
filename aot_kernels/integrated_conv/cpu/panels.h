// A thread's copies of the tiles that the `patches` path works on. A panel holds one tile and its
// halo in the compute type, as rows of vectors with one patch per lane. A panel is passed around as
// the address of its pixel (0, 0).
#pragma once

#include <numeric>

#include "common/cpu/buffer.h"
#include "integrated_conv/cpu/interleave.h"
#include "integrated_conv/cpu/prefetcher.h"
#include "integrated_conv/cpu/tiling.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

enum class Extent { kTile, kWithHalo };

template <class C>
class Panels {
 public:
  /// Allocates `count` panels and zeroes them.
  Panels(const Tiling& tiling, int count)
      : y_(tiling.y), x_(tiling.x), group_size_(tiling.group_size),
        size_(y_.padded() * pitch() | 1), vectors_(count * size_),
        slots_(has_whole_rows() ? y_.padded() * x_.size : pitch()) {
    std::fill_n(vectors_.data(), count * size_, Vec<C>{});
    const int64_t rows = has_whole_rows() ? y_.padded() : 1,
                  width = has_whole_rows() ? x_.size : pitch();
    for (int64_t row = 0; row < rows; ++row) {
      std::iota(&slots_[row * width], &slots_[row * width] + width, row * pitch());
    }
  }

  int64_t pitch() const { return x_.padded(); }
  Vec<C>* operator[](int index) const {
    return &vectors_[index * size_ + y_.halo * pitch() + x_.halo];
  }

  void clear(Vec<C>* panel) const {
    std::fill_n(panel, (y_.tile - 1) * pitch() + x_.tile, Vec<C>{});
  }

  /// Transposes the step's patches into `panel`. Pixels outside the image become zero.
  template <class T>
  void load(Vec<C>* panel, const Step& step, const Planes<const T>& planes, Extent extent) const {
    for_each_segment(step, planes, extent,
                     [&](const auto& segments, int64_t length, int64_t offset) {
                       interleave(segments, length, slots_.data(), panel + offset);
                     });
  }

  template <class T>
  void store(const Vec<C>* panel, const Step& step, const Planes<T>& planes) const {
    for_each_segment(step, planes, Extent::kTile,
                     [&](const auto& segments, int64_t, int64_t offset) {
                       deinterleave(panel + offset, slots_.data(), segments);
                     });
  }

  /// Queues prefetches of the memory that `load` or `store` will access.
  template <class T>
  void queue_prefetch(Prefetcher& prefetcher, const Step& step, const Planes<T>& planes,
                      Extent extent) const {
    const int64_t above = extent == Extent::kWithHalo ? y_.loaded_halo() : 0;
    const int64_t beside = extent == Extent::kWithHalo ? x_.loaded_halo() : 0;
    for (const Step::Place* place = step.places; place < step.places + step.place_count; ++place) {
      const int64_t top = std::max<int64_t>(place->top - above, 0);
      const int64_t left = std::max<int64_t>(place->left - beside, 0);
      const int64_t rows = std::min(place->top + y_.tile + above, y_.size) - top;
      const int64_t width = std::min(place->left + x_.tile + beside, x_.size) - left;
      const T* first =
          planes.at(step.vmap_item, place->sample, step.first_channel) + top * x_.size + left;
      if (has_whole_rows()) {
        prefetcher.add(first, rows * width, step.member_count, planes.plane_size);
        continue;
      }
      for (int member = 0; member < step.member_count; ++member) {
        prefetcher.add(first + member * planes.plane_size, width, rows, x_.size);
      }
    }
  }

 private:
  /// A tile of whole image rows is one contiguous segment of memory, however short the rows are.
  bool has_whole_rows() const { return x_.tiles == 1; }

  /// Calls `body(segments, length, offset in the panel)` for each contiguous stretch of the tile.
  template <class T, class Body>
  void for_each_segment(const Step& step, const Planes<T>& planes, Extent extent, Body body) const {
    const int64_t above = extent == Extent::kWithHalo ? y_.loaded_halo() : 0;
    const int64_t beside = extent == Extent::kWithHalo ? x_.loaded_halo() : 0;
    const int64_t rows = y_.tile + 2 * above, rows_per_segment = has_whole_rows() ? rows : 1;
    const int64_t length = rows_per_segment * (x_.tile + 2 * beside);
    LaneSegments<T> segments;
    segments.data = planes.at(step.vmap_item, 0, 0);
    segments.range_count = kLanes<T> / group_size_;
    for (int64_t row = -above; row < rows - above; row += rows_per_segment) {
      for (int place_index = 0; place_index < segments.range_count; ++place_index) {
        const Step::Place& place = step.places[place_index];
        const int64_t top = place.top + row, start = top * x_.size + place.left - beside;
        const auto index_of_row = [&](int64_t image_row) {
          return clamp<int64_t>(clamp<int64_t>(image_row, 0, y_.size) * x_.size - start, 0, length);
        };
        segments.ranges[place_index] = {index_of_row(top), index_of_row(top + rows_per_segment)};
        for (int member = 0; member < group_size_; ++member) {
          segments.start[place_index * group_size_ + member] =
              place.sample * planes.sample_size + step.channel(member) * planes.plane_size + start;
        }
      }
      body(segments, length, row * pitch() - beside);
    }
  }

  Axis y_, x_;
  int group_size_;
  int64_t size_;
  Buffer<Vec<C>> vectors_;
  /// Maps an index in a segment to its offset in a panel.
  Buffer<int64_t> slots_;
};

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
