#include "common/cpu/streaming.h"
#include "dense/cpu/block.h"

namespace ms_ops::dense::MS_OPS_ISA {
namespace {

// A tile is up to kNarrow lines of the factor that has fewer, against kWide lines of the other.
constexpr int kNarrow = kVectorRegisters == 32 ? 6 : 3, kWide = 4;

/// Calls `put(narrow line, wide line, dot product)` for one tile.
template <int kLines, class T, class Put>
MS_OPS_INLINE void multiply_tile(Lines<T> narrow, Lines<T> wide, int wide_lines, int64_t depth,
                                 Put put) {
  // Lines beyond the edge repeat the last one, and their results are dropped.
  const T* lines[kWide];
  MS_OPS_UNROLL
  for (int j = 0; j < kWide; ++j) lines[j] = wide.from(min(j, wide_lines - 1), 0).data;
  constexpr int64_t kSpan = kLongestNarrowSum * kLanes<T>;
  const int64_t next_tile = kWide * wide.line_stride * sizeof(T);
  double totals[kLines][kWide] = {};
  for (int64_t begin = 0; begin < depth; begin += kSpan) {
    Vec<T> sums[kLines][kWide] = {};
    const int64_t end = min(begin + kSpan, depth);
    for_each_vector<T>(begin, end, [&](int64_t step, auto lanes) MS_OPS_LAMBDA {
      Vec<T> shared[kLines];
      MS_OPS_UNROLL
      for (int i = 0; i < kLines; ++i) shared[i] = load(narrow.from(i, 0).data + step, lanes);
      MS_OPS_UNROLL
      for (int j = 0; j < kWide; ++j) {
        prefetch(lines[j] + step, next_tile);
        const Vec<T> own = load(lines[j] + step, lanes);
        MS_OPS_UNROLL
        for (int i = 0; i < kLines; ++i) sums[i][j] = mul_add(shared[i], own, sums[i][j]);
      }
    });
    MS_OPS_UNROLL
    for (int i = 0; i < kLines; ++i) {
      MS_OPS_UNROLL
      for (int j = 0; j < kWide; ++j) totals[i][j] += sum_lanes(sums[i][j]);
    }
  }
  for (int i = 0; i < kLines; ++i) {
    for (int j = 0; j < wide_lines; ++j) put(i, j, totals[i][j]);
  }
}

}  // namespace

template <class T>
void multiply_by_dots(const Block<T>& block) {
  const bool has_few_rows = block.rows <= block.columns;
  const Lines<T> narrow = has_few_rows ? block.left : block.right;
  const Lines<T> wide = has_few_rows ? block.right : block.left;
  const int64_t narrow_lines = min(block.rows, block.columns);
  const int64_t wide_lines = max(block.rows, block.columns);
  const int64_t narrow_step = balanced_step(narrow_lines, kNarrow);
  for (int64_t first_wide = 0; first_wide < wide_lines; first_wide += kWide) {
    for (int64_t first_narrow = 0; first_narrow < narrow_lines; first_narrow += narrow_step) {
      const auto put = [&](int i, int j, double sum) MS_OPS_LAMBDA {
        const int64_t row = has_few_rows ? first_narrow + i : first_wide + j;
        const int64_t column = has_few_rows ? first_wide + j : first_narrow + i;
        block.out[row * block.out_stride + column] = block.bias ? sum + block.bias[column] : sum;
      };
      dispatch_count<kNarrow>(min(narrow_lines - first_narrow, narrow_step), [&](auto n) {
        multiply_tile<n>(narrow.from(first_narrow, 0), wide.from(first_wide, 0),
                         min<int64_t>(wide_lines - first_wide, kWide), block.depth, put);
      });
    }
  }
}

template void multiply_by_dots(const Block<float>&);
template void multiply_by_dots(const Block<double>&);

}  // namespace ms_ops::dense::MS_OPS_ISA
