#include "hardtanh/hardtanh.h"

#include "blocks/rows/cpu/walkers.h"

namespace ms_ops::hardtanh::MS_OPS_ISA {

void run(const Hardtanh& problem) {
  constexpr int64_t kPiece = 16 << 10;
  const int64_t size = problem.x.item_size;
  dispatch(ComputeTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using V = Vec<T>;
    for_each_piece(
        problem.vmap_items, ceil_div(size, kPiece), min(size, kPiece), [] { return 0; },
        [&](int64_t item, int64_t piece, int) {
          const V low = splat<V>(static_cast<T>(*problem.low.as<double>()[item]));
          const V high = splat<V>(static_cast<T>(*problem.high.as<double>()[item]));
          const T *x = problem.x.as<T>()[item],
                  *dout = problem.dout.data ? problem.dout.as<T>()[item] : nullptr;
          T* out = problem.out.as<T>()[item];
          for_each_vector<T>(
              piece * kPiece, min((piece + 1) * kPiece, size), [&](int64_t i, auto lanes) {
                prefetch(x + i), prefetch(out + i), prefetch((dout ? dout : x) + i);
                const V value = load(x + i, lanes), inside = dout ? load(dout + i, lanes) : value;
                const V below = dout ? V{} : low, above = dout ? V{} : high;
                store(out + i, value <= low ? below : value >= high ? above : inside, lanes);
              });
        });
  });
}

}  // namespace ms_ops::hardtanh::MS_OPS_ISA
