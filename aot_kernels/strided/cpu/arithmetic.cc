// Along the last axis an operand's elements are neighbours, or all the same one.

#include "strided/cpu/tiles.h"

namespace ms_ops::strided::MS_OPS_ISA {
namespace {

template <class T, class Combine>
void combine_tiles(const Arithmetic& problem, Combine combine) {
  for_each_tile(problem.axes, problem.axes.size() - 2, kTileElements, [&](const Tile tile) {
    for (int64_t row = 0; row < tile.down.size; ++row) {
      const T* x = problem.x.as<T>().data + tile.from + row * tile.down.from_stride;
      const T* other = problem.other.as<T>().data + tile.other + row * tile.down.other_stride;
      T* out = problem.out.as<T>().data + tile.to + row * tile.down.to_stride;
      for_each_vector<T>(0, tile.across.size, [&](int64_t i, auto lanes) {
        const auto read = [&](const T* from, int64_t stride) {
          if (stride == 0) return splat<Vec<T>>(*from);
          prefetch(from + i);
          return load(from + i, lanes);
        };
        prefetch(out + i);
        store(out + i,
              combine(read(x, tile.across.from_stride), read(other, tile.across.other_stride)),
              lanes);
      });
    }
  });
}

}  // namespace

void run(const Arithmetic& problem) {
  if (problem.axes.empty()) return;
  dispatch(ComputeTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    switch (problem.operation) {
      case Operation::kAdd:
        return combine_tiles<T>(problem, [](auto a, auto b) { return a + b; });
      case Operation::kSubtract:
        return combine_tiles<T>(problem, [](auto a, auto b) { return a - b; });
      case Operation::kMultiply:
        return combine_tiles<T>(problem, [](auto a, auto b) { return a * b; });
      case Operation::kDivide:
        return combine_tiles<T>(problem, [](auto a, auto b) { return a / b; });
    }
  });
}

}  // namespace ms_ops::strided::MS_OPS_ISA
