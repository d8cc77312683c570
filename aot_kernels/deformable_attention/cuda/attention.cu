// A team of eight lanes takes one slot. Each lane plans one sample, and the team then goes through
// its eight samples together, each lane with four channels of every pixel. So a tap of 32 float32
// channels is one cache line, read in 16-byte loads and added to in whole sectors.

#include "blocks/rows/compensated_sum.h"
#include "blocks/rows/cuda/reduce.cuh"
#include "common/cuda/divisor.cuh"
#include "common/cuda/pack.cuh"
#include "common/cuda/scatter.cuh"
#include "deformable_attention/cuda/settling_sums.cuh"
#include "deformable_attention/deformable_attention.h"

namespace ms_ops::deformable_attention::cuda {
namespace {

constexpr int kThreads = 128, kTeams = kThreads / kTeam;
/// The blocks that one multiprocessor must hold. Without this bound, ptxas spills a few registers
/// to fit one more.
constexpr int kFewestBlocks = 2;

/// Checks each vmap item's levels once, so that the other kernels need not.
__global__ void __launch_bounds__(kThreads)
    levels_kernel(LevelTable table, int64_t vmap_items, Level<int32_t>* levels) {
  const int64_t vmap_item = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (vmap_item >= vmap_items) return;
  table.read(vmap_item, [&](int64_t number, Level<int32_t> level) {
    levels[vmap_item * table.count + number] = level;
  });
}

/// A call, with what its threads need to find their slots.
struct Work {
  Attention attention;
  const Level<int32_t>* levels;
  Divisor<int64_t> slots, slots_per_image, heads;
  Divisor<int32_t> points;

  Work(const Attention& call, Stream& stream)
      : attention(call), slots(call.slots()), slots_per_image(call.queries * call.heads),
        heads(call.heads), points(call.points) {
    require(max(call.samples, call.channels) <= INT32_MAX / 2,
            "on a GPU, L * P and C must each be below 2^30");
    auto* table = stream.scratch<Level<int32_t>>(call.vmap_items * call.levels.count);
    stream.launch(levels_kernel, {ceil_div(call.vmap_items, kThreads), kThreads}, call.levels,
                  call.vmap_items, table);
    levels = table;
  }

  Grid grid() const {
    return {ceil_div(attention.vmap_items * attention.slots(), kTeams), kThreads};
  }
};

/// A team's slot. A team past the last one repeats it, since shuffles need the whole warp.
struct Slot {
  bool exists;
  /// `number` counts through all vmap items, as the outputs do.
  int64_t number, vmap_item, in_item, head_offset;

  __device__ __forceinline__ explicit Slot(const Work& work) {
    const int64_t wanted = int64_t{blockIdx.x} * kTeams + threadIdx.x / kTeam;
    number = min(wanted, work.attention.vmap_items * work.slots.value() - 1);
    exists = number == wanted;
    const auto by_item = work.slots.divide(number);
    vmap_item = by_item.quotient;
    in_item = by_item.remainder;
    head_offset = work.attention.head_offset(work.slots_per_image.divide(in_item).quotient,
                                             work.heads.divide(in_item).remainder);
  }
};

__device__ __forceinline__ int member() { return threadIdx.x % kTeam; }

/// One corner of one sample.
template <class C>
struct Tap {
  uint32_t row;
  C factor;
};

/// A lane's own sample among the team's eight from `first` on. Past the last one it repeats that.
template <class C>
class OwnSample {
 public:
  __device__ __forceinline__ OwnSample(const Work& work, const Slot& slot, int first)
      : attention_(work.attention), slot_(slot),
        number_(min<int>(first + member(), attention_.samples - 1)),
        exists_(slot.exists && number_ == first + member()),
        sample_(read(attention_.locations, 2, 0), read(attention_.locations, 2, 1),
                work.levels[slot.vmap_item * attention_.levels.count +
                            work.points.divide(number_).quotient]),
        weight_(read(attention_.weights, 1, 0)) {
    sample_.corner_weights(attention_.direction_count, component(), -1, factors_);
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner) factors_[corner] *= weight_;
  }

  /// A corner of the sample of the team's lane number `turn`.
  __device__ __forceinline__ Tap<C> tap_of(int turn, int corner) const {
    return {__shfl_sync(kAllLanes, sample_.rows[corner], turn, kTeam),
            __shfl_sync(kAllLanes, factors_[corner], turn, kTeam)};
  }

  /// Counts the sample's taps, where `first_pixel` is the number of its head's in row 0. Bit i says
  /// whether corner i is to settle its pixel's sums.
  __device__ __forceinline__ unsigned count_taps(const SettlingSums& sums,
                                                 int64_t first_pixel) const {
    unsigned settles = 0;
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner) {
      const uint32_t row = sample_.rows[corner];
      if (exists_ && row != kOutside)
        settles |= sums.count_term(first_pixel + row * attention_.heads) << corner;
    }
    return settles;
  }

  __device__ __forceinline__ void store_gradients(const C (&dots)[kCorners],
                                                  const Output& dlocations,
                                                  const Output& dweights) const {
    const SampleGradients<C> gradients(sample_, weight_, dots, attention_.direction_count,
                                       component());
    if (!exists_) return;
    const int64_t index = slot_.number * attention_.samples + number_;
    store_as(dweights.data, dweights.type, index, gradients.weight);
    if (!is_half(dlocations.type)) {
      const Pack<C, 2> both{{gradients.location[0], gradients.location[1]}};
      return store_pack(static_cast<C*>(dlocations.data) + 2 * index, both, 2);
    }
    store_as(dlocations.data, dlocations.type, 2 * index, gradients.location[0]);
    store_as(dlocations.data, dlocations.type, 2 * index + 1, gradients.location[1]);
  }

 private:
  /// From an operand that has `width` elements for each sample.
  __device__ __forceinline__ C read(const Input& operand, int width, int element) const {
    const int64_t index = (slot_.in_item * attention_.samples + number_) * width + element;
    return load_as<C>(operand.data, operand.type,
                      operand.map(slot_.vmap_item) * operand.item_size + index);
  }

  __device__ __forceinline__ auto component() const {
    return
        [this](int direction, int axis) { return read(attention_.directions[direction], 2, axis); };
  }

  const Attention& attention_;
  const Slot& slot_;
  int number_;
  bool exists_;
  Sample<C> sample_;
  C weight_, factors_[kCorners];
};

/// This lane's channels of the four corners of one sample, loaded together. `available` of the
/// channels exist.
template <class T, class C>
__device__ __forceinline__ void read_corners(const OwnSample<C>& own, int turn, const T* first_row,
                                             int64_t stride, int available,
                                             Tap<C> (&taps)[kCorners],
                                             Pack<T, kQuad> (&pixels)[kCorners]) {
  MS_OPS_UNROLL
  for (int corner = 0; corner < kCorners; ++corner) {
    taps[corner] = own.tap_of(turn, corner);
    pixels[corner] = {};
    if (taps[corner].row != kOutside)
      pixels[corner] = load_pack<kQuad>(first_row + taps[corner].row * stride, available);
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads, kFewestBlocks)
    attend_kernel(Work work, Items<const T> value, T* out) {
  using C = Compute<T>;
  const Slot slot(work);
  const auto channels = static_cast<int>(work.attention.channels),
             samples = static_cast<int>(work.attention.samples);
  MS_OPS_NO_UNROLL
  for (int block = 0; block < channels; block += kTeamSums) {
    const int channel = block + member() * kQuad;
    const T* first_row = value[slot.vmap_item] + slot.head_offset + channel;
    CompensatedSum<C> sums[kQuad];
    MS_OPS_NO_UNROLL
    for (int first = 0; first < samples; first += kTeam) {
      const OwnSample<C> own(work, slot, first);
      C partial[kQuad] = {};
      MS_OPS_NO_UNROLL
      for (int turn = 0; turn < min(samples - first, kTeam); ++turn) {
        Tap<C> taps[kCorners];
        Pack<T, kQuad> pixels[kCorners];
        read_corners(own, turn, first_row, work.attention.row_stride(), channels - channel, taps,
                     pixels);
        MS_OPS_UNROLL
        for (int i = 0; i < kCorners * kQuad; ++i) {
          partial[i % kQuad] =
              mul_add(taps[i / kQuad].factor, pixels[i / kQuad].get(i % kQuad), partial[i % kQuad]);
        }
      }
      MS_OPS_UNROLL
      for (int i = 0; i < kQuad; ++i) sums[i].add(partial[i]);
    }
    Pack<T, kQuad> results;
    MS_OPS_UNROLL
    for (int i = 0; i < kQuad; ++i) results.set(i, sums[i].total());
    if (slot.exists)
      store_pack(out + slot.number * channels + channel, results, channels - channel);
  }
}

template <class T, class Summation>
__global__ void __launch_bounds__(kThreads, kFewestBlocks)
    gradient_kernel(Work work, Items<const T> value, Items<const T> dout, Summation dvalue,
                    Output dlocations, Output dweights) {
  using C = Compute<T>;
  const Slot slot(work);
  const auto channels = static_cast<int>(work.attention.channels),
             samples = static_cast<int>(work.attention.samples);
  constexpr bool kSettles = std::is_same_v<Summation, SettlingSums>;
  const int64_t stride = work.attention.row_stride();
  const int64_t head_start = slot.vmap_item * value.item_size + slot.head_offset;
  MS_OPS_NO_UNROLL
  for (int first = 0; first < samples; first += kTeam) {
    const OwnSample<C> own(work, slot, first);
    [[maybe_unused]] unsigned own_settles = 0;
    if constexpr (kSettles) own_settles = own.count_taps(dvalue, dvalue.pixel_of(head_start));
    CompensatedSum<C> dots[kCorners];
    MS_OPS_NO_UNROLL
    for (int block = 0; block < channels; block += kTeamSums) {
      const int channel = block + member() * kQuad, available = channels - channel;
      const T* team_dout = dout[slot.vmap_item] + slot.in_item * channels + block;
      const auto gradients = load_pack<kQuad>(team_dout + member() * kQuad, available);
      C scattered[kQuad];
      MS_OPS_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        scattered[i] = MS_OPS_HAS_VECTOR_ATOMICS        ? gradients.get(i)
                       : block + team_sum(i) < channels ? widen(team_dout[team_sum(i)])
                                                        : 0;
      }
      const T* first_row = value[slot.vmap_item] + slot.head_offset + channel;
      const int64_t first_sum = head_start + block;
      C block_dots[kCorners] = {};
      MS_OPS_NO_UNROLL
      for (int turn = 0; turn < min(samples - first, kTeam); ++turn) {
        Tap<C> taps[kCorners];
        Pack<T, kQuad> pixels[kCorners];
        read_corners(own, turn, first_row, stride, available, taps, pixels);
        MS_OPS_UNROLL
        for (int corner = 0; corner < kCorners; ++corner) {
          C dot = 0, terms[kQuad];
          MS_OPS_UNROLL
          for (int i = 0; i < kQuad; ++i) {
            dot = mul_add(gradients.get(i), pixels[corner].get(i), dot);
            terms[i] = taps[corner].factor * scattered[i];
          }
          if (slot.exists && taps[corner].row != kOutside)
            dvalue.add(first_sum + taps[corner].row * stride, terms, channels - block);
          dot = warp_sum<kTeam>(dot);
          if (turn == member()) block_dots[corner] = dot;
        }
        if constexpr (kSettles) {
          const unsigned settles = __shfl_sync(kAllLanes, own_settles, turn, kTeam);
          if (settles == 0) continue;
          MS_OPS_UNROLL
          for (int corner = 0; corner < kCorners; ++corner) {
            if (settles >> corner & 1)
              dvalue.settle(first_sum + taps[corner].row * stride, channels - block);
          }
        }
      }
      MS_OPS_UNROLL
      for (int corner = 0; corner < kCorners; ++corner) dots[corner].add(block_dots[corner]);
    }
    C totals[kCorners];
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner) totals[corner] = dots[corner].total();
    own.store_gradients(totals, dlocations, dweights);
  }
}

__global__ void __launch_bounds__(kThreads)
    finish_kernel(SettlingSums sums, int64_t count, Output dvalue) {
  const int64_t index = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (index < count) sums.finish(index, dvalue);
}

}  // namespace

void run(const DeformableAttention& problem, Stream& stream) {
  const Work work(problem.attention, stream);
  dispatch(FloatTypes{}, problem.out.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    stream.launch(attend_kernel<T>, work.grid(), work, work.attention.value.as<T>(),
                  problem.out.as<T>().data);
  });
}

void run(const DeformableAttentionGrad& problem, Stream& stream) {
  const Attention& attention = problem.attention;
  const Work work(attention, stream);
  const int64_t terms = attention.queries * attention.samples * kCorners;
  const Sums kind = choose_sums(problem.deterministic, problem.dvalue.type,
                                terms > kLongestNarrowSum * attention.rows);
  dispatch(FloatTypes{}, problem.dvalue.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const auto add_terms = [&](auto sums) {
      stream.launch(gradient_kernel<T, decltype(sums)>, work.grid(), work, attention.value.as<T>(),
                    problem.dout.as<T>(), sums, problem.dlocations, problem.dweights);
    };
    const int64_t count = attention.vmap_items * problem.dvalue.item_size;
    if constexpr (std::is_same_v<Compute<T>, float>) {
      if (kind == Sums::kFloat32 && count > 0) {
        const SettlingSums sums(problem.dvalue, count, attention.channels, stream);
        add_terms(sums);
        return stream.launch(finish_kernel, {ceil_div(count, kThreads), kThreads}, sums, count,
                             problem.dvalue);
      }
    }
    scatter<Compute<T>>(stream, kind, problem.dvalue, count, terms, add_terms);
  });
}

}  // namespace ms_ops::deformable_attention::cuda
