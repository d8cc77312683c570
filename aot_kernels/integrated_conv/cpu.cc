// Chooses what the vector lanes hold. Rows, which are neighbouring pixels, pay at every tap for
// spare lanes and for loads that straddle cache lines. Planes have fewer spare lanes, and pay for
// more copies. Patches suit any shape, and pay for a transpose of each tensor. Costs are measured,
// in the time of one forward tap on one vector.

#include "integrated_conv/backward.h"
#include "integrated_conv/bands.h"
#include "integrated_conv/forward.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

/// Every unaligned vector of 64 bytes straddles two lines.
constexpr bool kAlwaysStraddles = kVectorBytes == 64;

int lanes_of(const ConvOperands& problem) {
  return problem.input.type == DType::kFloat64 ? kLanes<double> : kLanes<float>;
}

bool is_one_plain_piece(const ConvOperands& problem) {
  return !problem.has_gate && problem.layout.taps() <= kPieceTaps;
}

bool fits_rows(const ConvOperands& problem) {
  return is_one_plain_piece(problem) && problem.layout.width >= lanes_of(problem);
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
  const bool fits = is_one_plain_piece(problem) && layout.plane() >= lanes &&
                    layout.window_width <= kWidestPlaneWindow &&
                    layout.window_width * vectors * kVectorBytes <= kMostCopyBytes;
  return fits ? vectors * (unaligned_taps(layout) + 2 * layout.window_width) + kImage : kUnfit;
}

bool prefers_rows(const IntegratedConvGrad& problem) {
  const ConvLayout& layout = problem.layout;
  // Runs slide down whole rows, so the window needs some height and the rows must fit the cache.
  constexpr int64_t kWidest = 8192, kManyTiles = 8192;
  if (!fits_rows(problem) || layout.window_height < 3 || layout.width > kWidest) return false;
  // Rows copy all five tensors too. They gain only where patches would load much halo.
  const int64_t lanes = lanes_of(problem);
  const bool fills_lanes = 5 * layout.width >= 4 * round_up(layout.width, lanes);
  const bool has_few_images = 2 * layout.batch * layout.channels < lanes;
  return layout.height >= 8 && fills_lanes && (layout.plane() > kManyTiles || has_few_images);
}

}  // namespace

void run(const IntegratedConv& problem) {
  if (problem.layout.is_empty()) return;
  const int64_t by_rows = cost_by_rows(problem), by_patches = cost_by_patches(problem);
  if (cost_by_planes(problem) < lesser(by_rows, by_patches)) return forward_by_planes(problem);
  by_rows <= by_patches ? forward_by_rows(problem) : forward_by_patches(problem);
}

void run(const IntegratedConvGrad& problem) {
  if (!problem.layout.is_empty()) {
    return prefers_rows(problem) ? backward_by_rows(problem) : backward_by_patches(problem);
  }
  dispatch(TypeList<float, double>{}, problem.dadd.type, [&](auto tag) {
    for (const Output& gradient : {problem.dadd, problem.dmul}) {
      std::fill_n(gradient.as<TypeOf<decltype(tag)>>().data,
                  problem.layout.items * gradient.item_size, 0);
    }
  });
}

}  // namespace ms_ops::MS_OPS_ISA
