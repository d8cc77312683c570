// A norm's row as its planes, which for a batch norm lie apart.
#pragma once

#include "blocks/rows/cpu/walkers.h"
#include "norm/norm.h"

namespace ms_ops::norm::MS_OPS_ISA {

/// A walker of the whole row, with as much of blocks/rows/slices.h as a norm uses.
template <class C>
class Planes {
 public:
  using V = Vec<C>;

  Planes(const Layout& layout, int64_t row)
      : number(row), length(layout.length()), layout_(layout),
        first_run_{row, plane(0).start, layout.spans_batch ? layout.plane : length} {}

  Row<C> plane(int64_t index) const {
    return {number, layout_.plane_number(number, index) * layout_.plane, layout_.plane};
  }

  template <class Body>
  MS_OPS_INLINE void for_each(Body body) const {
    for (int64_t run = 0; run < runs(); ++run) first_run_.for_each(in_run(run, body));
  }

  template <int kCount, class Terms>
  MS_OPS_INLINE Several<C, kCount> sums(Terms terms) const {
    double totals[kCount] = {};
    for (int64_t run = 0; run < runs(); ++run) {
      const auto own = first_run_.template sums<kCount>(in_run(run, terms));
      for (int k = 0; k < kCount; ++k) totals[k] += own.of[k];
    }
    Several<C, kCount> rounded;
    for (int k = 0; k < kCount; ++k) rounded.of[k] = static_cast<C>(totals[k]);
    return rounded;
  }

  template <class Term>
  MS_OPS_INLINE C sum(Term term) const {
    return sums<1>([&](auto at) { return several(term(at)); }).of[0];
  }

  template <class T, class Count>
  MS_OPS_INLINE V read(const T* data, At<Count> at) const {
    return first_run_.read(data, at);
  }
  template <class T, class Count>
  MS_OPS_INLINE void write(T* data, At<Count> at, V value) const {
    first_run_.write(data, at, value);
  }
  template <class T, class Count>
  MS_OPS_INLINE void prefetch_next(const T* data, At<Count> at) const {
    first_run_.prefetch_next(data, at);
  }

  const int64_t number, length;

 private:
  /// A run is elements that are neighbours.
  int64_t runs() const { return layout_.spans_batch ? layout_.samples : 1; }

  /// `function`, for the place in run number `run` that is like `at` in the first.
  template <class Function>
  MS_OPS_INLINE auto in_run(int64_t run, Function function) const {
    return [function, offset = run * layout_.groups * layout_.plane](auto at) {
      at.position += offset;
      return function(at);
    };
  }

  const Layout layout_;
  const Row<C> first_run_;
};

/// Calls `body(vmap_item, planes)` in parallel, for every row.
template <class C, class Body>
void for_each_row_of_planes(const Problem& problem, Body body) {
  const Layout layout = problem.layout;
  for_each_piece(
      problem.vmap_items, layout.rows(), layout.length(), [] { return 0; },
      [&](int64_t item, int64_t row, int) { body(item, Planes<C>(layout, row)); });
}

}  // namespace ms_ops::norm::MS_OPS_ISA
