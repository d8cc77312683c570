// A tile's second axis is the one along which the view's own elements are neighbours, so that both
// sides use whole cache lines.

#include <algorithm>

#include "blocks/rows/cpu/transpose_block.h"
#include "strided/cpu/tiles.h"

namespace ms_ops::strided::MS_OPS_ISA {
namespace {

template <class T>
void copy_tile(const T* from, T* to, const Axis down, const Axis across) {
  // A half type would pass through float32 there, which changes the bits of some NaNs.
  if constexpr (!kIsHalf<T>) {
    const bool fills_vectors = down.size * across.size >= 2 * kLanes<T>;
    if (down.from_stride == 1 && across.from_stride > 1 && fills_vectors) {
      return transpose_block(from, across.from_stride, to, down.to_stride, across.size, down.size);
    }
  }
  for (int64_t row = 0; row < down.size; ++row, from += down.from_stride, to += down.to_stride) {
    if (across.from_stride == 1) {
      std::copy_n(from, across.size, to);
    } else {
      for (int64_t i = 0; i < across.size; ++i) to[i] = from[i * across.from_stride];
    }
  }
}

}  // namespace

void run(const StridedCopy& problem) {
  constexpr int64_t kTransposedWidth = 128;
  const Axes& axes = problem.axes;
  if (axes.empty()) return;
  const size_t neighbours =
      std::find_if(axes.begin(), axes.end(), [](Axis axis) { return axis.from_stride == 1; }) -
      axes.begin();
  const bool transposes = axes.back().from_stride > 1 && neighbours < axes.size();
  dispatch(FloatTypes{}, problem.out.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_tile(axes, transposes ? neighbours : axes.size() - 2,
                  transposes ? kTransposedWidth : kTileElements, [&](const Tile& tile) {
                    copy_tile(problem.storage.as<T>().data + tile.from,
                              problem.out.as<T>().data + tile.to, tile.down, tile.across);
                  });
  });
}

}  // namespace ms_ops::strided::MS_OPS_ISA
