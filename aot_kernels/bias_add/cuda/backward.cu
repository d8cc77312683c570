// One read of the operands gives both gradients. A thread stays with the same channels while it
// walks over packs, and sums in registers; where several blocks share a channel, a second launch
// adds up what they leave.

#include "bias_add/cuda/channels.cuh"
#include "blocks/rows/cuda/reduce.cuh"

namespace ms_ops::bias_add::cuda {
namespace {

constexpr int kThreads = 256, kWarps = kThreads / kWarpSize;
/// For a block that sums a whole channel.
constexpr int kMostThreads = 512, kMostSteps = 64;
constexpr int kLoadsInFlight = 4;
/// Up to this many steps take less time than a second launch would.
constexpr int kFewSteps = 16;

/// The packs that a thread walks over: few enough to fill the card and to keep float32 sums short,
/// and enough to leave the second stage little to do.
int steps_for(int64_t packs) {
  const int64_t to_fill = packs / (kBlocksToFillDevice / 2 * kThreads);
  return static_cast<int>(round_up(clamp<int64_t>(to_fill, 8, 32), kLoadsInFlight));
}

/// Where a pack starts in the item, and how many of its elements are there; none if 0 or less.
struct Span {
  int64_t offset;
  int count;
};

/// The operands. Without an activation there is only dout.
template <class T, Activation kActivation>
struct Gradient {
  using C = Compute<T>;
  static constexpr int kWidth = kPackSize<T>;
  static constexpr bool kActivated = kActivation != Activation::kNone;
  using Values = Pack<C, kWidth>;

  Items<const T> dout, x;
  Items<const C> bias;
  Items<T> dx;
  int order;

  /// Writes dx on the spans that `steps` calls of `next()` give, and returns its sums by position
  /// in the pack. Every span has the same `biases`.
  template <class Next>
  __device__ __forceinline__ Values walk(int64_t vmap_item, const Values& biases, int steps,
                                         Next next) const {
    // gelu and silu have too much code to repeat, and two operands in flight as it is.
    constexpr int kBatch = !kActivated ? kLoadsInFlight : kActivation == Activation::kRelu ? 2 : 1;
    const T *item_dout = dout[vmap_item], *item_x = x[vmap_item];
    T* item_dx = dx[vmap_item];
    Values sums{};
    for (int step = 0; step < steps; step += kBatch) {
      Span spans[kBatch];
      Pack<T> douts[kBatch];
      [[maybe_unused]] Pack<T> xs[kBatch];
      MS_OPS_UNROLL
      for (int b = 0; b < kBatch; ++b) {
        spans[b] = next();
        douts[b] = load_pack(item_dout + spans[b].offset, spans[b].count);
        if constexpr (kActivated) xs[b] = load_pack(item_x + spans[b].offset, spans[b].count);
      }
      MS_OPS_UNROLL
      for (int b = 0; b < kBatch; ++b) {
        MS_OPS_UNROLL
        for (int i = 0; i < kWidth; ++i) {
          C gradient = douts[b].get(i);
          if constexpr (kActivated) {
            gradient =
                activation_gradient<kActivation>(gradient, xs[b].get(i) + biases.get(i), order);
            douts[b].set(i, gradient);
          }
          if (!kActivated || i < spans[b].count) sums.elements[i] += gradient;
        }
        if constexpr (kActivated) store_pack(item_dx + spans[b].offset, douts[b], spans[b].count);
      }
    }
    return sums;
  }
};

/// For long planes, a block takes a stretch of one channel. Planes are cut into slots at multiples
/// of the pack from the start of the item, so all but the first and last slot of a plane are
/// aligned.
struct PlaneTiling {
  unsigned threads;
  int steps;
  /// How far a step takes a thread.
  int64_t planes_per_step, slots_per_step;
  Divisor<int64_t> slots;
  Divisor<int32_t> stretches, channels;
  PartialSums sums;

  PlaneTiling(const BiasLayout& layout, int pack)
      : slots(ceil_div(layout.inner, pack) + (layout.inner % pack != 0)),
        channels(layout.channels) {
    const int64_t per_channel = layout.outer * slots.value();
    if (choose_block_per_channel(layout, per_channel)) {
      threads =
          min<int64_t>(round_up(ceil_div(per_channel, kLoadsInFlight), kWarpSize), kMostThreads);
      steps = static_cast<int>(ceil_div(per_channel, threads));
    } else {
      threads = kThreads;
      steps = steps_for(layout.vmap_items * layout.item_size() / pack);
    }
    steps = round_up(steps, kLoadsInFlight);
    planes_per_step = threads / slots.value();
    slots_per_step = threads % slots.value();
    sums = {layout.vmap_items, 1, layout.channels, ceil_div(per_channel, steps * threads)};
    stretches = Divisor<int32_t>(sums.inner);
  }

  /// It saves a launch. That pays where the channels alone fill the card, or are soon summed.
  static bool choose_block_per_channel(const BiasLayout& layout, int64_t packs) {
    const bool fits = packs <= kMostThreads * kMostSteps;
    const bool pays = layout.vmap_items * layout.channels >= kMultiprocessors ||
                      packs <= kMostThreads * kFewSteps;
    return choose_path(fits && pays, {{"split_channels"}, {"block_per_channel", fits}});
  }
};

template <class G>
__global__ void __launch_bounds__(kMostThreads, 1)
    planes_kernel(G gradient, BiasLayout layout, PlaneTiling tiling, typename G::C* partials) {
  constexpr int kWidth = G::kWidth;
  const auto stretch = tiling.stretches.divide(blockIdx.x);
  const auto owner = tiling.channels.divide(stretch.quotient);
  const int64_t vmap_item = owner.quotient, channel = owner.remainder;

  typename G::Values biases{};
  if constexpr (G::kActivated) {
    MS_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i) biases.elements[i] = gradient.bias[vmap_item][channel];
  }
  const auto first =
      tiling.slots.divide(int64_t{stretch.remainder} * tiling.steps * blockDim.x + threadIdx.x);
  int64_t plane = first.quotient * layout.period() + channel * layout.inner, slot = first.remainder;
  const auto sums = gradient.walk(vmap_item, biases, tiling.steps, [&] {
    const int64_t aligned = (plane & -int64_t{kWidth}) + slot * kWidth, begin = max(aligned, plane);
    const auto count = static_cast<int>(min(aligned + kWidth, plane + layout.inner) - begin);
    const Span span = plane < layout.item_size() ? Span{begin, count} : Span{0, 0};
    plane += tiling.planes_per_step * layout.period();
    slot += tiling.slots_per_step;
    if (slot >= tiling.slots.value()) {
      slot -= tiling.slots.value();
      plane += layout.period();
    }
    return span;
  });

  typename G::C sum = 0;
  MS_OPS_UNROLL
  for (int i = 0; i < kWidth; ++i) sum += sums.get(i);
  sum = block_sum(sum);
  if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}

/// With short planes the item is a matrix, each row joining as many rows of the data as make whole
/// packs. A block takes a tile: `across` packs of neighbouring columns, `down` rows at each step.
struct RowTiling {
  int64_t width, tiles_across, bands;
  int steps;
  unsigned across, down;
  PartialSums sums;

  RowTiling(const BiasLayout& layout, int pack) {
    const int64_t fold = min(layout.rows_to_fill(pack), layout.outer);
    width = fold * layout.period();
    const int64_t rows = ceil_div(layout.outer, fold), packs = ceil_div(width, pack);
    // Narrow rows are taken whole, which keeps a warp's addresses contiguous.
    const int64_t warps_across = kWarps / min<int64_t>(rows, kWarps);
    across = static_cast<unsigned>(packs < 2 * kWarpSize ? packs : warps_across * kWarpSize);
    down = static_cast<unsigned>(min<int64_t>(kThreads / across, rows));
    // A small batch is one band, which needs no second launch.
    const int64_t all_steps = ceil_div(rows, down);
    steps = all_steps <= kFewSteps ? static_cast<int>(all_steps)
                                   : steps_for(layout.vmap_items * rows * packs);
    steps = round_up(steps, kLoadsInFlight);
    tiles_across = ceil_div(packs, across);
    bands = ceil_div(rows, steps * down);
    sums = {layout.vmap_items, bands * fold, layout.channels, layout.inner};
  }
};

/// Leaves the sum over threadIdx.y in the threads of row 0. Each row is written once, as it
/// retires.
template <class C, int kWidth>
__device__ __forceinline__ void sum_down_block(Pack<C, kWidth>& sums) {
  __shared__ C retired[kWidth][kThreads];
  const unsigned own = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned rows = blockDim.y, kept; rows > 1; rows = kept) {
    kept = (rows + 1) / 2;
    if (kept <= threadIdx.y && threadIdx.y < rows) {
      MS_OPS_UNROLL
      for (int i = 0; i < kWidth; ++i) retired[i][own] = sums.elements[i];
    }
    __syncthreads();
    if (threadIdx.y + kept < rows) {
      MS_OPS_UNROLL
      for (int i = 0; i < kWidth; ++i) sums.elements[i] += retired[i][own + kept * blockDim.x];
    }
  }
}

template <class G>
__global__ void __launch_bounds__(kThreads)
    rows_kernel(G gradient, Channels channels, RowTiling tiling, typename G::C* partials) {
  constexpr int kWidth = G::kWidth;
  const auto tiles_across = static_cast<unsigned>(tiling.tiles_across);
  const auto bands = static_cast<unsigned>(tiling.bands);
  const unsigned band = blockIdx.x / tiles_across, vmap_item = band / bands;
  const int64_t column = (int64_t{blockIdx.x % tiles_across} * blockDim.x + threadIdx.x) * kWidth;
  const int64_t size = gradient.dout.item_size, stride = tiling.width * blockDim.y;

  typename G::Values sums{};
  if (column < tiling.width) {
    typename G::Values biases{};
    if constexpr (G::kActivated) biases = channels.biases<kWidth>(gradient.bias[vmap_item], column);
    int64_t offset = band % bands * stride * tiling.steps + threadIdx.y * tiling.width + column;
    sums = gradient.walk(vmap_item, biases, tiling.steps, [&] {
      const Span span = offset < size
                            ? Span{offset, static_cast<int>(min<int64_t>(size - offset, kWidth))}
                            : Span{0, 0};
      offset += stride;
      return span;
    });
  }
  sum_down_block(sums);
  if (threadIdx.y == 0 && column < tiling.width) {
    store_pack(partials + band * tiling.width + column, sums, tiling.width - column);
  }
}

enum class Traversal { kRows, kPlanes };

Traversal choose_traversal(const BiasLayout& layout, int pack) {
  const bool fills_warp = layout.inner >= kWarpSize * pack;
  return choose_path(fills_warp ? Traversal::kPlanes : Traversal::kRows,
                     {{"rows"}, {"planes", layout.inner >= kWarpSize}});
}

template <class G, class C = typename G::C>
void sum_by_channel(Stream& stream, const BiasLayout& layout, const G& gradient,
                    const Output& dbias) {
  C* results = dbias.as<C>().data;
  if (layout.item_size() == 0) return stream.zero(results, layout.vmap_items * layout.channels);
  const auto in_stages = [&](const PartialSums& sums, auto first_stage) {
    C* partials = sums.are_final() ? results : stream.scratch<C>(sums.count());
    first_stage(partials);
    if (!sums.are_final()) finish_sums(stream, partials, sums, results);
  };
  if (choose_traversal(layout, G::kWidth) == Traversal::kPlanes) {
    const PlaneTiling tiling(layout, G::kWidth);
    return in_stages(tiling.sums, [&](C* partials) {
      stream.launch(planes_kernel<G>, {tiling.sums.count(), tiling.threads}, gradient, layout,
                    tiling, partials);
    });
  }
  const RowTiling tiling(layout, G::kWidth);
  const int64_t blocks = layout.vmap_items * tiling.bands * tiling.tiles_across;
  in_stages(tiling.sums, [&](C* partials) {
    stream.launch(rows_kernel<G>, {blocks, dim3(tiling.across, tiling.down)}, gradient,
                  Channels(layout), tiling, partials);
  });
}

}  // namespace

void run(const BiasAddGrad& problem, Stream& stream) {
  dispatch_addable(problem.dout.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const Gradient<T, Activation::kNone> gradient{problem.dout.as<T>(), {}, {}, {}, 0};
    sum_by_channel(stream, problem.layout, gradient, problem.dbias);
  });
}

void run(const BiasActivationGrad& problem, Stream& stream) {
  dispatch_activation(problem.x.type, problem.activation, [&](auto tag, auto activation) {
    using T = TypeOf<decltype(tag)>;
    const Gradient<T, decltype(activation)::value> gradient{problem.dout.as<T>(), problem.x.as<T>(),
                                                            problem.bias.as<Compute<T>>(),
                                                            problem.dx.as<T>(), problem.order};
    sum_by_channel(stream, problem.layout, gradient, problem.dbias);
  });
}

}  // namespace ms_ops::bias_add::cuda
