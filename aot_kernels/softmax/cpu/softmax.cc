#include "softmax/softmax.h"

#include "blocks/rows/cpu/transpose_block.h"
#include "blocks/rows/cpu/walkers.h"
#include "common/core/paths.h"

namespace ms_ops::softmax::MS_OPS_ISA {
namespace {

/// A short row's time is the latency of its sums across the lanes. So such rows are transposed, and
/// each takes a lane.
constexpr int kLongestInLanes = 32;

template <class T, template <class> class Work, class Problem>
void walk_rows_in_lanes(const Problem& problem) {
  using C = Compute<T>;
  constexpr int kTile = kLongestInLanes * kLanes<C>;
  const Work<T> whole{problem};
  const int64_t rows = problem.slices.outer, length = problem.slices.length;
  for_each_piece(
      problem.vmap_items, ceil_div(rows, kLanes<C>), length * kLanes<C>,
      [] { return Buffer<C>(4 * kTile); },
      [&](int64_t item, int64_t piece, const Buffer<C>& tiles) {
        const int64_t first = piece * kLanes<C>, start = first * length;
        const int lanes = static_cast<int>(min<int64_t>(rows - first, kLanes<C>));
        const auto transposed = [&](const Items<const T>& from, C* tile) {
          for (int64_t i = 0; i < lanes * length; i += kLanes<T>) prefetch(from[item] + start + i);
          transpose_block(from[item] + start, length, tile, kLanes<C>, lanes, length);
          return Items<const C>{tile, 0, {}};
        };
        const Items<const C> x = transposed(whole.inputs, &tiles[kTile]);
        const Items<C> out{tiles.data(), 0, {}};
        const Columns<C> columns{first, 0, length, kLanes<C>, lanes, &tiles[3 * kTile]};
        if constexpr (std::is_same_v<Problem, SoftmaxGrad>) {
          Work<C>{problem, x, transposed(whole.dout, &tiles[2 * kTile]), out}(0, columns);
        } else {
          Work<C>{problem, x, out}(0, columns);
        }
        transpose_block(out.data, kLanes<C>, whole.outputs[item] + start, length, length, lanes);
      });
}

template <template <class> class Work, class Problem>
void walk(const Problem& problem) {
  const bool fits = problem.slices.inner == 1 && problem.slices.length <= kLongestInLanes;
  const bool in_lanes = choose_path(fits, {{"slices"}, {"rows_in_lanes", fits}});
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    if (in_lanes) return walk_rows_in_lanes<T, Work>(problem);
    for_each_slice(problem.vmap_items, problem.slices, problem.x.template as<T>(),
                   Work<T>{problem});
  });
}

}  // namespace

void run(const Softmax& problem) { walk<Forward>(problem); }
void run(const SoftmaxGrad& problem) { walk<Backward>(problem); }

}  // namespace ms_ops::softmax::MS_OPS_ISA
