#include <algorithm>

#include "integrated_conv/tiling.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

// A tile's panels, and the next tile's pixels on their way in, stay within the second-level cache.
constexpr int64_t kTilePixels = 2048, kTileWidth = 128;
// Large windows get larger tiles, or the halo would outweigh the tile.
constexpr int64_t kWindowsPerTile = 4, kLargestTileSide = 256;

constexpr int64_t kWantedTasks = 128, kLeastTaskCycles = 32 << 10;
constexpr int64_t kMostTaskBytes = 16 << 20;

// Moving a vector of pixels into or out of the lanes, in taps; a tap takes about one cycle.
constexpr int64_t kTransposeCycles = 4, kStepCycles = 300;

}  // namespace

Axis::Axis(int64_t image_size, int64_t window_size)
    : size(image_size), window(window_size), halo(std::min(window / 2, size + kMaxRun - 1)) {}

void Axis::cut_into(int64_t count) {
  tile = ceil_div(size, count);
  tiles = ceil_div(size, tile);
}

Tiling::Tiling(const ConvLayout& problem, int lane_count, int64_t bytes_per_task)
    : layout(problem), lanes(lane_count), y(layout.height, layout.window_height),
      x(layout.width, layout.window_width) {
  choose_tiles();
  int64_t wanted = std::min(kWantedTasks, cycles() / kLeastTaskCycles);
  if (bytes_per_task > 0) wanted = std::min(wanted, kMostTaskBytes / bytes_per_task);
  splits = std::clamp<int64_t>(ceil_div(wanted, groups), 1, steps);
}

int64_t Tiling::cost() const { return 16 * cycles(); }

int64_t Tiling::cycles_per_step() const {
  const int64_t pixels = y.tile * x.tile;
  const int64_t with_halo = (y.tile + 2 * y.reach()) * (x.tile + 2 * x.reach());
  return pixels * layout.taps() + (with_halo + 2 * pixels) * kTransposeCycles + kStepCycles;
}

void Tiling::choose_tiles() {
  const auto fit = [](Axis& axis, int64_t room) {
    const int64_t for_window = std::min(kWindowsPerTile * axis.window, kLargestTileSide);
    axis.cut_into(ceil_div(axis.size, std::max(room, for_window)));
  };
  fit(x, std::max(kTileWidth, kTilePixels / y.size));
  fit(y, kTilePixels / x.tile);
  choose_groups();

  // Few images: smaller tiles, so that every core gets some. Bands of whole rows are the cheapest.
  const auto axis_to_cut = [](Tiling& tiling) -> Axis& {
    const bool is_flat = tiling.y.tile < 2 * tiling.y.window && tiling.y.tile < tiling.x.tile;
    return is_flat ? tiling.x : tiling.y;
  };
  while (groups * steps < kWantedTasks / 2 && cycles_per_step() > 4 * kLeastTaskCycles) {
    Axis& axis = axis_to_cut(*this);
    if (axis.tile < 2 * axis.window && groups * steps >= 4) break;
    if (axis.tile == 1) break;
    axis.cut_into(2 * axis.tiles);
    choose_groups();
  }

  // Spare lanes: another number of tiles may fill them.
  if (10 * layout.all_channels() * patches >= 9 * groups * steps * lanes) return;
  Tiling trial = *this;
  Axis& axis = axis_to_cut(trial);
  const int64_t least = axis.tiles;
  for (int64_t count = least + 1; count < least + lanes && count <= axis.size; ++count) {
    axis.cut_into(count);
    trial.choose_groups();
    if (trial.cycles() < cycles()) *this = trial;
  }
}

/// The fewest steps in all. Among equals the most channels, since those are neighbours in memory.
void Tiling::choose_groups() {
  patches = layout.batch * y.tiles * x.tiles;
  groups = 0;
  for (int size = lanes; size > 0; size /= 2) {
    const int64_t its_groups = layout.items * ceil_div(layout.channels, size);
    const int64_t its_steps = ceil_div(patches, lanes / size);
    if (groups > 0 && its_groups * its_steps >= groups * steps) continue;
    group_size = size;
    copies = lanes / size;
    groups = its_groups;
    groups_per_item = groups / layout.items;
    steps = its_steps;
  }
}

Step::Step(const Tiling& tiling, int64_t number)
    : group(number / tiling.steps), item(group / tiling.groups_per_item),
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

}  // namespace ms_ops::MS_OPS_ISA
