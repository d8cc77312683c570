// A thread's copies of the tiles that it works on. A panel holds one tile and its halo as rows of
// vectors, one patch in each lane, in the compute type. It is named by the address of pixel (0, 0).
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
  /// `count` panels, all zero.
  Panels(const Tiling& tiling, int count)
      : y_(tiling.y), x_(tiling.x), group_size_(tiling.group_size),
        size_(y_.padded() * pitch() | 1), vectors_(count * size_),
        slots_(is_banded() ? y_.padded() * x_.size : pitch()) {
    std::fill_n(vectors_.data(), count * size_, Vec<C>{});
    const int64_t rows = is_banded() ? y_.padded() : 1, width = is_banded() ? x_.size : pitch();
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

  /// Pixels outside the image are zero.
  template <class T>
  void load(Vec<C>* panel, const Step& step, const Planes<const T>& planes, Extent extent) const {
    for_each_run(step, planes, extent, [&](const auto& runs, int64_t length, int64_t offset) {
      interleave(runs, length, slots_.data(), panel + offset);
    });
  }

  template <class T>
  void store(const Vec<C>* panel, const Step& step, const Planes<T>& planes) const {
    for_each_run(step, planes, Extent::kTile, [&](const auto& runs, int64_t, int64_t offset) {
      deinterleave(panel + offset, slots_.data(), runs);
    });
  }

  /// Queues the memory that `load` or `store` will touch.
  template <class T>
  void queue_prefetch(Prefetcher& prefetcher, const Step& step, const Planes<T>& planes,
                      Extent extent) const {
    const int64_t above = extent == Extent::kWithHalo ? y_.reach() : 0;
    const int64_t beside = extent == Extent::kWithHalo ? x_.reach() : 0;
    for (const Step::Place* place = step.places; place < step.places + step.copies; ++place) {
      const int64_t top = std::max<int64_t>(place->top - above, 0);
      const int64_t left = std::max<int64_t>(place->left - beside, 0);
      const int64_t rows = std::min(place->top + y_.tile + above, y_.size) - top;
      const int64_t width = std::min(place->left + x_.tile + beside, x_.size) - left;
      const T* first =
          planes.at(step.vmap_item, place->sample, step.first_channel) + top * x_.size + left;
      if (is_banded()) {
        prefetcher.add(first, rows * width, step.members, planes.plane_size);
        continue;
      }
      for (int member = 0; member < step.members; ++member) {
        prefetcher.add(first + member * planes.plane_size, width, rows, x_.size);
      }
    }
  }

 private:
  /// A tile of whole rows is one run in memory, however short the rows are.
  bool is_banded() const { return x_.tiles == 1; }

  /// Calls `body(runs, length, offset in the panel)` for each stretch of contiguous pixels.
  template <class T, class Body>
  void for_each_run(const Step& step, const Planes<T>& planes, Extent extent, Body body) const {
    const int64_t above = extent == Extent::kWithHalo ? y_.reach() : 0;
    const int64_t beside = extent == Extent::kWithHalo ? x_.reach() : 0;
    const int64_t rows = y_.tile + 2 * above, rows_per_run = is_banded() ? rows : 1;
    const int64_t length = rows_per_run * (x_.tile + 2 * beside);
    LaneRuns<T> runs;
    runs.data = planes.at(step.vmap_item, 0, 0);
    runs.bundles = kLanes<T> / group_size_;
    for (int64_t row = -above; row < rows - above; row += rows_per_run) {
      for (int copy = 0; copy < runs.bundles; ++copy) {
        const Step::Place& place = step.places[copy];
        const int64_t top = place.top + row, start = top * x_.size + place.left - beside;
        const auto index_of_row = [&](int64_t image_row) {
          return clamp<int64_t>(clamp<int64_t>(image_row, 0, y_.size) * x_.size - start, 0, length);
        };
        runs.ranges[copy] = {index_of_row(top), index_of_row(top + rows_per_run)};
        for (int member = 0; member < group_size_; ++member) {
          runs.start[copy * group_size_ + member] =
              place.sample * planes.sample_size + step.channel(member) * planes.plane_size + start;
        }
      }
      body(runs, length, row * pitch() - beside);
    }
  }

  Axis y_, x_;
  int group_size_;
  int64_t size_;
  Buffer<Vec<C>> vectors_;
  /// From an index in a run to its offset in a panel.
  Buffer<int64_t> slots_;
};

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
