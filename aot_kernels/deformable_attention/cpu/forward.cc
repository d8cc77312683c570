// A task is a run of slots. Neighbouring queries mostly read neighbouring pixels, and a query's
// heads read the same rows, so the order of memory suits the cache.

#include "blocks/rows/compensated_sum.h"
#include "common/cpu/parallel.h"
#include "deformable_attention/cpu/chunk.h"

namespace ms_ops::deformable_attention::MS_OPS_ISA {
namespace {

constexpr int64_t kSlotsPerTask = 128;
/// The loads of pixels keep the hardware prefetcher from following the other operands.
constexpr int64_t kSlotsAhead = 8;

template <class T>
struct Scratch {
  SlotLayout<T> layout;
  /// Of one slot's channels, over the chunks so far.
  Buffer<CompensatedSum<Vec<T>>> sums;
};

template <class T>
void attend(const Attention& attention, Scratch<T>& scratch, int64_t slot, const T* head, T* out) {
  using V = Vec<T>;
  for (int64_t first = 0; first < attention.samples; first += kLanes<T>) {
    const Chunk<T> chunk(attention, scratch.layout, slot, first);
    V factors[kCorners];
    const T* pixels[kCorners][kLanes<T>];
    chunk.find_factors(factors);
    chunk.find_pixels(head, attention.row_stride(), scratch.layout.zeros(), pixels);
    const bool is_last = first + kLanes<T> >= attention.samples;
    for_each_unrolled<T, 2>(
        0, attention.channels, [&](int64_t channel, auto vectors, auto lanes) MS_OPS_LAMBDA {
          constexpr int kVectors = decltype(vectors)::value;
          // A sum for each corner, so that the multiply-adds do not wait for one another.
          V sums[kVectors][kCorners] = {};
          for (int lane = 0; lane < chunk.count; ++lane) {
            MS_OPS_UNROLL
            for (int corner = 0; corner < kCorners; ++corner) {
              const V factor = splat<V>(factors[corner][lane]);
              MS_OPS_UNROLL
              for (int v = 0; v < kVectors; ++v) {
                const V pixel = load(pixels[corner][lane] + channel + v * kLanes<T>, lanes);
                sums[v][corner] = mul_add(factor, pixel, sums[v][corner]);
              }
            }
          }
          MS_OPS_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            const int64_t at = channel + v * kLanes<T>;
            const V sum = (sums[v][0] + sums[v][1]) + (sums[v][2] + sums[v][3]);
            CompensatedSum<V>& so_far = scratch.sums[static_cast<uint64_t>(at) / kLanes<T>];
            if (is_last) {
              store(out + at, first == 0 ? sum : so_far.total() + sum, lanes);
            } else if (first == 0) {
              so_far = {sum};
            } else {
              so_far.add(sum);
            }
          }
        });
  }
}

}  // namespace

void run(const DeformableAttention& problem) {
  const Attention& attention = problem.attention;
  if (problem.out.item_size == 0) return;
  dispatch(FloatTypes{}, attention.value.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const Items<T> out = problem.out.as<T>();
    if (attention.samples == 0)
      return void(std::fill_n(out.data, attention.vmap_items * out.item_size, T{}));
    const int64_t tasks = ceil_div(attention.slots(), kSlotsPerTask);
    const int64_t slots_per_image = attention.queries * attention.heads;
    parallel_for(
        attention.vmap_items * tasks, cost_of(attention),
        [&] {
          return Scratch<T>{SlotLayout<T>(attention), Buffer<CompensatedSum<Vec<T>>>(
                                                          ceil_div(attention.channels, kLanes<T>))};
        },
        [&](int64_t task, Scratch<T>& scratch) {
          const int64_t vmap_item = task / tasks, begin = task % tasks * kSlotsPerTask;
          const T* value = attention.value.as<T>()[vmap_item];
          scratch.layout.move_to(vmap_item);
          for (int64_t slot = begin; slot < min(begin + kSlotsPerTask, attention.slots()); ++slot) {
            const T* head =
                value + attention.head_offset(slot / slots_per_image, slot % attention.heads);
            const int64_t ahead = slot + kSlotsAhead;
            prefetch_samples(attention, attention.locations, 2, vmap_item, ahead);
            prefetch_samples(attention, attention.weights, 1, vmap_item, ahead);
            prefetch_elements(out[vmap_item], ahead * attention.channels, attention.channels);
            attend(attention, scratch, slot, head, out[vmap_item] + slot * attention.channels);
          }
        });
  });
}

}  // namespace ms_ops::deformable_attention::MS_OPS_ISA
