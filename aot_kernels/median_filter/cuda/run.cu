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
  Divisor<int32_t> window_columns, window_rows;

  explicit Pixels(const Problem& call)
      : problem(call), per_plane(call.filter.size.volume()), columns(call.filter.size[kWidth]),
        rows(call.filter.size[kHeight]), window_columns(call.filter.window[kWidth]),
        window_rows(call.filter.window[kHeight]) {}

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
  const int depth = filter.window[kDepth], height = filter.window[kHeight],
            width = filter.window[kWidth];
  const auto median = key_at(
      format, filter.plane_of<Bits>(pixels.problem.second, in_plane.quotient), in_plane.remainder);
  // `row_at` and `column_at` give what the window's rows and columns read.
  const auto find = [&](auto row_at, auto column_at, auto is_inside) {
    const auto join = [&](int64_t row, int64_t column) {
      return is_inside ? row + column : joined(row, column);
    };
    const auto tap =
        static_cast<int>(tap_of_median(median, depth * height * width, format, [&](auto take) {
          MS_OPS_NO_UNROLL
          for (int slice = 0; slice < depth; ++slice) {
            MS_OPS_NO_UNROLL
            for (int line = 0; line < height; ++line) {
              const int64_t row = row_at(slice, line);
              MS_OPS_NO_UNROLL
              for (int i = 0; i < width; ++i) {
                const int64_t at = join(row, column_at(i));
                take(is_inside ? format.key(KeyOf<Bits>{plane[at]}) : key_at(format, plane, at));
              }
            }
          }
        }));
    const auto in_line = pixels.window_columns.divide(tap),
               in_window = pixels.window_rows.divide(in_line.quotient);
    return join(row_at(in_window.quotient, in_window.remainder), column_at(in_line.remainder));
  };
  int64_t source;
  if (filter.is_inside(kDepth, z, depth) && filter.is_inside(kHeight, y, height) &&
      filter.is_inside(kWidth, x, width)) {
    const int64_t corner = in_plane.remainder - filter.offset(depth / 2, height / 2, width / 2);
    source = find([&](int slice, int line) { return corner + filter.offset(slice, line, 0); },
                  [](int i) { return i; }, Constant<true>{});
  } else {
    source = find([&](int slice, int line) { return filter.source_row(z + slice, y + line); },
                  [&](int i) { return filter.source(kWidth, x + i); }, Constant<false>{});
  }
  static_cast<int64_t*>(pixels.problem.out.data)[own_pixel()] = source;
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
  const bool is_compiled = is_fixed_window(problem);
  enum Way { kFixedWindow, kScan, kSliding };
  const Way way = choose_path(
      is_compiled                ? kFixedWindow
      : area <= kMostScannedTaps ? kScan
                                 : kSliding,
      {{"fixed_window", is_compiled}, {"scan", area <= 4 * kMostScannedTaps}, {"sliding"}});
  if (way == kFixedWindow) return find_sources_in_fixed_window(problem, stream);
  if (way == kSliding) return filter_by_sliding(problem, true, stream);
  const Pixels pixels(problem);
  dispatch_bits(FloatTypes{}, problem.first.type, [&](auto tag, const KeyFormat& format) {
    stream.launch(scan_kernel<TypeOf<decltype(tag)>>, pixels.grid(), pixels, format);
  });
}

void run(const MedianFilterScatter& problem, Stream& stream) {
  const Sums kind = choose_sums(problem.deterministic, problem.first.type,
                                problem.filter.window.volume() > kLongestNarrowSum);
  const Pixels pixels(problem);
  dispatch(FloatTypes{}, problem.first.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    scatter<Compute<T>>(stream, kind, problem.out, problem.filter.elements(),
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
