// The `fixed_window` path on a GPU: a thread takes a few pixels of one column.

#include "common/cuda/divisor.cuh"
#include "median_filter/cuda/paths.cuh"
#include "median_filter/fixed_window.h"

namespace ms_ops::median_filter::cuda {
namespace {

constexpr int kThreads = 128;

using Windows =
    TypeList<FixedWindow<1, 1, 3>, FixedWindow<1, 1, 5>, FixedWindow<1, 1, 7>, FixedWindow<1, 3, 3>,
             FixedWindow<1, 5, 5>, FixedWindow<1, 7, 7>, FixedWindow<3, 3, 3>>;

/// Whether a thread has the registers.
constexpr bool fits(int area, int key_bytes) { return area * key_bytes <= 27 * 8; }

struct Work {
  Problem problem;
  KeyFormat format;
  Divisor<int64_t> columns, strips, slices;
  int64_t threads;
};

/// A thread's pixels, and all that their windows read.
template <class Bits, int kZ, int kY, int kX>
struct Strip {
  using Window = FixedWindow<kZ, kY, kX>;

  int64_t plane, z, top, x;
  bool is_inside;
  KeyOf<Bits> keys[kZ][Window::kRows][kX];

  __device__ __forceinline__ Strip(const Work& work, int64_t thread) {
    const Filter& filter = work.problem.filter;
    const auto in_row = work.columns.divide(thread), in_slice = work.strips.divide(in_row.quotient);
    const auto in_plane = work.slices.divide(in_slice.quotient);
    plane = in_plane.quotient;
    z = in_plane.remainder;
    top = in_slice.remainder * Window::kPixels;
    x = in_row.remainder;
    is_inside = filter.is_inside(kDepth, z, kZ) && filter.is_inside(kHeight, top, Window::kRows) &&
                filter.is_inside(kWidth, x, kX);
    const Bits* input = filter.plane_of<Bits>(work.problem.first, plane);
    if (is_inside) {
      const Bits* corner = input + filter.offset(z - kZ / 2, top - kY / 2, x - kX / 2);
      read([&](int slice, int row) { return filter.offset(slice, row, 0); },
           [&](int64_t row, int i) { return corner[row + i]; });
    } else {
      int64_t columns[kX];
      MS_OPS_UNROLL
      for (int i = 0; i < kX; ++i) columns[i] = filter.source(kWidth, x + i);
      read([&](int slice, int row) { return filter.source_row(z + slice, top + row); },
           [&](int64_t row, int i) {
             return (row | columns[i]) < 0 ? Bits{} : input[row + columns[i]];
           });
    }
    // Every load has started before the first is waited for.
    MS_OPS_UNROLL
    for (int i = 0; i < kZ * Window::kRows * kX; ++i) {
      auto& key = keys[i / kX / Window::kRows][i / kX % Window::kRows][i % kX];
      key = work.format.key(key);
    }
  }

 private:
  template <class RowAt, class PixelAt>
  __device__ __forceinline__ void read(RowAt row_at, PixelAt pixel_at) {
    MS_OPS_UNROLL
    for (int line = 0; line < kZ * Window::kRows; ++line) {
      const int slice = line / Window::kRows, row = line % Window::kRows;
      const int64_t start = row_at(slice, row);
      MS_OPS_UNROLL
      for (int i = 0; i < kX; ++i) keys[slice][row][i] = pixel_at(start, i);
    }
  }
};

template <class Bits, int kZ, int kY, int kX>
__global__ void __launch_bounds__(kThreads, 2) window_kernel(Work work, Bits* out) {
  using Key = KeyOf<Bits>;
  const Filter& filter = work.problem.filter;
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (thread >= work.threads) return;
  const Strip<Bits, kZ, kY, kX> strip(work, thread);
  out += strip.plane * filter.size.volume() + filter.offset(strip.z, strip.top, strip.x);
  FixedWindow<kZ, kY, kX>::template filter<Key>(
      [&](int slice, int row, int i) { return strip.keys[slice][row][i]; },
      [&](int pixel, Key median, Key largest) {
        if (strip.top + pixel >= filter.size[kHeight]) return;
        const bool is_nan = work.format.has_nan() && largest == static_cast<Key>(work.format.top);
        out[pixel * filter.size[kWidth]] =
            static_cast<Bits>(work.format.bits(is_nan ? largest : median));
      });
}

/// Looks for each median among its window's keys.
template <class Bits, int kZ, int kY, int kX>
__global__ void __launch_bounds__(kThreads, 2) sources_kernel(Work work, int64_t* out) {
  using Window = FixedWindow<kZ, kY, kX>;
  const Filter& filter = work.problem.filter;
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (thread >= work.threads) return;
  const Strip<Bits, kZ, kY, kX> strip(work, thread);
  const Bits* medians = filter.plane_of<Bits>(work.problem.second, strip.plane);
  out += strip.plane * filter.size.volume();
  int64_t own = filter.offset(strip.z, strip.top, strip.x);
  MS_OPS_UNROLL
  for (int pixel = 0; pixel < Window::kPixels; ++pixel, own += filter.size[kWidth]) {
    if (strip.top + pixel >= filter.size[kHeight]) return;
    const auto median = work.format.key(KeyOf<Bits>{medians[own]});
    const unsigned tap = tap_of_median(median, Window::kArea, work.format, [&](auto take) {
      MS_OPS_UNROLL
      for (int i = 0; i < Window::kArea; ++i)
        take(strip.keys[i / kX / kY][pixel + i / kX % kY][i % kX]);
    });
    const int slice = tap / kX / kY, row = tap / kX % kY, column = tap % kX;
    out[own] = strip.is_inside ? own + filter.offset(slice - kZ / 2, row - kY / 2, column - kX / 2)
                               : joined(filter.source_row(strip.z + slice, strip.top + pixel + row),
                                        filter.source(kWidth, strip.x + column));
  }
}

template <class Bits, bool kWantsSources, int kZ, int kY, int kX>
void launch_if_it_is(FixedWindow<kZ, kY, kX> window, const Problem& problem,
                     const KeyFormat& format, Stream& stream) {
  if constexpr (fits(kZ * kY * kX, sizeof(KeyOf<Bits>))) {
    const Filter& filter = problem.filter;
    if (!window.is(filter.window)) return;
    const auto [depth, height, width] = filter.size.of;
    const int64_t strips = ceil_div(height, +window.kPixels);
    const Work work{problem,
                    format,
                    Divisor<int64_t>(width),
                    Divisor<int64_t>(strips),
                    Divisor<int64_t>(depth),
                    filter.planes * depth * strips * width};
    const Grid grid{ceil_div(work.threads, kThreads), kThreads};
    if constexpr (kWantsSources) {
      stream.launch(sources_kernel<Bits, kZ, kY, kX>, grid, work, problem.out.as<int64_t>().data);
    } else {
      stream.launch(window_kernel<Bits, kZ, kY, kX>, grid, work, problem.out.as<Bits>().data);
    }
  }
}

template <class... Each>
bool is_among(TypeList<Each...>, const Problem& problem) {
  const int key_bytes = max(element_bytes(problem.first.type), 4);
  return ((Each::is(problem.filter.window) && fits(Each::kArea, key_bytes)) || ...);
}

template <class Bits, bool kWantsSources, class... Each>
void launch_among(TypeList<Each...>, const Problem& problem, const KeyFormat& format,
                  Stream& stream) {
  (launch_if_it_is<Bits, kWantsSources>(Each{}, problem, format, stream), ...);
}

}  // namespace

bool is_fixed_window(const Problem& problem) { return is_among(Windows{}, problem); }

void filter_fixed_window(const Problem& problem, Stream& stream) {
  dispatch_bits(AllTypes{}, problem.first.type, [&](auto tag, const KeyFormat& format) {
    launch_among<TypeOf<decltype(tag)>, false>(Windows{}, problem, format, stream);
  });
}

void find_sources_in_fixed_window(const Problem& problem, Stream& stream) {
  dispatch_bits(FloatTypes{}, problem.first.type, [&](auto tag, const KeyFormat& format) {
    launch_among<TypeOf<decltype(tag)>, true>(Windows{}, problem, format, stream);
  });
}

}  // namespace ms_ops::median_filter::cuda
