// The scatter and the gather along the sources.

#include <algorithm>

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "common/math/simd.h"
#include "median_filter/median_filter.h"

namespace ms_ops::median_filter::MS_OPS_ISA {
namespace {

constexpr int64_t kBandPixels = 8 << 10, kCostPerPixel = 48;

/// How far a source may lie from its pixel, in a plane whose end is joined to its start.
int64_t reach_of(const Filter& filter) {
  int64_t stride = filter.size.volume();
  for (int axis = 0; axis < kAxes; ++axis) {
    const int64_t span = stride;
    stride /= filter.size[axis];
    if (min<int64_t>(filter.size[axis], filter.window[axis]) == 1) continue;
    // Below an unfiltered outer axis, circular padding wraps within a row or a slice.
    if (filter.padding == Padding::kCircular && span < filter.size.volume()) return span;
    return (filter.window[axis] / 2 + 1) * stride;
  }
  return 0;
}

}  // namespace

/// A task owns a band of one plane's gradient, and goes through all pixels that may reach it.
void run(const MedianFilterScatter& problem) {
  const Filter& filter = problem.filter;
  if (filter.elements() == 0) return;
  const int64_t pixels = filter.size.volume(), reach = reach_of(filter);
  const int64_t bands = ceil_div(pixels, max(kBandPixels, 16 * reach)),
                band = ceil_div(pixels, bands);
  dispatch(FloatTypes{}, problem.out.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    parallel_for(
        filter.planes * bands, filter.elements() * kCostPerPixel,
        [&] { return Buffer<double>(band + 1); },
        [&](int64_t task, Buffer<double>& buffer) {
          const int64_t plane = task / bands, first = task % bands * band,
                        size = min(band, pixels - first);
          const T* dy = filter.plane_of<T>(problem.first, plane);
          const int64_t* sources = filter.plane_of<int64_t>(problem.second, plane);
          // The last sum takes what belongs to other bands.
          double* sums = buffer.data();
          std::fill_n(sums, size + 1, 0.0);
          const auto add = [&](int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; ++i) {
              sums[min<uint64_t>(static_cast<uint64_t>(sources[i]) - first, size)] += widen(dy[i]);
            }
          };
          const int64_t begin = first - reach, end = first + size + reach;
          add(0, clamp<int64_t>(end - pixels, 0, max<int64_t>(begin, 0)));
          add(max<int64_t>(begin, 0), min(end, pixels));
          add(max(begin + pixels, end), pixels);
          T* dx = problem.out.as<T>().data + plane * pixels + first;
          for_each_vector<T>(0, size, [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
            using Wide = VecN<double, kLanes<T>>;
            store(dx + i, __builtin_convertvector(load_raw<Wide>(sums + i, lanes), Vec<T>), lanes);
          });
        });
  });
}

void run(const MedianFilterGather& problem) {
  const Filter& filter = problem.filter;
  const int64_t pixels = filter.size.volume(), bands = ceil_div(pixels, kBandPixels);
  dispatch_bits(FloatTypes{}, problem.out.type, [&](auto tag, KeyFormat) {
    using Bits = TypeOf<decltype(tag)>;
    parallel_for(filter.planes * bands, filter.elements() * kCostPerPixel, [&](int64_t task) {
      const int64_t plane = task / bands, first = task % bands * kBandPixels;
      const Bits* from = filter.plane_of<Bits>(problem.first, plane);
      const int64_t* sources = filter.plane_of<int64_t>(problem.second, plane);
      Bits* to = problem.out.as<Bits>().data + plane * pixels;
      for (int64_t i = first; i < min(first + kBandPixels, pixels); ++i) {
        to[i] = 0 <= sources[i] && sources[i] < pixels ? from[sources[i]] : 0;
      }
    });
  });
}

}  // namespace ms_ops::median_filter::MS_OPS_ISA
