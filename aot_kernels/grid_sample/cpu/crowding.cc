#include "grid_sample/cpu/crowding.h"

#include <algorithm>
#include <vector>

#include "grid_sample/cpu/plan.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {
namespace {

/// One point in kStride is looked at, and kCrowd of those on one pixel make a crowd.
constexpr int64_t kStride = 128, kCrowd = 4;
constexpr int kCount = kLanes<float>;

using Offsets = Plan<float>::Offsets;

/// A point of the run number `index`, at a place that no regular grid is likely to follow.
int64_t pick(int64_t index) {
  const uint64_t scrambled = uint64_t(index + 1) * uint64_t(index + 1) * 0x9E3779B97F4A7C15u;
  return index * kStride + (scrambled >> 32) % kStride;
}

/// The first pixel that each of a vector of points reads, or kOutside if it reads none.
template <class G>
Offsets first_pixels(const Sampling& sampling, const Geometry<float>& geometry,
                     const G* const (&points)[kCount]) {
  Offsets pixels{}, outside{};
  for (int axis = 0; axis < sampling.rank; ++axis) {
    Vec<float> coordinates{};
    for (int lane = 0; lane < kCount; ++lane) coordinates[lane] = widen(points[lane][axis]);
    const auto taps = locate<kLinear>(coordinates, geometry.axes[axis], geometry.padding);
    pixels += taps.outside[0] == 0 ? taps.offset[0] : taps.offset[1];
    outside |= taps.outside[0] & taps.outside[1];
  }
  return pixels | outside;
}

}  // namespace

bool points_crowd(const Sampling& sampling, int64_t first, int64_t end) {
  const int64_t picks = (end - first) / kStride, points = sampling.points, rank = sampling.rank;
  if (picks < kCrowd) return false;
  const Geometry<float> geometry = sampling.geometry<float>();
  std::vector<uint32_t> pixels(round_up(picks, kCount));
  dispatch_stored<float>(sampling.grid.type, [&](auto tag) {
    using G = TypeOf<decltype(tag)>;
    for (int64_t index = 0; index < picks; index += kCount) {
      const G* chosen[kCount];
      for (int lane = 0; lane < kCount; ++lane) {
        const int64_t point = first + pick(min(index + lane, picks - 1));
        chosen[lane] = of_sample<G>(sampling.grid, sampling, point / points, points * rank) +
                       point % points * rank;
      }
      store_raw(&pixels[index], first_pixels(sampling, geometry, chosen));
    }
  });
  std::sort(pixels.begin(), pixels.begin() + picks);
  for (int64_t i = 0; i + kCrowd <= picks; ++i) {
    if (pixels[i] == pixels[i + kCrowd - 1] && pixels[i] != kOutside) return true;
  }
  return false;
}

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
