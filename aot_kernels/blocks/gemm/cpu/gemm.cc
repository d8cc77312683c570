#include <algorithm>

#include "blocks/gemm/cpu/microkernels.h"
#include "common/cpu/float_mode.h"
#include "common/cpu/streaming.h"
#include "common/math/transpose.h"

namespace ms_ops::gemm::MS_OPS_ISA {
namespace {

constexpr int64_t kFloat64Chunk = 16 * kMaxKc;

/// Writes the output, with its addend, from an array (N, stride) of products. `stride` is whole
/// vectors.
template <class T>
void store_transposed(const T* products, int64_t stride, const Gemm<T>& gemm) {
  const MatrixView<T> addend = gemm.addend;
  for_each_vector<T>(0, gemm.n, [&](int64_t column, auto lanes) MS_OPS_LAMBDA {
    for (int64_t row = 0; row < gemm.m; row += kLanes<T>) {
      Vec<T> square[kLanes<T>];
      MS_OPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) {
        square[i] = load(products + min(column + i, gemm.n - 1) * stride + row);
      }
      transpose_squares(square);
      MS_OPS_UNROLL
      for (int i = 0; i < kLanes<T>; ++i) {
        if (row + i >= gemm.m) break;
        if (addend.data) square[i] += load(addend.from(row + i, 0).data + column, lanes);
        T* const to = gemm.out + (row + i) * gemm.out_stride + column;
        // The rows are too many for the hardware to prefetch.
        prefetch(to, 2 * kCacheLine);
        store(to, square[i], lanes);
      }
    }
  });
}

template <class T>
int64_t panels_size(int64_t n, int64_t k) {
  return (kPackedRows + round_up(n, kTileColumns<T>)) * min(k, kMaxKc);
}

}  // namespace

template <class T>
int64_t max_panel_columns(int64_t k) {
  constexpr int64_t kPackedBytes = 256 << 10, kMinKc = 32;
  return kPackedBytes / sizeof(T) / clamp(k, kMinKc, kMaxKc);
}

template <class T>
Multiplier<T>::Multiplier(Method method, int64_t m, int64_t n, int64_t k)
    : method_(method),
      panels_(method == Method::kDots ? 0 : panels_size<T>(method == Method::kPanels ? n : m, k)),
      swapped_(method == Method::kSwappedPanels ? round_up(m, kLanes<T>) * n : 0),
      totals_(method != Method::kDots && k > kFloat64Chunk ? m * n : 0) {}

template <class T>
void Multiplier<T>::operator()(const Gemm<T>& gemm) {
  const FlushSubnormals flush;
  if (method_ == Method::kDots) return multiply_by_dots(gemm);
  if (method_ == Method::kPanels) return multiply_in_chunks(gemm);
  const int64_t stride = round_up(gemm.m, kLanes<T>);
  Gemm<T> swapped{gemm.n, gemm.m, gemm.k, gemm.b, gemm.a, swapped_.data(), stride, {}, gemm.scale};
  swapped.columns_of_a = gemm.columns_of_b;
  swapped.columns_of_b = gemm.columns_of_a;
  multiply_in_chunks(swapped);
  store_transposed(swapped_.data(), stride, gemm);
}

template <class T>
void Multiplier<T>::multiply_in_chunks(const Gemm<T>& gemm) {
  if (gemm.k <= kFloat64Chunk) return multiply_in_panels(gemm, 0, gemm.k, panels_.data());
  std::fill_n(totals_.data(), gemm.m * gemm.n, 0);
  const int64_t step = balanced_step(gemm.k, kFloat64Chunk);
  for (int64_t k = 0; k < gemm.k; k += step) {
    multiply_in_panels(gemm, k, min(k + step, gemm.k), panels_.data());
    for (int64_t row = 0; row < gemm.m; ++row) {
      T* out = gemm.out + row * gemm.out_stride;
      double* totals = totals_.data() + row * gemm.n;
      for (int64_t i = 0; i < gemm.n; ++i) out[i] = totals[i] += out[i];
    }
  }
}

template int64_t max_panel_columns<float>(int64_t);
template int64_t max_panel_columns<double>(int64_t);
template class Multiplier<float>;
template class Multiplier<double>;

}  // namespace ms_ops::gemm::MS_OPS_ISA
