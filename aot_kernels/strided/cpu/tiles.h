// The parallel loop over a result, in tiles of its last axis and one other.
#pragma once

#include "blocks/rows/cpu/walkers.h"
#include "strided/strided.h"

namespace ms_ops::strided::MS_OPS_ISA {

inline constexpr int64_t kTileElements = 8 << 10;

struct Tile {
  /// Where it starts in the result and in each operand.
  int64_t to, from, other;
  Axis down, across;
};

/// Calls `body(tile)` for tiles of the last axis, cut to `most_across`, and of axis number `down`.
template <class Body>
void for_each_tile(const Axes& axes, size_t down, int64_t most_across, Body body) {
  const int64_t width = min(axes.back().size, most_across);
  const int64_t height = min(axes[down].size, kTileElements / width);
  const auto step_of = [&](size_t axis) {
    return axis + 1 == axes.size() ? width : axis == down ? height : 1;
  };
  Shape counts;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    counts.push_back(ceil_div(axes[axis].size, step_of(axis)));
  }
  for_each_piece(
      1, counts.elements(), width * height, [] { return 0; },
      [&](int64_t, int64_t number, int) {
        Tile tile{};
        for (size_t i = axes.size(); i-- > 0; number /= counts[i]) {
          const Axis& axis = axes[i];
          const int64_t first = number % counts[i] * step_of(i);
          tile.to += first * axis.to_stride;
          tile.from += first * axis.from_stride;
          tile.other += first * axis.other_stride;
          if (i == down) tile.down = axis.with_size(min(height, axis.size - first));
          if (i + 1 == axes.size()) tile.across = axis.with_size(min(width, axis.size - first));
        }
        body(tile);
      });
}

}  // namespace ms_ops::strided::MS_OPS_ISA
