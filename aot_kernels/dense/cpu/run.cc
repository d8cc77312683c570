// Picks the method of a product, and shares its blocks among the threads.

#include <algorithm>

#include "blocks/gemm/cpu/tiling.h"
#include "blocks/rows/cpu/sum_partials.h"
#include "common/core/paths.h"
#include "dense/dense.h"

namespace ms_ops::dense::MS_OPS_ISA {
namespace {

using namespace gemm::MS_OPS_ISA;

Method choose_method(const Product& product) {
  constexpr int64_t kNarrowest = 12, kShortestDot = 64, kFewRows = 128;
  const bool has_dots = product.a.column_stride == 1 && product.b.column_stride == 1;
  const bool is_narrow = min(product.m, product.n) <= kNarrowest;
  const bool has_few_rows = product.m <= min(kFewRows, product.n / 2);
  const Method if_long = is_narrow      ? Method::kDots
                         : has_few_rows ? Method::kSwappedPanels
                                        : Method::kPanels;
  return choose_path(has_dots && product.k >= kShortestDot ? if_long : Method::kPanels,
                     {{"panels"}, {"dots", has_dots}, {"swapped_panels", has_dots}});
}

template <class T>
MatrixView<T> view_of(const Matrix& matrix, int64_t vmap_item) {
  return {matrix.operand.as<T>()[vmap_item], matrix.row_stride, matrix.column_stride};
}

/// The result of a product with a K of 0.
template <class T>
void repeat_bias(const Product& product) {
  for (int64_t row = 0; row < product.vmap_items * product.m; ++row) {
    T* out = product.out.as<T>().data + row * product.n;
    if (product.bias.data) {
      std::copy_n(product.bias.as<T>()[row / product.m], product.n, out);
    } else {
      std::fill_n(out, product.n, 0);
    }
  }
}

template <class T>
void multiply(const Product& product) {
  const int64_t size = product.m * product.n;
  if (size == 0) return;
  if (product.k == 0) return repeat_bias<T>(product);
  const Method method = choose_method(product);
  const bool swaps = method == Method::kSwappedPanels;
  const Partition k_split = split_k(product.m, product.n, product.k);
  const Tiling<T> tiling(swaps ? product.n : product.m, swaps ? product.m : product.n, k_split.step,
                         product.vmap_items * k_split.parts, swaps);
  const bool is_split = k_split.parts > 1;
  const Buffer<T> partials(is_split ? product.vmap_items * k_split.parts * size : 0);
  T *const out = product.out.as<T>().data, *const results = is_split ? partials.data() : out;

  const int64_t most_rows = (swaps ? tiling.columns : tiling.rows).step;
  const int64_t most_columns = (swaps ? tiling.rows : tiling.columns).step;
  const auto make = [&] { return Multiplier<T>(method, most_rows, most_columns, k_split.step); };
  parallel_for(tiling.tasks, tiling.cost, make, [&](int64_t task, auto& multiplier) {
    auto [matrix, rows, columns] = tiling[task];
    if (swaps) std::swap(rows, columns);
    const int64_t item = matrix / k_split.parts;
    const Range terms = k_split[matrix % k_split.parts];
    const bool adds_bias = product.bias.data && terms.begin == 0;
    multiplier({rows.size,
                columns.size,
                terms.size,
                view_of<T>(product.a, item).from(rows.begin, terms.begin),
                view_of<T>(product.b, item).from(columns.begin, terms.begin),
                results + matrix * size + rows.begin * product.n + columns.begin,
                product.n,
                {adds_bias ? product.bias.as<T>()[item] + columns.begin : nullptr}});
  });
  if (is_split) sum_partials(results, product.vmap_items, k_split.parts, size, out, true);
}

void multiply(const Product& product) {
  dispatch(ComputeTypes{}, product.out.type,
           [&](auto tag) { multiply<TypeOf<decltype(tag)>>(product); });
}

}  // namespace

void run(const Dense& problem) { multiply(problem); }
void run(const DenseInputGrad& problem) { multiply(problem); }
void run(const DenseWeightGrad& problem) { multiply(problem); }

}  // namespace ms_ops::dense::MS_OPS_ISA
