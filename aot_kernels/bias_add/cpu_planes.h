// The traversal for long runs of one channel. A task is a chunk of the flat item, wherever planes
// begin and end, so one large plane divides over many cores and odd sizes cost no partial vectors.
#pragma once

#include <algorithm>

#include "bias_add/cpu_pass.h"
#include "common/cpu/buffer.h"
#include "common/cpu/long_sum.h"
#include "common/cpu/parallel.h"

namespace ms_ops::MS_OPS_ISA {
namespace {

/// From one piece of a plane to the next, the chunk or the plane advances, so their sum numbers
/// the pieces of an item.
template <class C>
class PieceSums {
 public:
  PieceSums(const BiasLayout& layout, bool wanted)
      : layout_(layout),
        per_item_(wanted ? ceil_div(layout.item_size(), kTaskSize) + layout.outer * layout.channels
                         : 0),
        sums_(layout.items * per_item_) {}

  Total<C>& at(int64_t item, int64_t chunk, int64_t plane) const {
    return sums_[item * per_item_ + chunk + plane];
  }

  void finish(C* results) const {
    parallel_for(
        layout_.items * layout_.channels, layout_.items * per_item_ * 64, [&](int64_t task) {
          const int64_t item = task / layout_.channels, channel = task % layout_.channels;
          Total<C> total = 0;
          for (int64_t row = 0; row < layout_.outer; ++row) {
            const int64_t plane = row * layout_.channels + channel, first = plane * layout_.inner;
            for (int64_t chunk = first / kTaskSize; chunk * kTaskSize < first + layout_.inner;
                 ++chunk) {
              total += at(item, chunk, plane);
            }
          }
          results[task] = static_cast<C>(total);
        });
  }

 private:
  BiasLayout layout_;
  int64_t per_item_;
  Buffer<Total<C>> sums_;
};

/// Planes must hold a vector or more, so that no vector touches three.
template <bool kSums, class C, class Bind>
void traverse_planes(const Pass<C>& pass, Bind bind) {
  using V = Vec<C>;
  const int64_t size = pass.layout.item_size(), chunks = ceil_div(size, kTaskSize);
  const PieceSums<C> pieces(pass.layout, kSums);
  const auto run_chunk = [&](int64_t task, WriterFence&) {
    const int64_t inner = pass.layout.inner, channels = pass.layout.channels;
    const int64_t item = task / chunks, chunk = task % chunks;
    const auto step = bind(item, outgrows_cache(pass.bytes));
    const int64_t end = std::min((chunk + 1) * kTaskSize, size);
    int64_t index = chunk * kTaskSize, plane = index / inner, channel = plane % channels;
    V next_bias = splat<V>(pass.bias_of(item, channel)), carried{};
    for (; plane * inner < end; ++plane) {
      const int64_t stop = std::min((plane + 1) * inner, end);
      channel = channel + 1 < channels ? channel + 1 : 0;
      const V bias = std::exchange(next_bias, splat<V>(pass.bias_of(item, channel)));
      LongSum<C> sum;
      sum.add(std::exchange(carried, V{}));
      for (; index + kLanes<C> <= stop; index += kLanes<C>) {
        const V values = step(index, bias, Whole{}, kPrefetchBytes);
        if constexpr (kSums) sum.add(values);
      }
      if (index < stop) {
        const auto own = lane_numbers<V>() < splat<V>(stop - index);
        const V both = own ? bias : next_bias;
        const V values = index + kLanes<C> <= end
                             ? step(index, both, Whole{}, kPrefetchBytes)
                             : step(index, both, static_cast<int>(end - index), 0);
        if constexpr (kSums) sum.add(own ? values : V{});
        carried = own ? V{} : values;
        index += kLanes<C>;
      }
      if constexpr (kSums) pieces.at(item, chunk, plane) = sum.total();
    }
  };
  parallel_for(pass.layout.items * chunks, pass.cost, [] { return WriterFence(); }, run_chunk);
  if constexpr (kSums) pieces.finish(pass.sums.data);
}

}  // namespace
}  // namespace ms_ops::MS_OPS_ISA
