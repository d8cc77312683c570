// Chooses the path, that is, what the vector lanes hold:
// - `rows`: adjacent pixels of one row. Every tap pays for unused lanes and for loads that straddle
//   cache lines.
// - `planes`: consecutive pixels across rows. Fewer lanes are unused, but src is copied more often.
// - `channels`: the whole images of neighbouring channels, where those are tiny.
// - `patches`: one tile per lane. This suits any shape, but each tensor must be transposed.
//
// The costs below are measured, in units of the time of one forward tap on one vector.

#include "common/core/paths.h"
#include "integrated_conv/cpu/backward.h"
#include "integrated_conv/cpu/bands.h"
#include "integrated_conv/cpu/forward.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

/// An unaligned 64-byte vector always straddles two cache lines.
constexpr bool kAlwaysStraddles = kVectorBytes == 64;

int lanes_of(const ConvOperands& problem) {
  return problem.input.type == DType::kFloat64 ? kLanes<double> : kLanes<float>;
}

bool is_one_tap_block_without_mask(const ConvOperands& problem) {
  return !problem.has_mask && problem.layout.taps() <= kBlockTaps;
}

bool fits_rows(const ConvOperands& problem) {
  return is_one_tap_block_without_mask(problem) && problem.layout.width >= lanes_of(problem);
}

bool fits_planes(const ConvOperands& problem) {
  return is_one_tap_block_without_mask(problem) && problem.layout.plane() >= lanes_of(problem) &&
         problem.layout.window_width <= kMaxPlaneWindowWidth;
}

bool fits_channels(const ConvOperands& problem) {
  return is_one_tap_block_without_mask(problem) && 2 * problem.layout.plane() <= lanes_of(problem);
}

/// `patches` takes some hundred cycles to start on a vector of images, however small they are. With
/// few channels it still wins, since it fills its lanes from the batch.
bool prefers_channels(const ConvOperands& problem) {
  return fits_channels(problem) &&
         4 * problem.layout.channels * problem.layout.plane() >= lanes_of(problem);
}

// The forward pass's costs for one image.

constexpr int64_t kInfiniteCost = INT64_MAX;

int64_t cost_of_unaligned_taps(const ConvLayout& layout) {
  return layout.taps() + kAlwaysStraddles * layout.taps() / 4;
}

int64_t cost_by_patches(const IntegratedConv& problem) {
  constexpr int64_t kTransposeCost = kAlwaysStraddles ? 16 : 12, kCostPerImage = 30;
  const ConvLayout& layout = problem.layout;
  return layout.plane() * (layout.taps() + kTransposeCost) / lanes_of(problem) + kCostPerImage;
}

int64_t cost_by_rows(const IntegratedConv& problem) {
  if (!fits_rows(problem)) return kInfiniteCost;
  constexpr int64_t kCopyCost = 5, kCostPerBand = 100;
  const Bands bands(problem.layout, lanes_of(problem), kMaxBandWidth);
  const int64_t vectors = round_up(bands.height * bands.row_vectors, kStripVectors);
  const int64_t per_band =
      vectors * (cost_of_unaligned_taps(problem.layout) + kCopyCost) + kCostPerBand;
  return per_band * problem.layout.plane() / (bands.height * bands.width);
}

int64_t cost_by_planes(const IntegratedConv& problem) {
  // The copies of two images must share the first-level cache with the data streamed through it.
  constexpr int64_t kMaxCopyBytes = 6 << 10, kCostPerImage = 10;
  const ConvLayout& layout = problem.layout;
  const int64_t lanes = lanes_of(problem), vectors = ceil_div(layout.plane(), lanes);
  const bool fits =
      fits_planes(problem) && layout.window_width * vectors * kVectorBytes <= kMaxCopyBytes;
  return fits ? vectors * (cost_of_unaligned_taps(layout) + 2 * layout.window_width) + kCostPerImage
              : kInfiniteCost;
}

enum class LaneLayout { kPatches, kRows, kChannels, kPlanes };

LaneLayout choose_lane_layout(const IntegratedConv& problem) {
  const int64_t costs[] = {cost_by_patches(problem), cost_by_rows(problem),
                           cost_by_planes(problem)};
  const LaneLayout rows_or_patches =
      costs[1] <= costs[0] ? LaneLayout::kRows : LaneLayout::kPatches;
  const LaneLayout cheapest =
      costs[2] < min(costs[0], costs[1]) ? LaneLayout::kPlanes : rows_or_patches;
  return choose_path(prefers_channels(problem) ? LaneLayout::kChannels : cheapest,
                     {{"patches"},
                      {"rows", fits_rows(problem)},
                      {"channels", fits_channels(problem)},
                      {"planes", fits_planes(problem)}});
}

LaneLayout choose_lane_layout(const IntegratedConvGrad& problem) {
  // Runs of taps slide down bands of whole rows, so the image needs some height, and its rows must
  // fit the cache.
  constexpr int64_t kMinHeight = 8, kMaxWidth = 8192;
  // `rows` copies all five tensors, as `patches` does. It wins only where `patches` would load a
  // lot of halo.
  constexpr int64_t kPixelsOfManyTiles = 8192;
  const ConvLayout& layout = problem.layout;
  const int64_t lanes = lanes_of(problem);
  const bool fits = fits_rows(problem) && layout.window_height > 1;
  const bool can_slide = layout.height >= kMinHeight && layout.width <= kMaxWidth;
  const bool fills_lanes = 5 * layout.width >= 4 * round_up(layout.width, lanes);
  const bool has_much_halo =
      layout.plane() > kPixelsOfManyTiles || 2 * layout.batch * layout.channels < lanes;
  const bool prefers_rows = fits && can_slide && fills_lanes && has_much_halo;
  const LaneLayout rows_or_patches = prefers_rows ? LaneLayout::kRows : LaneLayout::kPatches;
  return choose_path(prefers_channels(problem) ? LaneLayout::kChannels : rows_or_patches,
                     {{"patches"}, {"rows", fits}, {"channels", fits_channels(problem)}});
}

}  // namespace

void run(const IntegratedConv& problem) {
  if (problem.layout.is_empty()) return;
  switch (choose_lane_layout(problem)) {
    case LaneLayout::kPatches:
      return forward_by_patches(problem);
    case LaneLayout::kRows:
      return forward_by_rows(problem);
    case LaneLayout::kChannels:
      return forward_by_channels(problem);
    case LaneLayout::kPlanes:
      return forward_by_planes(problem);
  }
}

void run(const IntegratedConvGrad& problem) {
  if (!problem.layout.is_empty()) {
    const LaneLayout lanes = choose_lane_layout(problem);
    if (lanes == LaneLayout::kChannels) backward_by_channels(problem);
    if (lanes == LaneLayout::kRows) backward_by_rows(problem);
    if (lanes == LaneLayout::kPatches) backward_by_patches(problem);
    return redo_by_formula(problem);
  }
  dispatch(ComputeTypes{}, problem.dadd.type, [&](auto tag) {
    for (const Output& gradient : {problem.dadd, problem.dmul}) {
      std::fill_n(gradient.as<TypeOf<decltype(tag)>>().data,
                  problem.layout.vmap_items * gradient.item_size, 0);
    }
  });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
