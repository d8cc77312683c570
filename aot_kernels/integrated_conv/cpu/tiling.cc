#include "integrated_conv/cpu/tiling.h"

#include <algorithm>

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

// A tile's panels, and the next tile's pixels on their way in, stay within the second-level cache.
constexpr int64_t kTilePixels = 2048, kTileWidth = 128;

constexpr int64_t kWantedTasks = 128, kLeastTaskCycles = 32 << 10;
// Each backward task has totals of its own for every tap and lane.
constexpr int64_t kMostTotalsBytes = 16 << 20;

// Moving one vector of pixels into or out of the lanes, and starting a run of such moves. A forward
// tap takes about one cycle.
constexpr int64_t kTransposeCycles = 4, kRunCycles = 100;

}  // namespace

Axis::Axis(int64_t image_size, int64_t window_size)
    : size(image_size), window(window_size), halo(std::min(window / 2, size + kMaxRun - 1)) {}

void Axis::cut_into(int64_t count) {
  tile = ceil_div(size, count);
  tiles = ceil_div(size, tile);
}

Tiling::Tiling(const ConvLayout& problem, int lane_count, Pass direction)
    : layout(problem), lanes(lane_count), pass(direction), y(layout.height, layout.window_height),
      x(layout.width, layout.window_width) {
  choose_tiles();
  spread_over_cores();
  fill_lanes();
  int64_t wanted = std::min(kWantedTasks, cycles() / kLeastTaskCycles);
  if (pass == Pass::kBackward) {
    const int64_t totals_per_task = 2 * layout.taps() * lanes;
    wanted = std::min<int64_t>(wanted, kMostTotalsBytes / sizeof(double) / totals_per_task);
  }
  splits = std::clamp<int64_t>(ceil_div(wanted, groups), 1, steps);
}

int64_t Tiling::cost() const { return 16 * cycles(); }

int64_t Tiling::cycles_per_step() const {
  const int64_t pixels = y.tile * x.tile, rows = y.tile + 2 * y.reach();
  const int64_t with_halo = rows * (x.tile + 2 * x.reach());
  const int64_t runs = x.tiles > 1 ? rows : 1;
  if (pass == Pass::kForward) {
    return pixels * layout.taps() + (with_halo + 2 * pixels) * kTransposeCycles +
           3 * runs * kRunCycles;
  }
  // The average tap reaches half as far into the halo as the furthest, on one side.
  const int64_t neighbours = std::min(pixels, (y.reach() * x.tile + x.reach() * y.tile) / 2);
  return 2 * (pixels + neighbours) * layout.taps() +
         (3 * with_halo + 2 * pixels) * kTransposeCycles + 5 * runs * kRunCycles;
}

Tiling Tiling::with_tiles(int64_t down, int64_t across) const {
  Tiling result = *this;
  result.y.cut_into(down);
  result.x.cut_into(across);
  result.choose_groups();
  return result;
}

void Tiling::choose_tiles() {
  x.cut_into(ceil_div(x.size, std::max(kTileWidth, kTilePixels / y.size)));
  y.cut_into(ceil_div(y.size, std::max(kTilePixels / x.tile, least_tile_height(layout))));
  choose_groups();
}

/// Halves the tiles of a few long steps, until their halos have added a fifth to the work.
void Tiling::spread_over_cores() {
  const int64_t affordable = cycles() + cycles() / 5;
  while (groups * steps < kWantedTasks / 2 && cycles_per_step() > 2 * kLeastTaskCycles &&
         y.tile * x.tile > 1) {
    const Tiling lower = with_tiles(2 * y.tiles, x.tiles),
                 narrower = with_tiles(y.tiles, 2 * x.tiles);
    const bool cut_rows = x.tile == 1 || (y.tile > 1 && lower.cycles() <= narrower.cycles());
    const Tiling& halved = cut_rows ? lower : narrower;
    if (groups * steps > 1 && halved.cycles() > affordable) return;
    *this = halved;
  }
}

/// Where lanes are spare, a few more tiles along one axis may fill them.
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

/// The fewest steps in all. Among equals the most channels, since those are neighbours in memory.
void Tiling::choose_groups() {
  patches = layout.batch * y.tiles * x.tiles;
  groups = 0;
  for (int size = lanes; size > 0; size /= 2) {
    const int64_t its_groups = layout.vmap_items * ceil_div(layout.channels, size);
    const int64_t its_steps = ceil_div(patches, lanes / size);
    if (groups > 0 && its_groups * its_steps >= groups * steps) continue;
    group_size = size;
    copies = lanes / size;
    groups = its_groups;
    groups_per_item = groups / layout.vmap_items;
    steps = its_steps;
  }
}

Step::Step(const Tiling& tiling, int64_t number)
    : group(number / tiling.steps), vmap_item(group / tiling.groups_per_item),
      first_channel(group % tiling.groups_per_item * tiling.group_size) {
  const ConvLayout& layout = tiling.layout;
  const int64_t first = number % tiling.steps * tiling.copies, column = first / tiling.y.tiles;
  members = static_cast<int>(std::min<int64_t>(tiling.group_size, layout.channels - first_channel));
  copies = static_cast<int>(std::min<int64_t>(tiling.copies, tiling.patches - first));
  // Down the image, then through the batch, and last across: lanes that share their left and right
  // edges load whole blocks.
  Place place{column % layout.batch, first % tiling.y.tiles * tiling.y.tile,
              column / layout.batch * tiling.x.tile};
  for (int copy = 0; copy < tiling.copies; ++copy) {
    places[copy] = place;
    if (copy + 1 >= copies || (place.top += tiling.y.tile) < layout.height) continue;
    place.top = 0;
    if (++place.sample < layout.batch) continue;
    place.sample = 0;
    place.left += tiling.x.tile;
  }
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
