// The `patches` path processes the window in tap blocks of up to kBlockTaps taps. That bounds its
// scratch, keeps the weights in the first-level cache, and limits the rounding error of sums over
// huge windows.
#pragma once

#include <numeric>

#include "integrated_conv/cpu/interleave.h"
#include "integrated_conv/cpu/sizes.h"
#include "integrated_conv/cpu/tiling.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

/// Adjacent taps in one row of the window. (dy, dx) is the offset from an output to the source of
/// the first tap.
struct TapRun {
  int first, count;
  int64_t dy, dx;
};

/// Up to kBlockTaps consecutive taps, with each lane's weights.
template <class C>
class TapBlock {
 public:
  /// Loads the tap block that starts at `first_tap`, with the weights of the step's channels. Skips
  /// whatever is already loaded.
  void seek(const ConvOperands& problem, const Tiling& tiling, const Step& step,
            int64_t first_tap) {
    if (first_tap != first) locate(tiling, first_tap);
    if (step.group == group_) return;
    group_ = step.group;
    load_weights(problem.pos_add, tiling, step, add);
    load_weights(problem.pos_mul, tiling, step, mul);
    if (problem.has_mask) load_weights(problem.mask_add, tiling, step, mask_add);
  }

  Vec<C> add[kBlockTaps], mul[kBlockTaps], mask_add[kBlockTaps];
  /// The offset from an output to each tap's source, within a panel.
  int64_t offsets[kBlockTaps];
  TapRun runs[kBlockTaps];
  int64_t first = -1;
  int taps, run_count;

 private:
  void locate(const Tiling& tiling, int64_t first_tap) {
    const Axis &y = tiling.y, &x = tiling.x;
    first = first_tap;
    group_ = -1;
    taps = static_cast<int>(std::min<int64_t>(kBlockTaps, tiling.layout.taps() - first));
    run_count = 0;
    for (int tap = 0; tap < taps;) {
      const int64_t row = (first + tap) / x.window, column = (first + tap) % x.window;
      const auto remaining = static_cast<int>(std::min<int64_t>(x.window - column, taps - tap));
      const int count = run_length(remaining);
      const int64_t dy = clamp(row - y.window / 2, -y.halo, y.halo);
      const int64_t dx = clamp(column - x.window / 2, -x.halo, x.halo - (count - 1));
      runs[run_count++] = {tap, count, dy, dx};
      std::iota(offsets + tap, offsets + tap + count, dy * x.padded() + dx);
      tap += count;
    }
    std::iota(slots_, slots_ + taps, 0);
  }

  void load_weights(const Input& weights, const Tiling& tiling, const Step& step,
                    Vec<C>* to) const {
    LaneSegments<const C> rows;
    rows.data = weights.as<C>()[step.vmap_item] + first;
    rows.range_count = 1;
    rows.ranges[0] = {0, taps};
    for (int lane = 0; lane < kLanes<C>; ++lane) {
      // A group's size is a power of two.
      rows.start[lane] = step.channel(lane & (tiling.group_size - 1)) * tiling.layout.taps();
    }
    interleave(rows, taps, slots_, to);
  }

  int64_t group_ = -1;
  int64_t slots_[kBlockTaps];
};

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
