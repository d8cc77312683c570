// Cuts a product into blocks for the threads, and keeps long sums from drifting.
//
// The depth is cut at three levels. A segment goes to one thread. It is made of spans, which are
// summed in the operands' type and added up in float64. A span of the panels path is made of slabs.
//
// The order of a result's sum depends on these cuts, so they follow from the shapes alone. How the
// rows and columns are cut changes no bit, and may follow the thread count.

#include <algorithm>

#include "common/core/paths.h"
#include "common/cpu/buffer.h"
#include "common/cpu/float_mode.h"
#include "common/cpu/parallel.h"
#include "common/cpu/wide_sum.h"
#include "dense/cpu/block.h"
#include "dense/dense.h"

namespace ms_ops::dense::MS_OPS_ISA {
namespace {

/// `kSwapped` is `kPanels` on the transposed product. It packs the few rows of a small batch and
/// reads the weight in place, where `kPanels` would transpose the whole weight.
enum class Method { kPanels, kDots, kSwapped };

constexpr int64_t kMaxPanelSpan = 16 * kMaxSlabDepth;

Method choose_method(const Product& product) {
  constexpr int64_t kFewLines = 12, kShortestDot = 64, kFewRows = 128;
  const bool has_dots = product.left.depth_stride == 1 && product.right.depth_stride == 1;
  const bool is_narrow = min(product.rows, product.columns) <= kFewLines;
  const bool has_few_rows = product.rows <= min(kFewRows, product.columns / 2);
  const Method if_long = is_narrow      ? Method::kDots
                         : has_few_rows ? Method::kSwapped
                                        : Method::kPanels;
  return choose_path(has_dots && product.depth >= kShortestDot ? if_long : Method::kPanels,
                     {{"panels"}, {"dots", has_dots}, {"swapped_panels", has_dots}});
}

/// An axis in nearly equal parts of at most `most`, each but the last a multiple of `unit`.
struct Cut {
  int64_t length, step, parts;

  Cut(int64_t axis_length, int64_t most, int64_t unit = 1)
      : length(axis_length), step(round_up(balanced_step(length, most), unit)),
        parts(ceil_div(length, step)) {}

  int64_t begin(int64_t part) const { return part * step; }
  int64_t size(int64_t part) const { return min(step, length - begin(part)); }
};

/// Few results of long sums, as in a weight's gradient, would leave threads idle. So the depth is
/// cut into segments, whose partial results are added afterwards.
Cut cut_depth(const Product& product) {
  constexpr int64_t kShortestSegment = 512, kWantedBlocks = 32;
  // Smaller blocks would spend much of their time on packing.
  constexpr int64_t kBlockRows = 192, kBlockColumns = 128;
  const int64_t blocks =
      ceil_div(product.rows, kBlockRows) * ceil_div(product.columns, kBlockColumns);
  const int64_t segments = min(product.depth / kShortestSegment, kWantedBlocks / blocks);
  return Cut(product.depth, ceil_div(product.depth, max<int64_t>(segments, 1)));
}

template <class T>
struct Tiling {
  Cut rows, columns, depth;
  int64_t cost, tasks;

  /// Large blocks pack less. They are halved until each thread has a few, to even out their ends.
  /// With `keeps_columns` only the rows are, so that the left factor is read once.
  Tiling(const Product& product, bool keeps_columns)
      : rows(product.rows, kMaxBlockRows, kTileRows),
        columns(product.columns, max_panel_columns<T>(product.depth), kTileColumns<T>),
        depth(cut_depth(product)) {
    // A multiply-add costs about 1, and reading an element from memory about 24 of them.
    const double multiply_adds = (product.rows + 24.0) * (product.columns + 24.0) * product.depth;
    cost = min(multiply_adds * product.vmap_items, 1e18);
    const int workers = workers_for(INT64_MAX, cost);
    for (;;) {
      tasks = product.vmap_items * depth.parts * columns.parts * rows.parts;
      if (workers == 1 || tasks >= kTasksPerWorker * workers) break;
      const bool can_halve_columns = !keeps_columns && columns.step >= 2 * kMinBlockColumns;
      if (rows.step >= 2 * kMinBlockRows && (rows.step >= columns.step || !can_halve_columns)) {
        rows = Cut(rows.length, ceil_div(rows.step, 2), kTileRows);
      } else if (can_halve_columns) {
        columns = Cut(columns.length, ceil_div(columns.step, 2), kTileColumns<T>);
      } else {
        break;
      }
    }
  }

 private:
  static constexpr int64_t kMaxBlockRows = 768, kMinBlockRows = 48, kMinBlockColumns = 64;
  static constexpr int64_t kTasksPerWorker = 4;
};

/// A thread's scratch, and its way through a block of up to the given sizes.
template <class T>
class Multiplier {
 public:
  Multiplier(Method method, int64_t rows, int64_t columns, int64_t depth)
      : method_(method),
        panels_(method == Method::kDots
                    ? 0
                    : panel_scratch_size<T>(method == Method::kSwapped ? rows : columns, depth)),
        swapped_(method == Method::kSwapped ? round_up(rows, kLanes<T>) * columns : 0),
        totals_(method != Method::kDots && depth > kMaxPanelSpan ? rows * columns : 0) {}

  void operator()(const Block<T>& block) {
    if (method_ == Method::kDots) return multiply_by_dots(block);
    if (method_ == Method::kPanels) return multiply_by_spans(block);
    const int64_t stride = round_up(block.rows, kLanes<T>);
    multiply_by_spans({block.columns, block.rows, block.depth, block.right, block.left, nullptr,
                       swapped_.data(), stride});
    store_transposed(swapped_.data(), stride, block);
  }

 private:
  void multiply_by_spans(const Block<T>& block) {
    const Cut spans(block.depth, kMaxPanelSpan);
    if (spans.parts == 1) return multiply_in_panels(block, panels_.data());
    std::fill_n(totals_.data(), block.rows * block.columns, 0);
    for (int64_t index = 0; index < spans.parts; ++index) {
      Block<T> span = block;
      span.depth = spans.size(index);
      span.left = block.left.from(0, spans.begin(index));
      span.right = block.right.from(0, spans.begin(index));
      if (index > 0) span.bias = nullptr;
      multiply_in_panels(span, panels_.data());
      for (int64_t row = 0; row < block.rows; ++row) {
        T* out = block.out + row * block.out_stride;
        double* totals = totals_.data() + row * block.columns;
        for (int64_t i = 0; i < block.columns; ++i) out[i] = totals[i] += out[i];
      }
    }
  }

  Method method_;
  Buffer<T> panels_, swapped_;
  Buffer<double> totals_;
};

/// From an array (vmap items, segments, size) to (vmap items, size).
template <class T>
void add_segments(const T* partials, int64_t vmap_items, int64_t segments, int64_t size, T* out) {
  const Cut chunks(size, 4096, kLanes<T>);
  const int64_t cost = vmap_items * segments * size * 4 * sizeof(T);
  parallel_for(vmap_items * chunks.parts, cost, [&](int64_t task) {
    const FlushSubnormals flush;
    const int64_t item = task / chunks.parts, chunk = task % chunks.parts;
    const int64_t begin = chunks.begin(chunk);
    for_each_vector<T>(begin, begin + chunks.size(chunk), [&](int64_t i, auto lanes) MS_OPS_LAMBDA {
      WideSum<T> sum;
      for (int64_t segment = 0; segment < segments; ++segment) {
        sum.add(load(partials + (item * segments + segment) * size + i, lanes));
      }
      store(out + item * size + i, sum.rounded(), lanes);
    });
  });
}

template <class T>
Lines<T> lines_of(const Factor& factor, int64_t vmap_item) {
  return {factor.operand.as<T>()[vmap_item], factor.line_stride, factor.depth_stride};
}

/// The result of a product with no depth.
template <class T>
void repeat_bias(const Product& product) {
  for (int64_t row = 0; row < product.vmap_items * product.rows; ++row) {
    T* out = product.out.as<T>().data + row * product.columns;
    if (product.bias.data) {
      std::copy_n(product.bias.as<T>()[row / product.rows], product.columns, out);
    } else {
      std::fill_n(out, product.columns, 0);
    }
  }
}

Product transposed(Product product) {
  std::swap(product.rows, product.columns);
  std::swap(product.left, product.right);
  return product;
}

template <class T>
void multiply(const Product& product) {
  const int64_t size = product.rows * product.columns;
  if (size == 0) return;
  if (product.depth == 0) return repeat_bias<T>(product);
  const Method method = choose_method(product);
  const bool swaps = method == Method::kSwapped;
  const Tiling<T> tiling(swaps ? transposed(product) : product, swaps);
  const Cut &rows = swaps ? tiling.columns : tiling.rows,
            &columns = swaps ? tiling.rows : tiling.columns, &depth = tiling.depth;
  const bool has_segments = depth.parts > 1;
  const Buffer<T> partials(has_segments ? product.vmap_items * depth.parts * size : 0);
  T *const out = product.out.as<T>().data, *const results = has_segments ? partials.data() : out;

  const auto make = [&] { return Multiplier<T>(method, rows.step, columns.step, depth.step); };
  parallel_for(tiling.tasks, tiling.cost, make, [&](int64_t task, auto& multiplier) {
    const FlushSubnormals flush;
    const int64_t column_part = task % columns.parts, row_part = task / columns.parts % rows.parts;
    const int64_t matrix = task / (columns.parts * rows.parts);
    const int64_t segment = matrix % depth.parts, item = matrix / depth.parts;
    const int64_t row = rows.begin(row_part), column = columns.begin(column_part);
    const bool adds_bias = product.bias.data && segment == 0;
    multiplier({rows.size(row_part), columns.size(column_part), depth.size(segment),
                lines_of<T>(product.left, item).from(row, depth.begin(segment)),
                lines_of<T>(product.right, item).from(column, depth.begin(segment)),
                adds_bias ? product.bias.as<T>()[item] + column : nullptr,
                results + matrix * size + row * product.columns + column, product.columns});
  });
  if (has_segments) add_segments(results, product.vmap_items, depth.parts, size, out);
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
