// The `planes` traversal, for long planes (the `inner` consecutive elements of one channel). A task
// is a fixed-size chunk of the flattened vmap item, regardless of plane boundaries. One large plane
// is thus shared among many cores, and odd plane sizes cause no partial vectors.
#pragma once

#include <algorithm>

#include "bias_add/cpu/passes.h"
#include "blocks/rows/cpu/long_sum.h"
#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"

namespace ms_ops::bias_add::MS_OPS_ISA {

/// One partial sum for each segment, which is the intersection of a chunk and a plane. From one
/// segment to the next the chunk, the plane or both advance, so `chunk + plane` is a unique index
/// within a vmap item.
template <class C>
class SegmentSums {
 public:
  SegmentSums(const BiasLayout& layout, bool wanted)
      : layout_(layout),
        per_item_(wanted ? ceil_div(layout.item_size(), kTaskSize) + layout.outer * layout.channels
                         : 0),
        sums_(layout.vmap_items * per_item_) {}

  /// The sums of one chunk's segments, indexed by plane.
  Total<C>* by_plane(int64_t vmap_item, int64_t chunk) const {
    return &sums_[vmap_item * per_item_ + chunk];
  }

  /// Adds up the segments of each channel, in a fixed order.
  void finish(C* results) const {
    constexpr int64_t kChannelsPerTask = 64;
    const int64_t channels = layout_.channels, inner = layout_.inner,
                  groups = ceil_div(channels, kChannelsPerTask);
    parallel_for(
        layout_.vmap_items * groups, layout_.vmap_items * per_item_ * 64, [&](int64_t task) {
          const int64_t vmap_item = task / groups, first = task % groups * kChannelsPerTask;
          const int64_t count = min(channels - first, kChannelsPerTask);
          Total<C> totals[kChannelsPerTask] = {};
          for (int64_t row = 0; row < layout_.outer; ++row) {
            for (int64_t i = 0, plane = row * channels + first; i < count; ++i, ++plane) {
              const int64_t last_chunk = ((plane + 1) * inner - 1) / kTaskSize;
              for (int64_t chunk = plane * inner / kTaskSize; chunk <= last_chunk; ++chunk) {
                totals[i] += by_plane(vmap_item, chunk)[plane];
              }
            }
          }
          std::copy_n(totals, count, results + vmap_item * channels + first);
        });
  }

 private:
  BiasLayout layout_;
  int64_t per_item_;
  Buffer<Total<C>> sums_;
};

/// Runs the pass over one chunk. Planes must be at least one vector long, so that a vector
/// straddles at most two of them.
template <class Pass, class C>
__attribute__((noinline)) void run_chunk(const Pass pass, const BiasLayout layout, int64_t chunk,
                                         Total<C>* sum_of_plane) {
  using V = Vec<C>;
  constexpr int kUnroll = Pass::kUnroll;
  const auto bias_of = [&](int64_t channel) {
    return pass.bias ? splat<V>(pass.bias[channel]) : V{};
  };
  const int64_t end = std::min((chunk + 1) * kTaskSize, layout.item_size());
  int64_t index = chunk * kTaskSize, plane = index / layout.inner,
          channel = plane % layout.channels;
  V next_bias = bias_of(channel), next_plane_values{};
  for (; plane * layout.inner < end; ++plane) {
    const int64_t stop = std::min((plane + 1) * layout.inner, end);
    channel = channel + 1 < layout.channels ? channel + 1 : 0;
    const V bias = std::exchange(next_bias, bias_of(channel));
    LongSum<C> sum;
    sum.add(std::exchange(next_plane_values, V{}));
    for (; index + kUnroll * kLanes<C> <= stop; index += kUnroll * kLanes<C>) {
      pass.template prefetch_inputs<kUnroll>(index, kPrefetchBytes);
      V values = pass(index, bias, Whole{});
      MS_OPS_UNROLL
      for (int v = 1; v < kUnroll; ++v) values += pass(index + v * kLanes<C>, bias, Whole{});
      if constexpr (Pass::kSumsByChannel) sum.add(values);
    }
    // The last of these vectors may reach into the next plane.
    for (; index < stop; index += kLanes<C>) {
      pass.template prefetch_inputs<1>(index, kPrefetchBytes);
      const auto in_plane = lane_numbers<MaskOf<V>>() < splat<MaskOf<V>>(stop - index);
      const V blended_bias = in_plane ? bias : next_bias;
      const V values = index + kLanes<C> <= end
                           ? pass(index, blended_bias, Whole{})
                           : pass(index, blended_bias, static_cast<int>(end - index));
      if constexpr (Pass::kSumsByChannel) sum.add(in_plane ? values : V{});
      next_plane_values = in_plane ? V{} : values;
    }
    if constexpr (Pass::kSumsByChannel) sum_of_plane[plane] = sum.total();
  }
}

template <class Pass, class Problem, class C>
void traverse_planes(const Problem& problem, C* sums, bool bypass_cache) {
  const BiasLayout& layout = problem.layout;
  const int64_t chunks = ceil_div(layout.item_size(), kTaskSize);
  const SegmentSums<C> segments(layout, Pass::kSumsByChannel);
  parallel_for(
      layout.vmap_items * chunks, Pass::cost(layout), [] { return WriterFence(); },
      [&](int64_t task, WriterFence&) {
        const int64_t vmap_item = task / chunks, chunk = task % chunks;
        run_chunk<Pass, C>(Pass(problem, vmap_item, bypass_cache), layout, chunk,
                           Pass::kSumsByChannel ? segments.by_plane(vmap_item, chunk) : nullptr);
      });
  if constexpr (Pass::kSumsByChannel) segments.finish(sums);
}

}  // namespace ms_ops::bias_add::MS_OPS_ISA
