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
  Filter filter;
  KeyFormat format;
  Divisor<int64_t> columns, strips, slices;
  int64_t threads;
};

template <class Bits, int kZ, int kY, int kX>
__global__ void __launch_bounds__(kThreads, 2)
    window_kernel(Work work, const Bits* input, Bits* out) {
  using Key = KeyOf<Bits>;
  using Window = FixedWindow<kZ, kY, kX>;
  const Filter& filter = work.filter;
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (thread >= work.threads) return;
  const auto in_row = work.columns.divide(thread), in_slice = work.strips.divide(in_row.quotient);
  const auto in_plane = work.slices.divide(in_slice.quotient);
  const int64_t z = in_plane.remainder, top = in_slice.remainder * Window::kPixels,
                x = in_row.remainder;
  const int64_t first = in_plane.quotient * filter.size.volume();

  Key pixels[kZ * Window::kRows][kX];
  const auto read = [&](auto row_at, auto pixel_at) {
    MS_OPS_UNROLL
    for (int line = 0; line < kZ * Window::kRows; ++line) {
      const int64_t row = row_at(line / Window::kRows, line % Window::kRows);
      MS_OPS_UNROLL
      for (int i = 0; i < kX; ++i) pixels[line][i] = pixel_at(row, i);
    }
  };
  if (filter.is_inside(kDepth, z, kZ) && filter.is_inside(kHeight, top, Window::kRows) &&
      filter.is_inside(kWidth, x, kX)) {
    const Bits* corner = input + first + filter.offset(z - kZ / 2, top - kY / 2, x - kX / 2);
    read([&](int slice, int row) { return filter.offset(slice, row, 0); },
         [&](int64_t row, int i) { return corner[row + i]; });
  } else {
    int64_t columns[kX];
    MS_OPS_UNROLL
    for (int i = 0; i < kX; ++i) columns[i] = filter.source(kWidth, x + i);
    read([&](int slice, int row) { return filter.source_row(z + slice, top + row); },
         [&](int64_t row, int i) {
           return (row | columns[i]) < 0 ? Bits{} : input[first + row + columns[i]];
         });
  }
  Window::template filter<Key>(
      [&](int slice, int row, int i) {
        return work.format.key(pixels[slice * Window::kRows + row][i]);
      },
      [&](int pixel, Key median, Key largest) {
        if (top + pixel >= filter.size[kHeight]) return;
        const bool is_nan = work.format.has_nan() && largest == static_cast<Key>(work.format.top);
        out[first + filter.offset(z, top + pixel, x)] =
            static_cast<Bits>(work.format.bits(is_nan ? largest : median));
      });
}

template <class Bits, int kZ, int kY, int kX>
void launch_if_it_is(FixedWindow<kZ, kY, kX> window, const Problem& problem,
                     const KeyFormat& format, Stream& stream) {
  if constexpr (fits(kZ * kY * kX, sizeof(KeyOf<Bits>))) {
    const Filter& filter = problem.filter;
    if (!window.is(filter.window)) return;
    const auto [depth, height, width] = filter.size.of;
    const int64_t strips = ceil_div(height, +window.kPixels);
    const Work work{filter,
                    format,
                    Divisor<int64_t>(width),
                    Divisor<int64_t>(strips),
                    Divisor<int64_t>(depth),
                    filter.planes * depth * strips * width};
    stream.launch(window_kernel<Bits, kZ, kY, kX>, {ceil_div(work.threads, kThreads), kThreads},
                  work, problem.first.as<Bits>().data, problem.out.as<Bits>().data);
  }
}

template <class... Each>
bool is_among(TypeList<Each...>, const Problem& problem) {
  const int key_bytes = max(element_bytes(problem.first.type), 4);
  return ((Each::is(problem.filter.window) && fits(Each::kArea, key_bytes)) || ...);
}

template <class Bits, class... Each>
void launch_among(TypeList<Each...>, const Problem& problem, const KeyFormat& format,
                  Stream& stream) {
  (launch_if_it_is<Bits>(Each{}, problem, format, stream), ...);
}

}  // namespace

bool is_fixed_window(const Problem& problem) { return is_among(Windows{}, problem); }

void filter_fixed_window(const Problem& problem, Stream& stream) {
  dispatch_bits(AllTypes{}, problem.first.type, [&](auto tag, const KeyFormat& format) {
    launch_among<TypeOf<decltype(tag)>>(Windows{}, problem, format, stream);
  });
}

}  // namespace ms_ops::median_filter::cuda
