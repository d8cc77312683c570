#include "blocks/gemm/cpu/microkernels.h"
#include "common/cpu/streaming.h"

namespace ms_ops::gemm::MS_OPS_ISA {
namespace {

// A tile is up to kNarrow rows of the matrix that has fewer, against kWide rows of the other.
constexpr int kNarrow = kVectorRegisters == 32 ? 6 : 3, kWide = 4;

/// Calls `put(narrow row, wide row, dot product)` for one tile.
template <int kRows, class T, class Put>
MS_OPS_INLINE void multiply_tile(MatrixView<T> narrow, MatrixView<T> wide, int wide_rows, int64_t k,
                                 Put put) {
  // Rows beyond the edge repeat the last one, and their results are dropped.
  const T* rows[kWide];
  MS_OPS_UNROLL
  for (int j = 0; j < kWide; ++j) rows[j] = wide.from(min(j, wide_rows - 1), 0).data;
  constexpr int64_t kFloat64Chunk = kLongestNarrowSum * kLanes<T>;
  const int64_t next_tile = kWide * wide.row_stride * sizeof(T);
  // Memory serves one stream faster than several, which counts where there is little arithmetic.
  const bool in_order = kRows <= 2 && wide.row_stride == k;
  double totals[kRows][kWide] = {};
  for (int64_t begin = 0; begin < k; begin += kFloat64Chunk) {
    Vec<T> sums[kRows][kWide] = {};
    const int64_t end = min(begin + kFloat64Chunk, k);
    for_each_vector<T>(begin, end, [&](int64_t step, auto lanes) MS_OPS_LAMBDA {
      Vec<T> shared[kRows];
      MS_OPS_UNROLL
      for (int i = 0; i < kRows; ++i) shared[i] = load(narrow.from(i, 0).data + step, lanes);
      MS_OPS_UNROLL
      for (int j = 0; j < kWide; ++j) {
        const int64_t read = step * kWide + j * kLanes<T>;
        in_order ? prefetch(rows[0], next_tile + read * sizeof(T))
                 : prefetch(rows[j] + step, next_tile);
        const Vec<T> own = load(rows[j] + step, lanes);
        MS_OPS_UNROLL
        for (int i = 0; i < kRows; ++i) sums[i][j] = mul_add(shared[i], own, sums[i][j]);
      }
    });
    MS_OPS_UNROLL
    for (int i = 0; i < kRows; ++i) {
      MS_OPS_UNROLL
      for (int j = 0; j < kWide; ++j) totals[i][j] += sum_lanes(sums[i][j]);
    }
  }
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < wide_rows; ++j) put(i, j, totals[i][j]);
  }
}

}  // namespace

template <class T>
void multiply_by_dots(const Gemm<T>& gemm) {
  const bool a_is_narrow = gemm.m <= gemm.n;
  const MatrixView<T> narrow = a_is_narrow ? gemm.a : gemm.b;
  const MatrixView<T> wide = a_is_narrow ? gemm.b : gemm.a;
  const int64_t narrow_rows = min(gemm.m, gemm.n);
  const int64_t wide_rows = max(gemm.m, gemm.n);
  const int64_t narrow_step = balanced_step(narrow_rows, kNarrow);
  for (int64_t first_wide = 0; first_wide < wide_rows; first_wide += kWide) {
    for (int64_t first_narrow = 0; first_narrow < narrow_rows; first_narrow += narrow_step) {
      const auto put = [&](int i, int j, double sum) MS_OPS_LAMBDA {
        const int64_t row = a_is_narrow ? first_narrow + i : first_wide + j;
        const int64_t column = a_is_narrow ? first_wide + j : first_narrow + i;
        sum *= gemm.scale;
        gemm.out[row * gemm.out_stride + column] =
            gemm.addend.data ? sum + *gemm.addend.from(row, column).data : sum;
      };
      dispatch_count<kNarrow>(min(narrow_rows - first_narrow, narrow_step), [&](auto n) {
        multiply_tile<n>(narrow.from(first_narrow, 0), wide.from(first_wide, 0),
                         min<int64_t>(wide_rows - first_wide, kWide), gemm.k, put);
      });
    }
  }
}

template void multiply_by_dots(const Gemm<float>&);
template void multiply_by_dots(const Gemm<double>&);

}  // namespace ms_ops::gemm::MS_OPS_ISA
