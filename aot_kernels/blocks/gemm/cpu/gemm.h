// One thread's matrix product: out = scale * A Bᵀ + addend, for A (M, K) and B (N, K).
//
// A long sum does not drift. K is cut into float64 chunks, which are summed in the operands' type
// and added up in float64. The order of a result's sum depends only on K and the method.
#pragma once

#include <functional>

#include "common/cpu/buffer.h"
#include "common/math/math.h"

namespace ms_ops::gemm::MS_OPS_ISA {

/// One of the two strides is 1.
template <class T>
struct MatrixView {
  const T* data = nullptr;
  int64_t row_stride = 0, column_stride = 1;

  MatrixView from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

/// The tile of results that the panels methods keep in registers.
inline constexpr int kTileRows = 6, kTileVectors = kVectorRegisters / 8;
template <class T>
inline constexpr int kTileColumns = kTileVectors * kLanes<T>;

/// The panels methods sum up to this many terms in registers.
inline constexpr int64_t kMaxKc = kLongestNarrowSum;

/// `rows` rows and `kc` columns of a matrix, packed into panels of up to kWidth rows. A panel is an
/// array (kc, width), so a vector holds neighbouring rows.
template <class T, int kWidth = kTileColumns<T>>
struct Panels {
  T* data;
  int64_t rows, kc;

  /// Of the panel that starts at row `first`: whole vectors.
  int64_t width(int64_t first) const {
    return min<int64_t>(kWidth, round_up(rows - first, kLanes<T>));
  }
  MS_OPS_INLINE T* at(uint64_t row, int64_t column) const {
    const int64_t first = row / kWidth * kWidth;
    return data + first * kc + column * width(first) + (row - first);
  }
};

/// No size is 0.
template <class T>
struct Gemm {
  int64_t m, n, k;
  MatrixView<T> a, b;
  T* out;
  int64_t out_stride;
  /// With no data, nothing. A bias has a row stride of 0, and `out` itself accumulates. The column
  /// stride is 1, or with kPanels also 0.
  MatrixView<T> addend = {};
  T scale = 1;
  /// For a B that is not in memory as a matrix, such as a convolution's windows, with kPanels. It
  /// is given the first of the columns to pack, and must fill whole vectors. Beyond the last row,
  /// any value will do.
  std::function<void(const Panels<T>&, int64_t)> pack_b = nullptr;
  /// For an A or B that is made piece by piece, with either panels method. Each is given the first
  /// column and the number of columns, at most kMaxKc, and returns a view of just those.
  std::function<MatrixView<T>(int64_t, int64_t)> columns_of_a = nullptr, columns_of_b = nullptr;
};

enum class Method {
  /// Goto's algorithm: B is packed, and each element of A is broadcast against its panels.
  kPanels,
  /// Each result is a dot product with K across the lanes. Nothing is copied, which suits a small M
  /// or N. Both column strides must be 1.
  kDots,
  /// kPanels on the transposed product: it packs an A of few rows, and reads B in place.
  kSwappedPanels,
};

/// The largest N whose packed B stays in the L2 cache.
template <class T>
int64_t max_panel_columns(int64_t k);

/// A thread's scratch, for products of up to the given sizes.
template <class T>
class Multiplier {
 public:
  Multiplier(Method method, int64_t m, int64_t n, int64_t k);
  void operator()(const Gemm<T>& gemm);

 private:
  void multiply_in_chunks(const Gemm<T>& gemm);

  Method method_;
  Buffer<T> panels_, swapped_;
  Buffer<double> totals_;
};

}  // namespace ms_ops::gemm::MS_OPS_ISA
