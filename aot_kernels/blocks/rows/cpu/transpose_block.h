// A block of a matrix, transposed in squares in registers.
#pragma once

#include "common/math/transpose.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

/// `from` has `rows` and `columns`. The two types have one compute type.
template <class T, class To>
void transpose_block(const T* from, int64_t from_stride, To* to, int64_t to_stride, int64_t rows,
                     int64_t columns) {
  for_each_vector<T>(0, rows, [&](int64_t row, auto row_lanes) {
    for_each_vector<T>(0, columns, [&](int64_t column, auto column_lanes) {
      constexpr bool kAllRows = std::is_same_v<decltype(row_lanes), Whole>,
                     kAllColumns = std::is_same_v<decltype(column_lanes), Whole>;
      Vec<T> square[kLanes<T>];
      MS_OPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) {
        const int64_t read = kAllRows ? row + i : min(row + i, rows - 1);
        square[i] = load(from + read * from_stride + column, column_lanes);
      }
      transpose_squares(square);
      MS_OPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) {
        if (kAllColumns || column + i < columns) {
          store(to + (column + i) * to_stride + row, square[i], row_lanes);
        }
      }
    });
  });
}

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
