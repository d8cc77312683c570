// Where the elements of each slice lie. A slice is all that one index of the kept axes leaves.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::selection {

inline constexpr int kMaxRank = 16;

/// Some of a tensor's axes, numbered as one in row-major order. Neighbours are merged into runs.
struct AxisRuns {
  struct Run {
    int64_t size, stride;
  };
  /// From the innermost out. Kept and reduced runs alternate, and vmap adds its own.
  Run runs[kMaxRank / 2 + 1 + kMaxVmapAxes];
  int count = 1;
  /// The product of the sizes.
  int64_t size = 1;

  explicit AxisRuns(int64_t stride_while_empty) : runs{{1, stride_while_empty}} {}
  void add_outer_axis(int64_t axis_size, int64_t stride);

  MS_OPS_INLINE const Run& innermost() const { return runs[0]; }

  MS_OPS_INLINE int64_t offset(int64_t index) const {
    if (count == 1) return index * runs[0].stride;
    int64_t offset = 0;
    MS_OPS_NO_UNROLL
    for (int run = 0; run < count - 1; ++run) {
      const int64_t outer = index / runs[run].size;
      offset += (index - outer * runs[run].size) * runs[run].stride;
      index = outer;
    }
    return offset + index * runs[count - 1].stride;
  }
};

/// Element `position` of slice `result` is at `results.offset(result) +
/// positions.offset(position)`.
struct Layout {
  AxisRuns results{1}, positions{0};

  /// How many elements lie in memory: fewer than `elements()` where vmap's items share them.
  int64_t stored;

  /// Of one vmap item of input 0.
  explicit Layout(const Call& call);
  static Layout of_all_items(const Call& call);

  MS_OPS_INLINE int64_t length() const { return positions.size; }
  MS_OPS_INLINE int64_t elements() const { return results.size * positions.size; }
  /// Whether neighbours in memory belong to one slice (rows) or to neighbouring ones (columns).
  MS_OPS_INLINE bool in_rows() const { return positions.innermost().stride == 1; }
};

}  // namespace ms_ops::selection
