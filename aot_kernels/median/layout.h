// Where the elements of each median lie, for any set of reduced axes.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::median {

inline constexpr int kMaxMedianRank = 16;

/// Some of a tensor's axes, numbered as one in row-major order. Neighbours are merged into runs.
struct AxisRuns {
  struct Run {
    int64_t size, stride;
  };
  /// From the innermost out. Kept and reduced runs alternate, and vmap may add one.
  Run runs[kMaxMedianRank / 2 + 1];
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

/// Element `position` of median `result` is at `results.offset(result) +
/// positions.offset(position)`.
struct MedianLayout {
  AxisRuns results{1}, positions{0};

  /// Covers `vmap_items` of vmap's items, which lie one after another.
  MedianLayout(const Call& call, int64_t vmap_items);

  MS_OPS_INLINE int64_t length() const { return positions.size; }
  MS_OPS_INLINE int64_t elements() const { return results.size * positions.size; }
  /// Whether neighbours in memory belong to one median (rows) or to neighbouring ones (columns).
  MS_OPS_INLINE bool in_rows() const { return positions.innermost().stride == 1; }
};

}  // namespace ms_ops::median
