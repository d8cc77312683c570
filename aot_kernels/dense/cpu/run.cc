// Cuts a product into blocks for the threads.
//
// The order of a result's sum depends on how K is cut, so that follows from the shapes alone. How M
// and N are cut changes no bit, and may follow the thread count.

#include <algorithm>

#include "blocks/gemm/cpu/gemm.h"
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

/// An axis in nearly equal parts of at most `most`, each but the last a multiple of `unit`.
struct Partition {
  int64_t length, step, parts;

  Partition(int64_t axis_length, int64_t most, int64_t unit = 1)
      : length(axis_length), step(round_up(balanced_step(length, most), unit)),
        parts(ceil_div(length, step)) {}

  int64_t begin(int64_t part) const { return part * step; }
  int64_t size(int64_t part) const { return min(step, length - begin(part)); }
};

/// Few results of long sums, as in a weight's gradient, would leave threads idle. So K is
/// split, and the parts' partial results are added afterwards.
Partition split_k(const Product& product) {
  constexpr int64_t kShortestPart = 512, kWantedBlocks = 32;
  // Smaller blocks would spend much of their time on packing.
  constexpr int64_t kBlockRows = 192, kBlockColumns = 128;
  const int64_t blocks = ceil_div(product.m, kBlockRows) * ceil_div(product.n, kBlockColumns);
  const int64_t parts = min(product.k / kShortestPart, kWantedBlocks / blocks);
  return Partition(product.k, ceil_div(product.k, max<int64_t>(parts, 1)));
}

template <class T>
struct Tiling {
  Partition rows, columns, k_split;
  int64_t cost, tasks;

  /// Large blocks pack less. They are halved until each thread has a few, to even out their ends.
  /// With `keeps_columns` only the rows are, so that A is read once.
  Tiling(const Product& product, bool keeps_columns)
      : rows(product.m, kMaxBlockRows, kTileRows),
        columns(product.n, max_panel_columns<T>(product.k), kTileColumns<T>),
        k_split(split_k(product)) {
    // A multiply-add costs about 1, and reading an element from memory about 24 of them.
    const double multiply_adds = (product.m + 24.0) * (product.n + 24.0) * product.k;
    cost = min(multiply_adds * product.vmap_items, 1e18);
    const int workers = workers_for(INT64_MAX, cost);
    for (;;) {
      tasks = product.vmap_items * k_split.parts * columns.parts * rows.parts;
      if (workers == 1 || tasks >= kTasksPerWorker * workers) break;
      const bool can_halve_columns = !keeps_columns && columns.step >= 2 * kMinBlockColumns;
      if (rows.step >= 2 * kMinBlockRows && (rows.step >= columns.step || !can_halve_columns)) {
        rows = Partition(rows.length, ceil_div(rows.step, 2), kTileRows);
      } else if (can_halve_columns) {
        columns = Partition(columns.length, ceil_div(columns.step, 2), kTileColumns<T>);
      } else {
        break;
      }
    }
  }

 private:
  static constexpr int64_t kMaxBlockRows = 768, kMinBlockRows = 48, kMinBlockColumns = 64;
  static constexpr int64_t kTasksPerWorker = 4;
};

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

Product transposed(Product product) {
  std::swap(product.m, product.n);
  std::swap(product.a, product.b);
  return product;
}

template <class T>
void multiply(const Product& product) {
  const int64_t size = product.m * product.n;
  if (size == 0) return;
  if (product.k == 0) return repeat_bias<T>(product);
  const Method method = choose_method(product);
  const bool swaps = method == Method::kSwappedPanels;
  const Tiling<T> tiling(swaps ? transposed(product) : product, swaps);
  const Partition &rows = swaps ? tiling.columns : tiling.rows,
                  &columns = swaps ? tiling.rows : tiling.columns, &k_split = tiling.k_split;
  const bool is_split = k_split.parts > 1;
  const Buffer<T> partials(is_split ? product.vmap_items * k_split.parts * size : 0);
  T *const out = product.out.as<T>().data, *const results = is_split ? partials.data() : out;

  const auto make = [&] { return Multiplier<T>(method, rows.step, columns.step, k_split.step); };
  parallel_for(tiling.tasks, tiling.cost, make, [&](int64_t task, auto& multiplier) {
    const int64_t column_part = task % columns.parts, row_part = task / columns.parts % rows.parts;
    const int64_t matrix = task / (columns.parts * rows.parts);
    const int64_t k_part = matrix % k_split.parts, item = matrix / k_split.parts;
    const int64_t row = rows.begin(row_part), column = columns.begin(column_part);
    const bool adds_bias = product.bias.data && k_part == 0;
    multiplier({rows.size(row_part),
                columns.size(column_part),
                k_split.size(k_part),
                view_of<T>(product.a, item).from(row, k_split.begin(k_part)),
                view_of<T>(product.b, item).from(column, k_split.begin(k_part)),
                results + matrix * size + row * product.n + column,
                product.n,
                {adds_bias ? product.bias.as<T>()[item] + column : nullptr}});
  });
  if (is_split) sum_partials(results, product.vmap_items, k_split.parts, size, out, true);
}

void multiply(const Product& product) {
  dispatch(ProductTypes{}, product.out.type,
           [&](auto tag) { multiply<TypeOf<decltype(tag)>>(product); });
}

}  // namespace

void run(const Dense& problem) { multiply(problem); }
void run(const DenseInputGrad& problem) { multiply(problem); }
void run(const DenseWeightGrad& problem) { multiply(problem); }

}  // namespace ms_ops::dense::MS_OPS_ISA
