// A thread's copies of the tiles that it works on. A panel holds one tile and its halo as rows of
// vectors, one patch in each lane, in the compute type. It is named by the address of pixel (0, 0).
#pragma once

#include <numeric>

#include "common/cpu/buffer.h"
#include "integrated_conv/interleave.h"
#include "integrated_conv/tiling.h"

namespace ms_ops::MS_OPS_ISA {

enum class Extent { kTile, kWithHalo };

template <class C>
class Panels {
 public:
  /// `count` panels, all zero.
  Panels(const Tiling& tiling, int count)
      : y_(tiling.y), x_(tiling.x), size_(y_.padded() * pitch() | 1), vectors_(count * size_),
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
    for (int64_t row = -above; row < rows - above; row += rows_per_run) {
      for (int lane = 0; lane < kLanes<C>; ++lane) {
        const Step::Patch& patch = step.patches[lane];
        const int64_t top = patch.top + row, start = top * x_.size + patch.left - beside;
        const int64_t first_row = clamp<int64_t>(top, 0, y_.size);
        const int64_t end_row = clamp<int64_t>(top + rows_per_run, 0, y_.size);
        runs.plane[lane] = planes.at(patch.item, patch.sample, patch.channel);
        runs.start[lane] = start;
        runs.begin[lane] = clamp<int64_t>(first_row * x_.size - start, 0, length);
        runs.end[lane] = clamp<int64_t>(end_row * x_.size - start, 0, length);
      }
      body(runs, length, row * pitch() - beside);
    }
  }

  Axis y_, x_;
  int64_t size_;
  Buffer<Vec<C>> vectors_;
  /// From an index in a run to its offset in a panel.
  Buffer<int64_t> slots_;
};

}  // namespace ms_ops::MS_OPS_ISA
