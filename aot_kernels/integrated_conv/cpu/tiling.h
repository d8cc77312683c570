// How the CPU kernels cut a problem into patches.
//
// A patch is one tile of one image. Each vector lane works on a patch of its own, so the lanes are
// full whatever the image's size, and a tap's shift is a whole number of vectors. A group is the
// channels that lie side by side in the lanes; when they are fewer than the lanes, each takes
// several. A step is one patch for every lane, and a task is a run of steps of one group.
#pragma once

#include "integrated_conv/cpu/sizes.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

struct Axis {
  int64_t size, window;
  /// Zeros or neighbouring pixels on each side of a tile. Taps that reach further than the image
  /// is long all see zeros, so they share the outermost ones.
  int64_t halo;
  int64_t tile = 0, tiles = 0;

  Axis(int64_t image_size, int64_t window_size);
  void cut_into(int64_t count);
  /// How much of the halo may hold pixels.
  int64_t reach() const { return tiles > 1 ? halo : 0; }
  int64_t padded() const { return tile + 2 * halo; }
};

enum class Pass { kForward, kBackward };

struct Tiling {
  Tiling(const ConvLayout& problem, int lane_count, Pass direction);

  int64_t tasks() const { return groups * splits; }
  int64_t first_step(int64_t task) const {
    return task / splits * steps + task % splits * steps / splits;
  }
  /// The time of all tasks, in parallel_for's unit.
  int64_t cost() const;

  ConvLayout layout;
  int lanes;
  Pass pass;
  Axis y, x;
  /// The lanes hold `copies` patches of each of `group_size` channels.
  int group_size = 0, copies = 0;
  int64_t groups = 0, groups_per_item = 0;
  /// Per channel, and per group.
  int64_t patches = 0, steps = 0, splits = 0;

 private:
  void choose_tiles();
  void spread_over_cores();
  void fill_lanes();
  void choose_groups();
  Tiling with_tiles(int64_t down, int64_t across) const;
  int64_t cycles_per_step() const;
  int64_t cycles() const { return groups * steps * cycles_per_step(); }
};

/// What the lanes work on in one step: lane `copy * group_size + member` has that copy's place in
/// that member's channel. Spare lanes repeat the last copy or member, so that loads and stores need
/// not know of them.
struct Step {
  struct Place {
    int64_t sample, top, left;
  };

  /// Steps are numbered through all the groups.
  Step(const Tiling& tiling, int64_t number);

  int64_t channel(int member) const { return first_channel + min(member, members - 1); }

  int64_t group, vmap_item, first_channel;
  /// Without the repeats.
  int members, copies;
  Place places[kLanes<float>];
};

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
