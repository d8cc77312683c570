// One read of the operands gives both gradients. A thread stays with the same channels while it
// walks over packs, and sums in registers; finish_sums adds up what the warps or blocks leave.

#include "bias_add/cuda/channels.cuh"
#include "common/cuda/reduce.cuh"

namespace ms_ops::bias_add::cuda {
namespace {

constexpr int kThreads = 256, kWarps = kThreads / kWarpSize;
constexpr int kLoadsInFlight = 4;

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

/// For long planes, a warp takes a stretch of one channel. Planes are cut at multiples of the pack
/// from the start of the item, so all but the first and last slot of an odd plane are aligned.
struct PlaneTiling {
  int steps;
  Divisor<int64_t> slots, stretches, channels;
  PartialSums sums;

  PlaneTiling(const BiasLayout& layout, int pack)
      : steps(steps_for(layout.vmap_items * layout.item_size() / pack)),
        slots(ceil_div(layout.inner, pack) + (layout.inner % pack != 0)),
        stretches(ceil_div(layout.outer * slots.value(), steps * kWarpSize)),
        channels(layout.channels), sums{layout.vmap_items, 1, layout.channels, stretches.value()} {}
};

template <class G>
__global__ void __launch_bounds__(kThreads)
    planes_kernel(G gradient, BiasLayout layout, PlaneTiling tiling, typename G::C* partials) {
  constexpr int kWidth = G::kWidth;
  const int64_t warp = int64_t{blockIdx.x} * kWarps + threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  const auto stretch = tiling.stretches.divide(warp);
  const auto owner = tiling.channels.divide(stretch.quotient);
  const int64_t vmap_item = owner.quotient, channel = owner.remainder;
  if (vmap_item >= layout.vmap_items) return;

  typename G::Values biases{};
  if constexpr (G::kActivated) {
    MS_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i) biases.elements[i] = gradient.bias[vmap_item][channel];
  }
  const auto first = tiling.slots.divide(stretch.remainder * tiling.steps * kWarpSize + lane);
  int64_t plane = first.quotient * layout.period() + channel * layout.inner, slot = first.remainder;
  const auto sums = gradient.walk(vmap_item, biases, tiling.steps, [&] {
    const int64_t aligned = (plane & -int64_t{kWidth}) + slot * kWidth, begin = max(aligned, plane);
    const auto count = static_cast<int>(min(aligned + kWidth, plane + layout.inner) - begin);
    const Span span = plane < layout.item_size() ? Span{begin, count} : Span{0, 0};
    // A plane has a slot for every lane, so a step crosses one boundary at most.
    slot += kWarpSize;
    if (slot >= tiling.slots.value()) {
      slot -= tiling.slots.value();
      plane += layout.period();
    }
    return span;
  });

  typename G::C sum = 0;
  MS_OPS_UNROLL
  for (int i = 0; i < kWidth; ++i) sum += sums.get(i);
  sum = warp_sum(sum);
  if (lane == 0) partials[warp] = sum;
}

/// Otherwise the item is a matrix, each row joining as many rows of the data as make whole packs.
/// A block takes a tile: `across` packs of neighbouring columns, `down` rows at each step.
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
    steps = static_cast<int>(
        min<int64_t>(steps_for(layout.vmap_items * rows * packs), ceil_div(rows, down)));
    tiles_across = ceil_div(packs, across);
    bands = ceil_div(rows, steps * down);
    sums = {layout.vmap_items, bands * fold, layout.channels, layout.inner};
  }
};

/// Leaves the sum over threadIdx.y in the threads of row 0. Each row is written once, as it
/// retires.
template <class C, int kWidth>
__device__ __forceinline__ void sum_down_block(Pack<C, kWidth>& sums) {
  MS_OPS_SHARED(retired, C[kWidth][kThreads]);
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
                     {{"rows"}, {"planes", fills_warp}});
}

template <class G, class C = typename G::C>
void sum_by_channel(Stream& stream, const BiasLayout& layout, const G& gradient,
                    const Output& dbias) {
  C* results = dbias.as<C>().data;
  if (layout.item_size() == 0) {
    stream.zero(results, layout.vmap_items * layout.channels);
  } else if (choose_traversal(layout, G::kWidth) == Traversal::kPlanes) {
    const PlaneTiling tiling(layout, G::kWidth);
    C* partials = stream.scratch<C>(tiling.sums.count());
    stream.launch(planes_kernel<G>, {ceil_div(tiling.sums.count(), kWarps), kThreads}, gradient,
                  layout, tiling, partials);
    finish_sums(stream, partials, tiling.sums, results);
  } else {
    const RowTiling tiling(layout, G::kWidth);
    C* partials = stream.scratch<C>(tiling.sums.count());
    const int64_t blocks = layout.vmap_items * tiling.bands * tiling.tiles_across;
    stream.launch(rows_kernel<G>, {blocks, dim3(tiling.across, tiling.down)}, gradient,
                  Channels(layout), tiling, partials);
    finish_sums(stream, partials, tiling.sums, results);
  }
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
