#include "grid_sample/cpu/crowding.h"

#include <algorithm>
#include <vector>

#include "grid_sample/cpu/plan.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {
namespace {

/// One point in every kProbeStride is probed. A pixel is crowded if kCrowdedProbes probes hit it.
constexpr int64_t kProbeStride = 128, kCrowdedProbes = 4;
constexpr int kCount = kLanes<float>;

using Offsets = Plan<float>::Offsets;

/// The point to probe in interval number `index`. A hash picks its place in the interval, so that
/// the probes are unlikely to alias with a regular grid.
int64_t probe_index(int64_t index) {
  const uint64_t scrambled = uint64_t(index + 1) * uint64_t(index + 1) * 0x9E3779B97F4A7C15u;
  return index * kProbeStride + (scrambled >> 32) % kProbeStride;
}

/// For each lane's point, the offset of the first pixel that it reads, or kOutside if it reads
/// none.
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

bool points_are_crowded(const Sampling& sampling, int64_t first, int64_t end) {
  const int64_t probes = (end - first) / kProbeStride, points = sampling.points,
                rank = sampling.rank;
  if (probes < kCrowdedProbes) return false;
  const Geometry<float> geometry = sampling.geometry<float>();
  std::vector<uint32_t> pixels(round_up(probes, kCount));
  dispatch_stored<float>(sampling.grid.type, [&](auto tag) {
    using G = TypeOf<decltype(tag)>;
    for (int64_t index = 0; index < probes; index += kCount) {
      const G* chosen[kCount];
      for (int lane = 0; lane < kCount; ++lane) {
        const int64_t point = first + probe_index(min(index + lane, probes - 1));
        chosen[lane] = sample_data<G>(sampling.grid, sampling, point / points, points * rank) +
                       point % points * rank;
      }
      store_raw(&pixels[index], first_pixels(sampling, geometry, chosen));
    }
  });
  std::sort(pixels.begin(), pixels.begin() + probes);
  for (int64_t i = 0; i + kCrowdedProbes <= probes; ++i) {
    if (pixels[i] == pixels[i + kCrowdedProbes - 1] && pixels[i] != kOutside) return true;
  }
  return false;
}

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
