#include <algorithm>

#include "integrated_conv/tiling.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

// A tile's panels, and the next tile's pixels on their way in, stay within the second-level cache.
constexpr int64_t kTilePixels = 1024, kTileWidth = 128;
// Large windows get larger tiles, or the halo would outweigh the tile.
constexpr int64_t kWindowsPerTile = 4, kLargestTileSide = 256;

constexpr int64_t kWantedTasks = 128, kLeastTaskCycles = 32 << 10;
constexpr int64_t kMostTaskBytes = 16 << 20;

// Moving a vector of pixels into or out of the lanes, in taps; a tap takes about one cycle.
constexpr int64_t kTransposeCycles = 3, kStepCycles = 200;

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
    const int64_t its_groups = ceil_div(layout.all_channels(), size);
    const int64_t its_steps = ceil_div(patches, lanes / size);
    if (groups > 0 && its_groups * its_steps >= groups * steps) continue;
    group_size = size;
    copies = lanes / size;
    groups = its_groups;
    steps = its_steps;
  }
}

Step::Step(const Tiling& tiling, int64_t number) : group(number / tiling.steps) {
  const ConvLayout& layout = tiling.layout;
  const int64_t first_channel = group * tiling.group_size;
  const int64_t first = number % tiling.steps * tiling.copies;
  const int64_t row = first / tiling.x.tiles;
  Patch place{first_channel / layout.channels,
              first_channel % layout.channels,
              row / tiling.y.tiles,
              row % tiling.y.tiles * tiling.y.tile,
              first % tiling.x.tiles * tiling.x.tile,
              false};
  Patch* lane = patches;
  for (int copy = 0; copy < tiling.copies; ++copy) {
    Patch patch = place;
    for (int member = 0; member < tiling.group_size; ++member) {
      *lane++ = patch;
      if (first_channel + member + 1 >= layout.all_channels()) {
        patch.is_repeat = true;
      } else if (++patch.channel == layout.channels) {
        patch.channel = 0;
        ++patch.item;
      }
    }
    if (first + copy + 1 >= tiling.patches) {
      place.is_repeat = true;
    } else if ((place.left += tiling.x.tile) >= layout.width) {
      place.left = 0;
      if ((place.top += tiling.y.tile) >= layout.height) {
        place.top = 0;
        ++place.sample;
      }
    }
  }
}

}  // namespace ms_ops::MS_OPS_ISA
