// Chooses how medians and their sources are found, and has the kernels with a thread for each
// pixel: the `scan` path, the scatter and the gather.

#include "common/cuda/divisor.cuh"
#include "common/cuda/scatter.cuh"
#include "median_filter/cuda/paths.cuh"

namespace ms_ops::median_filter::cuda {
namespace {

constexpr int kThreads = 256;
/// Up to here, reading a window twice costs less than a pixel's share of a sort.
constexpr int kMostScannedTaps = 49;

struct Pixels {
  Problem problem;
  Divisor<int64_t> per_plane, columns, rows;

  explicit Pixels(const Problem& call)
      : problem(call), per_plane(call.filter.size.volume()), columns(call.filter.size[kWidth]),
        rows(call.filter.size[kHeight]) {}

  Grid grid() const { return {ceil_div(problem.filter.elements(), kThreads), kThreads}; }
};

__device__ __forceinline__ int64_t own_pixel() {
  return int64_t{blockIdx.x} * kThreads + threadIdx.x;
}

/// Looks for each median among its window's taps.
template <class Bits>
__global__ void __launch_bounds__(kThreads, 2) scan_kernel(Pixels pixels, KeyFormat format) {
  const Filter& filter = pixels.problem.filter;
  if (own_pixel() >= filter.elements()) return;
  const auto in_plane = pixels.per_plane.divide(own_pixel());
  const auto in_row = pixels.columns.divide(in_plane.remainder);
  const auto in_slice = pixels.rows.divide(in_row.quotient);
  const int64_t z = in_slice.quotient, y = in_slice.remainder, x = in_row.remainder;
  const Bits* plane = filter.plane_of<Bits>(pixels.problem.first, in_plane.quotient);
  const int height = filter.window[kHeight], width = filter.window[kWidth];
  const bool is_inside = width / 2 <= x && x + width / 2 < filter.size[kWidth];

  const auto median = key_at(
      format, filter.plane_of<Bits>(pixels.problem.second, in_plane.quotient), in_plane.remainder);
  const auto tap =
      static_cast<int>(tap_of_median(median, filter.window.volume(), format, [&](auto take) {
        MS_OPS_NO_UNROLL
        for (int slice = 0; slice < filter.window[kDepth]; ++slice) {
          MS_OPS_NO_UNROLL
          for (int line = 0; line < height; ++line) {
            const int64_t row = filter.source_row(z + slice, y + line);
            if (is_inside && row != kNoSource) {
              const Bits* taps = plane + row + x - width / 2;
              MS_OPS_UNROLL_BY(2)
              for (int i = 0; i < width; ++i) take(format.key(KeyOf<Bits>{taps[i]}));
              continue;
            }
            MS_OPS_NO_UNROLL
            for (int i = 0; i < width; ++i)
              take(key_at(format, plane, joined(row, filter.source(kWidth, x + i))));
          }
        }
      }));
  static_cast<int64_t*>(pixels.problem.out.data)[own_pixel()] =
      joined(filter.source_row(z + tap / width / height, y + tap / width % height),
             filter.source(kWidth, x + tap % width));
}

/// This thread's pixel and its source.
struct Link {
  int64_t plane, pixel, source = kNoSource;

  __device__ __forceinline__ explicit Link(const Pixels& pixels) {
    const auto in_plane = pixels.per_plane.divide(own_pixel());
    plane = in_plane.quotient;
    pixel = in_plane.remainder;
    source = pixels.problem.filter.plane_of<int64_t>(pixels.problem.second, plane)[pixel];
    if (source < 0 || source >= pixels.per_plane.value()) source = kNoSource;
  }
};

template <class T, class Summation>
__global__ void __launch_bounds__(kThreads, 2) scatter_kernel(Pixels pixels, Summation dx) {
  if (own_pixel() >= pixels.problem.filter.elements()) return;
  const Link link(pixels);
  const T* dy = pixels.problem.filter.plane_of<T>(pixels.problem.first, link.plane);
  if (link.source != kNoSource)
    dx.add(own_pixel() - link.pixel + link.source, widen(dy[link.pixel]));
}

template <class Bits>
__global__ void __launch_bounds__(kThreads, 2) gather_kernel(Pixels pixels) {
  if (own_pixel() >= pixels.problem.filter.elements()) return;
  const Link link(pixels);
  const Bits* from = pixels.problem.filter.plane_of<Bits>(pixels.problem.first, link.plane);
  static_cast<Bits*>(pixels.problem.out.data)[own_pixel()] =
      link.source == kNoSource ? 0 : from[link.source];
}

Sums choose_sums(const MedianFilterScatter& problem) {
  if (problem.deterministic) return Sums::kFixedPoint;
  if (problem.first.type == DType::kFloat64) return Sums::kFloat64;
  const bool may_drift = problem.filter.window.volume() > kLongestNarrowSum;
  return choose_path(may_drift ? Sums::kFloat64 : Sums::kFloat32,
                     {{"float32_sums", !may_drift}, {"float64_sums"}});
}

}  // namespace

void run(const MedianFilter& problem, Stream& stream) {
  if (problem.filter.elements() == 0) return;
  const bool is_compiled = is_fixed_window(problem);
  const bool slides = choose_path(!is_compiled, {{"fixed_window", is_compiled}, {"sliding"}});
  slides ? filter_by_sliding(problem, false, stream) : filter_fixed_window(problem, stream);
}

void run(const MedianFilterSources& problem, Stream& stream) {
  if (problem.filter.elements() == 0) return;
  const int area = problem.filter.window.volume();
  if (choose_path(area > kMostScannedTaps, {{"scan", area <= 4 * kMostScannedTaps}, {"sliding"}})) {
    return filter_by_sliding(problem, true, stream);
  }
  const Pixels pixels(problem);
  dispatch_bits(FloatTypes{}, problem.first.type, [&](auto tag, const KeyFormat& format) {
    stream.launch(scan_kernel<TypeOf<decltype(tag)>>, pixels.grid(), pixels, format);
  });
}

void run(const MedianFilterScatter& problem, Stream& stream) {
  const Pixels pixels(problem);
  dispatch(FloatTypes{}, problem.first.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    scatter<Compute<T>>(stream, choose_sums(problem), problem.out, problem.filter.elements(),
                        problem.filter.window.volume(), [&](auto sums) {
                          stream.launch(scatter_kernel<T, decltype(sums)>, pixels.grid(), pixels,
                                        sums);
                        });
  });
}

void run(const MedianFilterGather& problem, Stream& stream) {
  const Pixels pixels(problem);
  dispatch_bits(FloatTypes{}, problem.first.type, [&](auto tag, const KeyFormat&) {
    stream.launch(gather_kernel<TypeOf<decltype(tag)>>, pixels.grid(), pixels);
  });
}

}  // namespace ms_ops::median_filter::cuda
