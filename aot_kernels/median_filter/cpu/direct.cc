// The `direct` path, for 3x3 windows. Their network is so short that converting pixels to keys and
// back would take longer. So it compares the pixels themselves, where they lie. That goes wrong
// only for a NaN, and at the first one it gives up.

#include <atomic>
#include <vector>

#include "common/cpu/parallel.h"
#include "median_filter/cpu/paths.h"
#include "median_filter/fixed_window.h"

namespace ms_ops::median_filter::MS_OPS_ISA {
namespace {

using Window = FixedWindow<1, 3, 3>;
using DirectTypes = TypeList<float, double, uint8_t, int16_t, uint16_t>;

/// Window::kPixels rows of outputs, and the padded rows that they read.
template <class T>
struct Strip {
  const T* rows[Window::kRows];
  T* out[Window::kPixels];
};

/// Filters a vector of columns, or with V = T one column. Returns where its own pixels are NaN.
template <class V, class T, class Read>
MS_OPS_INLINE auto filter_columns(const Strip<T>& strip, int64_t x, Read read) {
  decltype(V{} != V{}) is_nan{};
  Window::filter<V>(
      [&](int, int row, int column) MS_OPS_LAMBDA {
        const V pixels = read(strip.rows[row], column);
        if (column == 1 && row > 0 && row <= Window::kPixels) is_nan |= pixels != pixels;
        return pixels;
      },
      [&](int pixel, V median, V) MS_OPS_LAMBDA {
        // Adding 0 turns -0.0 into 0.0, as keys do.
        store_raw(strip.out[pixel] + x, static_cast<V>(median + T{0}));
      });
  return is_nan;
}

/// Returns false if it met a NaN.
template <class T>
bool filter_strip(const Filter& filter, const Strip<T> strip) {
  const int64_t width = filter.size[kWidth], last = width - 1 - kLanes<T>;
  const int64_t ahead = Window::kPixels * width * sizeof(T);
  MaskOf<Vec<T>> is_nan{};
  for (int64_t next = 1; next < width - 1; next += kLanes<T>) {
    const int64_t x = min(next, last);
    is_nan |= filter_columns<Vec<T>>(strip, x, [&](const T* row, int column) MS_OPS_LAMBDA {
      return load(row + x + column - 1);
    });
    MS_OPS_UNROLL
    for (int pixel = 0; pixel < Window::kPixels; ++pixel) {
      prefetch(strip.rows[pixel + 2] + x, ahead);
      prefetch(strip.out[pixel] + x, ahead);
    }
  }
  bool has_nan = std::is_floating_point_v<T> && any_lane(is_nan);
  for (const int64_t x : {int64_t{0}, width - 1}) {
    const int64_t columns[] = {filter.source(kWidth, x), x, filter.source(kWidth, x + 2)};
    has_nan |= filter_columns<T>(strip, x, [&](const T* row, int column) MS_OPS_LAMBDA {
      return columns[column] == kNoSource ? T{0} : row[columns[column]];
    });
  }
  return !has_nan;
}

template <class T>
bool filter_all(const Problem& problem) {
  constexpr int64_t kPixelsPerTask = 64 << 10;
  const Filter& filter = problem.filter;
  const int64_t width = filter.size[kWidth];
  const Blocks blocks(filter,
                      {{1, round_up(ceil_div(kPixelsPerTask, width), Window::kPixels), width}});
  const std::vector<T> zeros(width);
  std::atomic<bool> has_nan{false};
  parallel_for(
      blocks.count(), 4 * filter.elements() * sizeof(T), [&] { return std::vector<T>(width); },
      [&](int64_t task, std::vector<T>& discarded) {
        const Block own = blocks[task];
        const int64_t z = own.origin[kDepth], end = own.origin[kHeight] + own.extent[kHeight];
        const T* plane = filter.plane_of<T>(problem.first, own.plane);
        T* out = problem.out.as<T>().data + own.plane * filter.size.volume();
        for (int64_t y = own.origin[kHeight]; y < end && !has_nan; y += Window::kPixels) {
          Strip<T> strip;
          for (int row = 0; row < Window::kRows; ++row) {
            const int64_t source = filter.source_row(z, min(y + row, end + 1));
            strip.rows[row] = source == kNoSource ? zeros.data() : plane + source;
          }
          for (int row = 0; row < Window::kPixels; ++row)
            strip.out[row] = y + row < end ? out + filter.offset(z, y + row, 0) : discarded.data();
          if (!filter_strip(filter, strip)) has_nan = true;
        }
      });
  return !has_nan;
}

template <class... Each>
int lanes_if_listed(TypeList<Each...>, DType type) {
  return ((type == kTypeOf<Each> ? kLanes<Each> : 0) + ...);
}

}  // namespace

bool fits_direct(const Problem& problem) {
  constexpr int64_t kMaxWidth = 1 << 20;
  const int lanes = lanes_if_listed(DirectTypes{}, problem.first.type);
  const int64_t width = problem.filter.size[kWidth];
  return Window::is(problem.filter.window) && lanes > 0 && lanes + 2 <= width && width <= kMaxWidth;
}

bool try_filter_direct(const Problem& problem) {
  bool is_done = false;
  dispatch(DirectTypes{}, problem.first.type,
           [&](auto tag) { is_done = filter_all<TypeOf<decltype(tag)>>(problem); });
  return is_done;
}

}  // namespace ms_ops::median_filter::MS_OPS_ISA
