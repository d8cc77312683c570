#include "integrated_conv/cpu/tiling.h"

#include <algorithm>

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

// These limits keep a tile's panels and the next tile's prefetched pixels in the second-level
// cache.
constexpr int64_t kTilePixels = 2048, kTileWidth = 128;

constexpr int64_t kTargetTasks = 128, kMinTaskCycles = 32 << 10;
// Limits the number of backward tasks, since each has its own totals for every tap and channel.
constexpr int64_t kMaxTotalsBytes = 16 << 20;

// The cycles to transpose one vector of pixels into or out of a panel, and to start on a contiguous
// segment of them. A forward tap takes about one cycle.
constexpr int64_t kTransposeCycles = 4, kSegmentCycles = 100;

}  // namespace

Axis::Axis(int64_t image_size, int64_t window_size)
    : size(image_size), window(window_size), halo(std::min(window / 2, size + kMaxRun - 1)) {}

void Axis::split_into(int64_t count) {
  tile = ceil_div(size, count);
  tiles = ceil_div(size, tile);
}

Tiling::Tiling(const ConvLayout& problem, int lane_count, Pass direction)
    : layout(problem), lanes(lane_count), pass(direction), y(layout.height, layout.window_height),
      x(layout.width, layout.window_width) {
  choose_tiles();
  spread_over_cores();
  fill_lanes();
  int64_t wanted = std::min(kTargetTasks, cycles() / kMinTaskCycles);
  if (pass == Pass::kBackward) {
    const int64_t totals_per_task =
        2 * layout.taps() * std::min<int64_t>(group_size, layout.channels);
    wanted = std::min<int64_t>(wanted, kMaxTotalsBytes / sizeof(double) / totals_per_task);
  }
  tasks_per_group = std::clamp<int64_t>(ceil_div(wanted, groups), 1, steps);
}

int64_t Tiling::cost() const { return 16 * cycles(); }

int64_t Tiling::cycles_per_step() const {
  const int64_t pixels = y.tile * x.tile, rows = y.tile + 2 * y.loaded_halo();
  const int64_t with_halo = rows * (x.tile + 2 * x.loaded_halo());
  const int64_t segments = x.tiles > 1 ? rows : 1;
  if (pass == Pass::kForward) {
    return pixels * layout.taps() + (with_halo + 2 * pixels) * kTransposeCycles +
           3 * segments * kSegmentCycles;
  }
  // Outputs in the halo add work. The average tap reaches half as far into the halo as the furthest
  // tap, and on one side only.
  const int64_t neighbours =
      std::min(pixels, (y.loaded_halo() * x.tile + x.loaded_halo() * y.tile) / 2);
  return 2 * (pixels + neighbours) * layout.taps() +
         (3 * with_halo + 2 * pixels) * kTransposeCycles + 5 * segments * kSegmentCycles;
}

Tiling Tiling::with_tiles(int64_t down, int64_t across) const {
  Tiling result = *this;
  result.y.split_into(down);
  result.x.split_into(across);
  result.choose_groups();
  return result;
}

void Tiling::choose_tiles() {
  x.split_into(ceil_div(x.size, std::max(kTileWidth, kTilePixels / y.size)));
  y.split_into(ceil_div(y.size, std::max(kTilePixels / x.tile, min_tile_height(layout))));
  choose_groups();
}

/// While there are only a few long steps, halves the tiles to give more cores work. Stops before
/// the extra halos add more than a fifth to the total.
void Tiling::spread_over_cores() {
  const int64_t max_cycles = cycles() + cycles() / 5;
  while (groups * steps < kTargetTasks / 2 && cycles_per_step() > 2 * kMinTaskCycles &&
         y.tile * x.tile > 1) {
    const Tiling shorter = with_tiles(2 * y.tiles, x.tiles),
                 narrower = with_tiles(y.tiles, 2 * x.tiles);
    const bool cut_rows = x.tile == 1 || (y.tile > 1 && shorter.cycles() <= narrower.cycles());
    const Tiling& halved = cut_rows ? shorter : narrower;
    if (groups * steps > 1 && halved.cycles() > max_cycles) return;
    *this = halved;
  }
}

/// If many lanes are unused, tries a few more tiles along one axis to fill them.
void Tiling::fill_lanes() {
  if (10 * layout.all_channels() * patches >= 9 * groups * steps * lanes) return;
  const bool is_flat = y.tile < 2 * y.window && y.tile < x.tile;
  const int64_t down = y.tiles, across = x.tiles;
  const int64_t most = std::min<int64_t>(lanes - 1, is_flat ? x.size - across : y.size - down);
  for (int64_t more = 1; more <= most; ++more) {
    const Tiling trial =
        is_flat ? with_tiles(down, across + more) : with_tiles(down + more, across);
    if (trial.cycles() < cycles()) *this = trial;
  }
}

/// Picks the group size that gives the fewest steps in total. Ties go to the larger group, since
/// channels are adjacent in memory.
void Tiling::choose_groups() {
  patches = layout.batch * y.tiles * x.tiles;
  groups = 0;
  for (int size = lanes; size > 0; size /= 2) {
    const int64_t trial_groups = layout.vmap_items * ceil_div(layout.channels, size);
    const int64_t trial_steps = ceil_div(patches, lanes / size);
    if (groups > 0 && trial_groups * trial_steps >= groups * steps) continue;
    group_size = size;
    place_count = lanes / size;
    groups = trial_groups;
    groups_per_item = groups / layout.vmap_items;
    steps = trial_steps;
  }
}

Step::Step(const Tiling& tiling, int64_t number)
    : group(number / tiling.steps), vmap_item(group / tiling.groups_per_item),
      first_channel(group % tiling.groups_per_item * tiling.group_size) {
  const ConvLayout& layout = tiling.layout;
  const int64_t first = number % tiling.steps * tiling.place_count, column = first / tiling.y.tiles;
  member_count =
      static_cast<int>(std::min<int64_t>(tiling.group_size, layout.channels - first_channel));
  place_count = static_cast<int>(std::min<int64_t>(tiling.place_count, tiling.patches - first));
  // Patches are numbered down the image, then through the batch, and across the image last. The
  // lanes of a step then mostly have the same left and right edges, so they are transposed in full
  // squares.
  Place place{column % layout.batch, first % tiling.y.tiles * tiling.y.tile,
              column / layout.batch * tiling.x.tile};
  for (int place_index = 0; place_index < tiling.place_count; ++place_index) {
    places[place_index] = place;
    if (place_index + 1 >= place_count || (place.top += tiling.y.tile) < layout.height) continue;
    place.top = 0;
    if (++place.sample < layout.batch) continue;
    place.sample = 0;
    place.left += tiling.x.tile;
  }
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
