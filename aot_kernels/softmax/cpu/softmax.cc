#include "softmax/softmax.h"

#include "blocks/rows/cpu/for_each_slice.h"

namespace ms_ops::softmax::MS_OPS_ISA {
namespace {

/// A row that always has a `memory`, and prefetches past the row after it.
template <class C>
struct ShortRow : Row<C> {
  template <class At>
  MS_OPS_INLINE Vec<C> remember(At at, Vec<C> value) const {
    store(this->memory + at.position, value);
    return value;
  }
  template <class At, class Again>
  MS_OPS_INLINE Vec<C> recall(At at, Again) const {
    return load(this->memory + at.position);
  }
  template <class T, class At>
  MS_OPS_INLINE void prefetch_next(const T* data, At at) const {
    prefetch(data + this->start + at.position, this->length * sizeof(T) + kPrefetchBytes);
  }
};

/// Takes rows `first` to `end` through the Steps. Exponentials keep the multipliers busy, and the
/// other two passes wait for memory. So one loop computes a row's exponentials, writes the row
/// before it and finds the largest element of the row after it.
template <class Steps, class C>
void overlap_rows(Steps steps, bool hidden_is_zero, int64_t length, int64_t first, int64_t end,
                  C* memory) {
  // It is that already. As a constant, it takes the other forms' branches out of the loop.
  steps.form = Form::kSoftmax;
  const auto row_at = [=](int64_t number) {
    return ShortRow<C>{{number, number * length, length, memory}};
  };
  C largest = row_at(first).largest([&](auto at) { return row_at(first).read(steps.x, at); });
  Several<C, Steps::kSums> factors;
  const auto write = [&](int64_t number, auto at) {
    const ShortRow<C> row = row_at(number);
    // The powers are only recalled, so their shift does not matter.
    steps.write(row, Exponentials(row, steps.x, C{}, false), factors, at);
  };
  const auto advance = [&](int64_t number, auto is_first) {
    const ShortRow<C> row = row_at(number), later = row_at(min(number + 1, end - 1));
    const Exponentials powers(row, steps.x, largest, hidden_is_zero);
    auto top = splat<Vec<C>>(-INFINITY);
    factors = steps.factors(row.template sums<Steps::kSums>([&](auto at) {
      top = max(top, later.padded(later.read(steps.x, at), at.lanes, -INFINITY));
      // This recalls a power just before the row's own takes its place.
      if constexpr (!is_first) write(number - 1, at);
      return steps.terms(row, powers, at);
    }));
    largest = reduce_lanes(top, [](auto a, auto b) { return max(a, b); });
  };
  advance(first, Constant<true>{});
  for (int64_t number = first + 1; number < end; ++number) advance(number, Constant<false>{});
  row_at(end - 1).for_each([&](auto at) { write(end - 1, at); });
}

template <class T, class Steps, class Problem>
void run_steps(const Problem& problem, Items<const T> dout) {
  using C = Compute<T>;
  // Several longer rows crowd the first-level cache.
  constexpr int64_t kLongestOverlapped = 1024, kElementsTogether = 32 << 10;
  const int64_t rows = problem.slices.outer, length = problem.slices.length;
  const bool can_overlap = problem.form == Form::kSoftmax && problem.slices.inner == 1 &&
                           length > 0 && length <= kLongestOverlapped;
  if (!choose_path(can_overlap && length > kLongestRowInLanes,
                   {{"in_passes"}, {"overlapped_rows", can_overlap}})) {
    return for_each_slice<T>(problem.vmap_items, problem.slices,
                             {problem.x.template as<T>(), dout, problem.out.template as<T>()},
                             InPasses<Steps>{problem});
  }
  const int64_t together = min(kElementsTogether / length, max<int64_t>(rows, 1));
  for_each_piece(
      problem.vmap_items, ceil_div(rows, together), together * length,
      [&] { return Buffer<C>(round_up(length, kLanes<C>)); },
      [&](int64_t item, int64_t piece, const Buffer<C>& memory) {
        overlap_rows(Steps(problem, item), problem.hidden_is_zero, length, piece * together,
                     min((piece + 1) * together, rows), memory.data());
      });
}

}  // namespace

void run(const Softmax& problem) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    run_steps<T, Forward<T>>(problem, {});
  });
}

void run(const SoftmaxGrad& problem) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    run_steps<T, Backward<T>>(problem, problem.dout.as<T>());
  });
}

}  // namespace ms_ops::softmax::MS_OPS_ISA
