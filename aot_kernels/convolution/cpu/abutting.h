// col2im for windows that cover each element once, as those of an upsampling layer do. Nothing is
// added up, so the result is written in one pass: the taps along a row are interleaved.
#pragma once

#include "common/math/transpose.h"
#include "convolution/cpu/windows.h"

namespace ms_ops::convolution::MS_OPS_ISA {

/// Whether `fold_abutting` can serve.
inline bool has_abutting_windows(const Geometry& geometry) {
  for (const Axis& axis : geometry.axes) {
    const bool abuts = axis.window == axis.stride && axis.dilation == 1;
    if (!abuts || axis.padding != 0 || axis.input != axis.output * axis.stride) return false;
  }
  const int64_t width = geometry.axes[kAxes - 1].window;
  return width == 2 || width == 4;
}

/// Writes `bias` plus element 0 of each of kWidth rows, then element 1 of each, and so on. It may
/// read a whole vector past their ends.
template <int kWidth, class T>
MS_OPS_INLINE void interleave(MatrixView<T> rows, int64_t count, T bias, T* to) {
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    Vec<T> vectors[kWidth];
    MS_OPS_UNROLL
    for (int row = 0; row < kWidth; ++row) vectors[row] = load(rows.from(row, i).data) + bias;
    if constexpr (kWidth == 4) zip_rows<2, kLanes<T>, 1>(vectors);
    zip_rows<1, kLanes<T>, 1>(vectors);
    MS_OPS_UNROLL
    for (int part = 0; part < kWidth; ++part) {
      const int64_t at = i * kWidth + part * kLanes<T>, left = count * kWidth - at;
      if (left >= kLanes<T>) {
        store(to + at, vectors[part]);
      } else if (left > 0) {
        store(to + at, vectors[part], static_cast<int>(left));
      }
    }
  }
}

/// `block` has a row for each tap of one channel, and some columns of outputs, which are numbered
/// through the batch. `plane` is that channel of image 0.
template <class T>
void fold_abutting(const Geometry& geometry, MatrixView<T> block, Range columns, T bias, T* plane,
                   int64_t image_size) {
  const auto [z, y, x] = geometry.axes;
  int64_t row = columns.begin / x.output, column = columns.begin % x.output;
  for (int64_t done = 0, count; done < columns.size; done += count, ++row, column = 0) {
    count = min(x.output - column, columns.size - done);
    const int64_t slice = row / y.output, first_slice = slice % z.output * z.window;
    T* const corner = plane + slice / z.output * image_size + column * x.window +
                      (first_slice * y.input + row % y.output * y.window) * x.input;
    for (int64_t deep = 0, tap = 0; deep < z.window; ++deep) {
      for (int64_t down = 0; down < y.window; ++down, tap += x.window) {
        T* const to = corner + (deep * y.input + down) * x.input;
        x.window == 2 ? interleave<2>(block.from(tap, done), count, bias, to)
                      : interleave<4>(block.from(tap, done), count, bias, to);
      }
    }
  }
}

}  // namespace ms_ops::convolution::MS_OPS_ISA
