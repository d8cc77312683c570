// One head's matrices, and the products of their tiles.
#pragma once

#include <algorithm>

#include "attention/attention.h"
#include "blocks/gemm/cpu/tiling.h"
#include "blocks/rows/cpu/walkers.h"

namespace ms_ops::attention::MS_OPS_ISA {

using namespace gemm::MS_OPS_ISA;

template <class T>
MatrixView<T> transposed(MatrixView<T> matrix) {
  return {matrix.data, matrix.column_stride, matrix.row_stride};
}

/// A thread's scratch, for products of any size.
template <class T>
class Products {
 public:
  explicit Products(int64_t longest_k) : panels_(Method::kPanels, kRows, kColumns, longest_k) {}

  /// out = scale * A Bᵀ, or if it `accumulates`, out plus that.
  void operator()(int64_t m, int64_t n, int64_t k, MatrixView<T> a, MatrixView<T> b, T* out,
                  int64_t stride, T scale = 1, bool accumulates = false) {
    if (k == 0) {
      for (int64_t row = 0; !accumulates && row < m; ++row) std::fill_n(out + row * stride, n, 0);
      return;
    }
    // Too few queries to pay for packing the keys, as when a token is generated.
    const bool by_dots = m < kTileRows && a.column_stride == 1 && b.column_stride == 1;
    for (int64_t row = 0; row < m; row += kRows) {
      for (int64_t column = 0; column < n; column += kColumns) {
        T* block = out + row * stride + column;
        (by_dots ? dots_ : panels_)(
            {min(m - row, kRows), min(n - column, kColumns), k, a.from(row, 0), b.from(column, 0),
             block, stride, accumulates ? MatrixView<T>{block, stride} : MatrixView<T>{}, scale});
      }
    }
  }

 private:
  static constexpr int64_t kRows = 576, kColumns = 256;
  Multiplier<T> panels_, dots_{Method::kDots, 0, 0, 0};
};

/// One query head of one sample of one vmap item.
template <class T>
struct Head {
  const Problem& problem;
  int64_t item, sample, number, key_number;

  /// `index` counts through all three.
  Head(const Problem& call, int64_t index)
      : problem(call), item(index / call.queries.count / call.samples),
        sample(index / call.queries.count % call.samples), number(index % call.queries.count),
        key_number(number / call.group()) {}

  /// Among an item's matrices of scores.
  int64_t matrix() const { return sample * problem.queries.count + number; }

  /// This head's rows of a tensor that is laid out as the queries, or as the keys.
  MatrixView<T> by_query(const Input& tensor, int64_t width) const {
    const Heads heads = problem.queries.with_width(width);
    return {tensor.as<T>()[item] + heads.offset(sample, number), heads.row_stride()};
  }
  MatrixView<T> by_key(const Input& tensor, int64_t width) const {
    const Heads heads = problem.keys.with_width(width);
    return {tensor.as<T>()[item] + heads.offset(sample, key_number), heads.row_stride()};
  }

  /// Its data is null if there is none.
  MatrixView<T> mask() const {
    const Mask& mask = problem.mask;
    if (!mask.operand.data) return {};
    return {mask.operand.as<T>()[item] + mask.offset(matrix()), mask.row_stride,
            mask.column_stride};
  }

  /// `keys`, without those at their end that are hidden from all the queries.
  Range visible(Range queries, Range keys) const {
    if (problem.is_causal) keys.size = clamp<int64_t>(queries.end() - keys.begin, 0, keys.size);
    const MatrixView<T> added = mask();
    if (!added.data) return keys;
    int64_t seen = 0;
    for (int64_t row = queries.end() - 1; row >= queries.begin && seen < keys.size; --row) {
      int64_t count = keys.size;
      while (count > seen && *added.from(row, keys.begin + count - 1).data == -INFINITY) --count;
      seen = count;
      if (added.row_stride == 0) break;
    }
    return {keys.begin, seen};
  }

  /// Writes a tile of scores, and calls `take(row, scores)` with a walker of each row's.
  template <class Take>
  void scores(Products<T>& multiply, Range queries, Range keys, T* tile, int64_t stride,
              Take take) const {
    const int64_t width = problem.queries.width;
    multiply(queries.size, keys.size, width, by_query(problem.query, width).from(queries.begin, 0),
             by_key(problem.key, width).from(keys.begin, 0), tile, stride,
             problem.scale_for(item, width));
    const MatrixView<T> added = mask();
    for (int64_t i = 0; i < queries.size; ++i) {
      const Row<T> row{i, i * stride, keys.size};
      if (added.data) {
        const T* terms = added.from(queries.begin + i, keys.begin).data;
        row.for_each([&](auto at) {
          const auto term = added.column_stride ? row.read_along(terms, at) : splat<Vec<T>>(*terms);
          row.write(tile, at, row.read(tile, at) + term);
        });
      }
      if (problem.is_causal) {
        const int64_t seen = clamp<int64_t>(queries.begin + i + 1 - keys.begin, 0, keys.size);
        const Row<T> hidden = row.part(seen, keys.size - seen);
        hidden.for_each([&](auto at) { hidden.write(tile, at, splat<Vec<T>>(-INFINITY)); });
      }
      take(i, row);
    }
  }
};

/// For parallel_for, of so many products with each score.
inline int64_t cost_of_products(const Problem& problem, int products) {
  return cost_of(problem.queries.length, problem.keys.length, problem.keys.width + 16,
                 products * problem.vmap_items * problem.samples * problem.queries.count);
}

}  // namespace ms_ops::attention::MS_OPS_ISA
