// The `fixed_window` path on the CPU, with neighbouring columns in the lanes. A task goes down a
// block of one slice. It keeps the rows that it still needs as keys, and reads each of them once.

#include "median_filter/fixed_window.h"

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "median_filter/cpu/paths.h"

namespace ms_ops::median_filter::MS_OPS_ISA {
namespace {

using Windows = TypeList<FixedWindow<1, 3, 3>, FixedWindow<1, 5, 5>, FixedWindow<1, 7, 7>,
                         FixedWindow<3, 3, 3>>;

/// From padded rows of keys, indexed by row and then by slice, to rows of keys.
template <class Bits>
using RowFilter = void (*)(Bits* const* padded, int width, Bits* medians, int pitch);

template <class Bits, bool kHasNan, int kZ, int kY, int kX>
void filter_rows(Bits* const* padded, int width, Bits* medians, int pitch) {
  using Window = FixedWindow<kZ, kY, kX>;
  using V = Vec<Bits>;
  const Bits* rows[Window::kRows * kZ];
  std::copy_n(padded, Window::kRows * kZ, rows);
  for (int x = 0; x < width; x += kLanes<Bits>) {
    Window::template filter<V>([&](int z, int row, int column)
                                   MS_OPS_LAMBDA { return load(rows[row * kZ + z] + x + column); },
                               [&](int pixel, V median, V largest) MS_OPS_LAMBDA {
                                 if (kHasNan) median = largest == kHighest<Bits> ? largest : median;
                                 store(medians + pixel * pitch + x, median);
                               });
  }
}

template <class Bits>
struct Variant {
  int pixels;
  RowFilter<Bits> without_nan, with_nan;
};

template <class Bits, int kZ, int kY, int kX>
Variant<Bits> variant_of(FixedWindow<kZ, kY, kX> window) {
  // No type of one byte has a NaN.
  return {window.kPixels, filter_rows<Bits, false, kZ, kY, kX>,
          filter_rows<Bits, (sizeof(Bits) > 1), kZ, kY, kX>};
}

template <class Bits, class... Each>
Variant<Bits> find_variant(TypeList<Each...>, const Extent& window) {
  Variant<Bits> found{};
  ((found = Each::is(window) ? variant_of<Bits>(Each{}) : found), ...);
  return found;
}

}  // namespace

bool is_fixed_window(const Extent& window) {
  return find_variant<int8_t>(Windows{}, window).pixels > 0;
}

template <class Bits>
void filter_fixed_window(const Problem& problem, const Rows<Bits>& rows) {
  constexpr int kMostWidth = 2048 / sizeof(Bits), kBlockHeight = 64, kMostLines = 12;
  const Filter& filter = problem.filter;
  const Variant<Bits> variant = find_variant<Bits>(Windows{}, filter.window);
  const int slices = filter.window[kDepth], kept = filter.window[kHeight] - 1;
  const int lines = (kept + variant.pixels) * slices;
  const Point block{
      {1, kBlockHeight,
       round_up(ceil_div(filter.size[kWidth], ceil_div(filter.size[kWidth], kMostWidth)),
                kLanes<Bits>)}};
  const Blocks blocks(filter, block);
  const auto pitch =
      static_cast<int>(round_up(block[kWidth] + filter.window[kWidth], kLanes<Bits>));
  parallel_for(
      blocks.count(), filter.elements() * sizeof(Bits) * filter.window.volume() / 2,
      [&] {
        // Lanes past a row's end are computed too, and ignored.
        Buffer<Bits> buffer((lines + variant.pixels) * pitch);
        std::fill_n(buffer.data(), (lines + variant.pixels) * pitch, Bits{});
        return buffer;
      },
      [&](int64_t task, Buffer<Bits>& buffer) {
        const Block own = blocks[task];
        const auto [z, top, left] = own.origin.of;
        const Bits* plane = filter.plane_of<Bits>(problem.first, own.plane);
        Bits* out = problem.out.as<Bits>().data + own.plane * filter.size.volume();
        Bits* medians = buffer.data();
        Bits* padded[kMostLines];
        for (int line = 0; line < lines; ++line)
          padded[line] = medians + (variant.pixels + line) * pitch;
        const int width = own.extent[kWidth];
        bool has_nan = false;
        for (int y = 0; y < own.extent[kHeight]; y += variant.pixels) {
          std::rotate(padded, padded + variant.pixels * slices, padded + lines);
          for (int line = y == 0 ? 0 : kept * slices; line < lines; ++line) {
            has_nan |= rows.read_padded(plane, z + line % slices, top + y + line / slices, left,
                                        width + filter.window[kWidth] - 1, padded[line]);
          }
          (has_nan ? variant.with_nan : variant.without_nan)(padded, width, medians, pitch);
          for (int pixel = 0; pixel < min(variant.pixels, own.extent[kHeight] - y); ++pixel) {
            rows.write(medians + pixel * pitch, width,
                       out + filter.offset(z, top + y + pixel, left));
          }
        }
      });
}

template void filter_fixed_window(const Problem&, const Rows<int8_t>&);
template void filter_fixed_window(const Problem&, const Rows<int16_t>&);
template void filter_fixed_window(const Problem&, const Rows<int32_t>&);
template void filter_fixed_window(const Problem&, const Rows<int64_t>&);

}  // namespace ms_ops::median_filter::MS_OPS_ISA
