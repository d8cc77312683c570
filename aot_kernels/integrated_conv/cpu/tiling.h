// How the `patches` path splits a problem.
//
// - A patch is one tile of one image. Each vector lane works on its own patch, so the lanes are
//   full at any image size, and a tap's offset is a whole number of vectors.
// - A group is the channels that share a vector. If it has fewer channels than there are lanes,
//   each channel gets several lanes.
// - A step processes one patch in every lane.
// - A task is a range of consecutive steps of one group.
#pragma once

#include "integrated_conv/cpu/sizes.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

/// One image axis, split into `tiles` tiles of `tile` pixels.
struct Axis {
  int64_t size, window;
  /// The border on each side of a tile, which holds zeros or neighbouring pixels. It is capped near
  /// the image's size: taps that reach further read only zeros, so they share the outermost
  /// positions.
  int64_t halo;
  int64_t tile = 0, tiles = 0;

  Axis(int64_t image_size, int64_t window_size);
  void split_into(int64_t count);
  /// How much of the halo is loaded from the image. With a single tile, the halo is all zeros.
  int64_t loaded_halo() const { return tiles > 1 ? halo : 0; }
  int64_t padded() const { return tile + 2 * halo; }
};

enum class Pass { kForward, kBackward };

struct Tiling {
  Tiling(const ConvLayout& problem, int lane_count, Pass direction);

  int64_t tasks() const { return groups * tasks_per_group; }
  int64_t first_step(int64_t task) const {
    return task / tasks_per_group * steps + task % tasks_per_group * steps / tasks_per_group;
  }
  /// The total time of all tasks, as the `cost` argument of parallel_for.
  int64_t cost() const;

  ConvLayout layout;
  int lanes;
  Pass pass;
  Axis y, x;
  /// The lanes hold `place_count` patches of each of `group_size` channels.
  int group_size = 0, place_count = 0;
  int64_t groups = 0, groups_per_item = 0;
  /// `patches` is per channel, and `steps` per group.
  int64_t patches = 0, steps = 0, tasks_per_group = 0;

 private:
  void choose_tiles();
  void spread_over_cores();
  void fill_lanes();
  void choose_groups();
  Tiling with_tiles(int64_t down, int64_t across) const;
  int64_t cycles_per_step() const;
  int64_t cycles() const { return groups * steps * cycles_per_step(); }
};

/// The patches of one step. Lane `i * group_size + member` works on `places[i]` in
/// `channel(member)`. Unused lanes duplicate the last place or channel, so that loads and stores
/// need no special case for them.
struct Step {
  struct Place {
    int64_t sample, top, left;
  };

  /// Steps are numbered consecutively through all groups.
  Step(const Tiling& tiling, int64_t number);

  int64_t channel(int member) const { return first_channel + min(member, member_count - 1); }

  int64_t group, vmap_item, first_channel;
  /// The numbers of distinct channels and places, not counting duplicates.
  int member_count, place_count;
  Place places[kLanes<float>];
};

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
