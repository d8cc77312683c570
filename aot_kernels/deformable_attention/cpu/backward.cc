// A task owns the value's gradient for one head of one image, and goes through all its queries, so
// every pixel gets its terms in the same order at any thread count. Where heads are too few for the
// threads, a head's rows are dealt among several tasks. Each of those plans all the queries, and
// finds the other two gradients for a share of them.

#include "blocks/rows/compensated_sum.h"
#include "blocks/rows/cpu/long_sum.h"
#include "common/cpu/parallel.h"
#include "deformable_attention/cpu/row_sums.h"

namespace ms_ops::deformable_attention::MS_OPS_ISA {
namespace {

/// Enough tasks for the threads. A task's sums take twice its rows in the compute type, and all
/// threads' together must stay within two copies of `value`.
int choose_share_bits(const Attention& attention) {
  constexpr int kMostBits = 4;
  const int64_t heads = attention.vmap_items * attention.batch * attention.heads;
  const int workers = workers_for(kMaxThreads, cost_of(attention));
  const int64_t wanted = workers * (is_half(attention.value.type) ? 2 : 1);
  if (!choose_path(heads < wanted, {{"whole_heads"}, {"shared_heads"}})) return 0;
  int bits = 1;
  while (bits < kMostBits && heads << bits < wanted) ++bits;
  return bits;
}

/// Where a row is a large power of two of bytes, one head's pixels fall in few cache sets. A copy
/// that has them side by side pays once each is read a few times, if there is memory for it.
bool choose_packed_head(const Attention& attention) {
  constexpr int64_t kFewestReads = 4;
  const int64_t heads = attention.vmap_items * attention.batch * attention.heads;
  const bool pays =
      attention.heads > 1 && heads >= 3 * thread_count() &&
      attention.queries * attention.samples * kCorners >= kFewestReads * attention.rows;
  return choose_path(pays, {{"value_in_place"}, {"packed_head"}});
}

/// Each corner's pixel times `dout`, summed over the channels.
template <class T>
MS_OPS_INLINE void find_dots(const T* const (&pixels)[kCorners][kLanes<T>], const T* dout,
                             int64_t channels, Vec<T> (&dots)[kCorners]) {
  constexpr int64_t kBlock = kTermsPerAccumulator * kLanes<T>;
  MS_OPS_NO_UNROLL
  for (int corner = 0; corner < kCorners; ++corner) {
    CompensatedSum<Vec<T>> dot;
    for (int64_t first = 0; first < channels; first += kBlock) {
      Vec<T> products[kLanes<T>] = {};
      for_each_vector<T>(
          first, min(first + kBlock, channels), [&](int64_t channel, auto lanes) MS_OPS_LAMBDA {
            const Vec<T> gradient = load(dout + channel, lanes);
            MS_OPS_UNROLL
            for (int lane = 0; lane < kLanes<T>; ++lane) {
              products[lane] =
                  mul_add(load(pixels[corner][lane] + channel, lanes), gradient, products[lane]);
            }
          });
      dot.add(sum_transposed(products));
    }
    dots[corner] = dot.total();
  }
}

template <class T>
struct Scratch {
  SlotLayout<T> layout;
  RowSums<T> sums;
  bool packs_head;
  Buffer<T> head;
};

// One head's part of an operand is a little of every row, which no hardware prefetcher follows.
constexpr int64_t kQueriesAhead = 2, kRowsAhead = 16;

template <class T>
void differentiate_head(const DeformableAttentionGrad& problem, int64_t image, int64_t head,
                        Share share, Scratch<T>& scratch) {
  const Attention& attention = problem.attention;
  const int64_t vmap_item = scratch.layout.vmap_item(), channels = attention.channels;
  const int64_t offset = attention.head_offset(image, head);
  const T* value = attention.value.as<T>()[vmap_item] + offset;
  int64_t stride = attention.row_stride();
  if (scratch.packs_head) {
    for (int64_t row = 0; row < attention.rows; ++row) {
      prefetch_elements(value, (row + kRowsAhead) * stride, channels);
      std::copy_n(value + row * stride, channels, &scratch.head[row * channels]);
    }
    value = scratch.head.data(), stride = channels;
  }
  for (int64_t query = 0; query < attention.queries; ++query) {
    const int64_t slot = (image * attention.queries + query) * attention.heads + head;
    const T* dout = problem.dout.as<T>()[vmap_item] + slot * channels;
    const int64_t ahead = slot + kQueriesAhead * attention.heads;
    prefetch_elements(dout, (ahead - slot) * channels, channels);
    prefetch_samples(attention, attention.locations, 2, vmap_item, ahead);
    prefetch_samples(attention, attention.weights, 1, vmap_item, ahead);
    prefetch_samples(attention, problem.dlocations, 2, vmap_item, ahead);
    prefetch_samples(attention, problem.dweights, 1, vmap_item, ahead);
    const bool is_own = (query << share.bits) / attention.queries == share.number;
    for (int64_t first = 0; first < attention.samples; first += kLanes<T>) {
      const Chunk<T> chunk(attention, scratch.layout, slot, first);
      if (is_own) {
        const T* pixels[kCorners][kLanes<T>];
        Vec<T> dots[kCorners];
        chunk.find_pixels(value, stride, scratch.layout.zeros(), pixels);
        find_dots(pixels, dout, channels, dots);
        chunk.store_gradients(dots, problem.dlocations, problem.dweights);
      }
      scratch.sums.add(Taps<T>(chunk, share), dout);
    }
  }
  T* dvalue = problem.dvalue.as<T>()[vmap_item] + offset;
  for (int64_t row = share.number; row < attention.rows; row += share.count()) {
    prefetch_elements(dvalue, (row + kRowsAhead * share.count()) * attention.row_stride(),
                      channels);
    scratch.sums.move_out(row >> share.bits, dvalue + row * attention.row_stride());
  }
}

}  // namespace

void run(const DeformableAttentionGrad& problem) {
  const Attention& attention = problem.attention;
  const int bits = choose_share_bits(attention);
  const bool packs_head = choose_packed_head(attention);
  const int64_t heads = attention.batch * attention.heads,
                rows = ceil_div(attention.rows, 1 << bits);
  dispatch(FloatTypes{}, attention.value.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    parallel_for(
        attention.vmap_items * heads << bits,
        2 * cost_of(attention) + 8 * attention.vmap_items * problem.dvalue.item_size,
        [&] {
          return Scratch<T>{SlotLayout<T>(attention), RowSums<T>(rows, attention.channels),
                            packs_head,
                            Buffer<T>(packs_head * attention.rows * attention.channels)};
        },
        [&](int64_t task, Scratch<T>& scratch) {
          const int64_t head = task >> bits;
          const Share share{bits, static_cast<uint32_t>(task - (head << bits))};
          scratch.layout.move_to(head / heads);
          differentiate_head(problem, head % heads / attention.heads, head % attention.heads, share,
                             scratch);
        });
  });
}

}  // namespace ms_ops::deformable_attention::MS_OPS_ISA
