#include "softmax/softmax.h"

#include "blocks/rows/cpu/transpose_block.h"
#include "blocks/rows/cpu/walkers.h"
#include "common/core/paths.h"

namespace ms_ops::softmax::MS_OPS_ISA {
namespace {

enum class Walk { kSlices, kRowsInLanes, kColumnsAsRows };

/// A matrix of neighbouring elements of one vmap item, and the stride of its transpose.
struct Block {
  int64_t item, start, rows, columns, stride;
};

/// Calls `walk(work, room for one more tile)`, where the work is on the block's transpose. `tiles`
/// has room for four tiles.
template <class T, template <class> class Work, class Walker, class C = Compute<T>>
void walk_transposed(const Work<T>& whole, const Block block, C* tiles, Walker walk) {
  const auto [item, start, rows, columns, stride] = block;
  const int64_t tile = columns * stride;
  const auto transposed = [&](const Items<const T>& operand, C* to) {
    const T* from = operand[block.item] + block.start;
    const int64_t prefetched = min<int64_t>(block.rows * block.columns, kPrefetchBytes / sizeof(T));
    for (int64_t i = 0; i < prefetched; i += kLanes<T>) prefetch(from + i);
    transpose_block(from, block.columns, to, block.stride, block.rows, block.columns);
    return Items<const C>{to, 0, {}};
  };
  const Items<const C> x = transposed(whole.inputs, tiles + tile);
  const Items<C> out{tiles, 0, {}};
  if constexpr (std::is_same_v<Work<T>, Backward<T>>) {
    walk(Work<C>{whole.problem, x, transposed(whole.dout, tiles + 2 * tile), out},
         tiles + 3 * tile);
  } else {
    walk(Work<C>{whole.problem, x, out}, tiles + 3 * tile);
  }
  transpose_block(tiles, stride, whole.outputs[item] + start, columns, columns, rows);
}

/// A short row's time is the latency of its sums across the lanes. So such rows are transposed, and
/// each takes a lane.
template <class T, template <class> class Work, class C = Compute<T>>
void walk_rows_in_lanes(const Work<T>& whole) {
  const int64_t rows = whole.problem.slices.outer, length = whole.problem.slices.length;
  for_each_piece(
      whole.problem.vmap_items, ceil_div(rows, kLanes<C>), length * kLanes<C>,
      [&] { return Buffer<C>(4 * length * kLanes<C>); },
      [&](int64_t item, int64_t piece, const Buffer<C>& tiles) {
        const int64_t first = piece * kLanes<C>;
        const int lanes = static_cast<int>(min<int64_t>(rows - first, kLanes<C>));
        walk_transposed(whole, {item, first * length, lanes, length, kLanes<C>}, tiles.data(),
                        [&](const Work<C>& work, C* memory) {
                          work(0, Columns<C>{first, 0, length, kLanes<C>, lanes, memory});
                        });
      });
}

/// A few columns would leave most of the lanes empty.
template <class T, template <class> class Work, class C = Compute<T>>
void walk_columns_as_rows(const Work<T>& whole) {
  const Slices slices = whole.problem.slices;
  const int64_t size = slices.length * slices.inner, stride = round_up(slices.length, kLanes<C>);
  for_each_piece(
      whole.problem.vmap_items, slices.outer, size,
      [&] { return Buffer<C>(4 * slices.inner * stride); },
      [&](int64_t item, int64_t outer, const Buffer<C>& tiles) {
        walk_transposed(whole, {item, outer * size, slices.length, slices.inner, stride},
                        tiles.data(), [&](const Work<C>& work, C* memory) {
                          for (int64_t i = 0; i < slices.inner; ++i) {
                            work(0, Row<C>{i, i * stride, slices.length, memory});
                          }
                        });
      });
}

Walk choose_walk(const Slices& slices, int lanes) {
  constexpr int kLongestInLanes = 32;
  const bool is_short = slices.inner == 1 && slices.length <= kLongestInLanes;
  const bool can_transpose = slices.inner > 1 && slices.length * slices.inner <= kMostRemembered;
  const bool is_narrow = can_transpose && 4 * slices.inner <= lanes && slices.length >= 4 * lanes;
  return choose_path(is_short    ? Walk::kRowsInLanes
                     : is_narrow ? Walk::kColumnsAsRows
                                 : Walk::kSlices,
                     {{"slices"}, {"rows_in_lanes", is_short}, {"columns_as_rows", can_transpose}});
}

template <template <class> class Work, class Problem>
void walk(const Problem& problem) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const Work<T> work{problem};
    switch (choose_walk(problem.slices, kLanes<T>)) {
      case Walk::kSlices:
        return for_each_slice(problem.vmap_items, problem.slices, work.inputs, work);
      case Walk::kRowsInLanes:
        return walk_rows_in_lanes(work);
      case Walk::kColumnsAsRows:
        return walk_columns_as_rows(work);
    }
  });
}

}  // namespace

void run(const Softmax& problem) { walk<Forward>(problem); }
void run(const SoftmaxGrad& problem) { walk<Backward>(problem); }

}  // namespace ms_ops::softmax::MS_OPS_ISA
