// Chooses what the vector lanes hold. Rows, which are neighbouring pixels, pay at every tap for
// spare lanes and for loads that straddle cache lines. Planes have fewer spare lanes, and pay for
// more copies. Patches suit any shape, and pay for a transpose of each tensor. Costs are measured,
// in the time of one forward tap on one vector.

#include "common/core/paths.h"
#include "integrated_conv/cpu/backward.h"
#include "integrated_conv/cpu/bands.h"
#include "integrated_conv/cpu/forward.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {
namespace {

/// Every unaligned vector of 64 bytes straddles two lines.
constexpr bool kAlwaysStraddles = kVectorBytes == 64;

int lanes_of(const ConvOperands& problem) {
  return problem.input.type == DType::kFloat64 ? kLanes<double> : kLanes<float>;
}

bool is_one_unmasked_block(const ConvOperands& problem) {
  return !problem.has_mask && problem.layout.taps() <= kBlockTaps;
}

bool fits_rows(const ConvOperands& problem) {
  return is_one_unmasked_block(problem) && problem.layout.width >= lanes_of(problem);
}

bool fits_planes(const ConvOperands& problem) {
  return is_one_unmasked_block(problem) && problem.layout.plane() >= lanes_of(problem) &&
         problem.layout.window_width <= kWidestPlaneWindow;
}

// The forward pass's costs for one image.

constexpr int64_t kUnfit = INT64_MAX;

int64_t unaligned_taps(const ConvLayout& layout) {
  return layout.taps() + kAlwaysStraddles * layout.taps() / 4;
}

int64_t cost_by_patches(const IntegratedConv& problem) {
  constexpr int64_t kTransposes = kAlwaysStraddles ? 16 : 12, kImage = 30;
  const ConvLayout& layout = problem.layout;
  return layout.plane() * (layout.taps() + kTransposes) / lanes_of(problem) + kImage;
}

int64_t cost_by_rows(const IntegratedConv& problem) {
  if (!fits_rows(problem)) return kUnfit;
  constexpr int64_t kCopy = 5, kBand = 100;
  const Bands bands(problem.layout, lanes_of(problem), kWidestBand);
  const int64_t vectors = round_up(bands.height * bands.row_vectors, kStripVectors);
  const int64_t per_band = vectors * (unaligned_taps(problem.layout) + kCopy) + kBand;
  return per_band * problem.layout.plane() / (bands.height * bands.width);
}

int64_t cost_by_planes(const IntegratedConv& problem) {
  // Two images' copies share the first-level cache with the streams that pass through it.
  constexpr int64_t kMostCopyBytes = 6 << 10, kImage = 10;
  const ConvLayout& layout = problem.layout;
  const int64_t lanes = lanes_of(problem), vectors = ceil_div(layout.plane(), lanes);
  const bool fits =
      fits_planes(problem) && layout.window_width * vectors * kVectorBytes <= kMostCopyBytes;
  return fits ? vectors * (unaligned_taps(layout) + 2 * layout.window_width) + kImage : kUnfit;
}

enum class Lanes { kPatches, kRows, kPlanes };

Lanes choose_lanes(const IntegratedConv& problem) {
  const int64_t costs[] = {cost_by_patches(problem), cost_by_rows(problem),
                           cost_by_planes(problem)};
  const Lanes of_any_size = costs[1] <= costs[0] ? Lanes::kRows : Lanes::kPatches;
  return choose_path(costs[2] < min(costs[0], costs[1]) ? Lanes::kPlanes : of_any_size,
                     {{"patches"}, {"rows", fits_rows(problem)}, {"planes", fits_planes(problem)}});
}

Lanes choose_lanes(const IntegratedConvGrad& problem) {
  // Runs of taps slide down whole rows, so they need some height, and rows that fit the cache.
  constexpr int64_t kLeastHeight = 8, kWidest = 8192;
  // Rows copy all five tensors too. They gain only where patches would load much halo.
  constexpr int64_t kPixelsOfManyTiles = 8192;
  const ConvLayout& layout = problem.layout;
  const int64_t lanes = lanes_of(problem);
  const bool fits = fits_rows(problem) && layout.window_height > 1;
  const bool slides = layout.height >= kLeastHeight && layout.width <= kWidest;
  const bool fills_lanes = 5 * layout.width >= 4 * round_up(layout.width, lanes);
  const bool has_much_halo =
      layout.plane() > kPixelsOfManyTiles || 2 * layout.batch * layout.channels < lanes;
  const bool prefers_rows = fits && slides && fills_lanes && has_much_halo;
  return choose_path(prefers_rows ? Lanes::kRows : Lanes::kPatches, {{"patches"}, {"rows", fits}});
}

}  // namespace

void run(const IntegratedConv& problem) {
  if (problem.layout.is_empty()) return;
  switch (choose_lanes(problem)) {
    case Lanes::kPatches:
      return forward_by_patches(problem);
    case Lanes::kRows:
      return forward_by_rows(problem);
    case Lanes::kPlanes:
      return forward_by_planes(problem);
  }
}

void run(const IntegratedConvGrad& problem) {
  if (!problem.layout.is_empty()) {
    const bool by_rows = choose_lanes(problem) == Lanes::kRows;
    return by_rows ? backward_by_rows(problem) : backward_by_patches(problem);
  }
  dispatch(TypeList<float, double>{}, problem.dadd.type, [&](auto tag) {
    for (const Output& gradient : {problem.dadd, problem.dmul}) {
      std::fill_n(gradient.as<TypeOf<decltype(tag)>>().data,
                  problem.layout.vmap_items * gradient.item_size, 0);
    }
  });
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
