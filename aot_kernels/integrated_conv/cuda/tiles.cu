// Each tensor crosses device memory once, halos aside. The backward kernel visits a tile twice:
// from its outputs for the gradients of dest and of the weights, then from its sources, which
// gather their gradient and so need no atomics.

#include "integrated_conv/cuda/paths.cuh"
#include "integrated_conv/cuda/tile.cuh"
#include "integrated_conv/tap.h"

namespace ms_ops::integrated_conv::cuda {
namespace {

/// Blocks keep their sums in scratch, so a large window makes do with fewer blocks.
constexpr int64_t kMostScratchBytes = 16 << 20;

/// Blocks per multiprocessor that the registers must allow. Left alone, ptxas spills to fit more.
template <class T, bool kHasMask>
constexpr int kLeastBlocks = sizeof(T) == 8 ? 2 : (kHasMask ? 3 : 4);

template <class T, bool kHasMask>
struct Operands {
  static constexpr int kMask = kHasMask ? 1 : 0;

  explicit Operands(const ConvOperands& problem) : weights(problem) {
    const Items<const T> inputs[] = {problem.input.as<T>(), problem.mask_input.as<T>()};
    for (int i = 0; i <= kMask; ++i) {
      src[i] = src_planes(problem.layout, inputs[i]);
      dest[i] = dest_planes(problem.layout, inputs[i]);
    }
  }

  /// The input's, then the mask's if it has its own.
  Planes<const T> src[kMask + 1], dest[kMask + 1];
  Weights<Compute<T>> weights;
};

/// A strip's sums over the window. They are taken block by block, so that they do not drift.
template <class C>
struct StripSums {
  C tap_block[kStrip] = {}, total[kStrip] = {};

  __device__ __forceinline__ void end_tap_block() {
    MS_OPS_UNROLL
    for (int i = 0; i < kStrip; ++i) {
      total[i] += tap_block[i];
      tap_block[i] = 0;
    }
  }
};

template <class T, bool kHasMask>
__global__ void __launch_bounds__(kTileThreads, (kLeastBlocks<T, kHasMask>))
    forward_kernel(ConvTiling tiling, Divisor<int> tiles, Operands<T, kHasMask> in, Planes<T> out) {
  using C = Compute<T>;
  constexpr int kMask = Operands<T, kHasMask>::kMask;
  __shared__ BlockWeights<C> staged;
  const auto block = tiles.divide(blockIdx.x);
  const Tile tile(tiling, block.quotient, block.remainder);
  C dest[kMask + 1][kStrip];
  MS_OPS_UNROLL
  for (int i = 0; i <= kMask; ++i) tile.load(in.dest[i], dest[i]);
  StripSums<C> sums;
  for_each_tap_block<View::kFromOutputs>(
      tiling, tile, in.src, in.weights, staged,
      [&](const TapBlock& tap_block, const Quad<C>* panels) {
        walk_taps<kMask + 1>(tiling, tile, tap_block, panels, [&](int tap, const auto& src) {
          const TapWeights<C> weights = staged.taps[tap];
          MS_OPS_UNROLL
          for (int i = 0; i < kStrip; ++i) {
            const C argument = tap_argument(src(0, i), dest[0][i], weights.add);
            const C mask_argument =
                kHasMask ? tap_argument(src(kMask, i), dest[kMask][i], staged.mask_add[tap])
                         : argument;
            sums.tap_block[i] =
                add_tap<kHasMask>(argument, mask_argument, weights.mul, sums.tap_block[i]);
          }
        });
        sums.end_tap_block();
      });
  tile.store(out, sums.total);
}

template <class T>
struct Gradients {
  Planes<const T> dout;
  Planes<T> dsrc, ddest;
  WeightSums sums;
};

/// Every warp's sums for a tap block: `[warp][tap][0]` of dout and `[warp][tap][1]` for pos_mul.
template <class C>
using WarpSums = C[kTileThreads / kWarpSize][kBlockTaps][2];

/// Five shuffles for both sums: even lanes gather one and odd lanes the other.
template <class C>
__device__ __forceinline__ void sum_over_warp(const TapSums<C>& sums, C (&to)[2]) {
  const unsigned lane = threadIdx.x % kWarpSize;
  C sum = lane % 2 ? sums.dmul : sums.dout;
  sum += __shfl_xor_sync(kAllLanes, lane % 2 ? sums.dout : sums.dmul, 1);
  MS_OPS_UNROLL
  for (int distance = 2; distance < kWarpSize; distance *= 2) {
    sum += __shfl_xor_sync(kAllLanes, sum, distance);
  }
  if (lane < 2) to[lane] = sum;
}

/// Adds a tap block's sums to the block's own rows of scratch, which its first tile overwrites.
template <class T, class C>
__device__ __forceinline__ void add_to_block_totals(const ConvLayout& layout,
                                                    const TapBlock& tap_block,
                                                    const BlockWeights<C>& staged,
                                                    const WarpSums<C>& warp_sums, bool is_first,
                                                    const Gradients<T>& gradients) {
  __syncthreads();
  for (int tap = threadIdx.x; tap < tap_block.taps(); tap += blockDim.x) {
    TapSums<Total<C>> sums{};
    for (unsigned warp = 0; warp < blockDim.x / kWarpSize; ++warp) {
      sums.dout += warp_sums[warp][tap][0];
      sums.dmul += warp_sums[warp][tap][1];
    }
    double* dadd =
        gradients.sums.rows + blockIdx.x * 2 * layout.taps() + tap_block.tap_in_window(layout, tap);
    double* dmul = dadd + layout.taps();
    *dadd = sums.dout * staged.taps[tap].mul + (is_first ? 0 : *dadd);
    *dmul = sums.dmul + (is_first ? 0 : *dmul);
  }
}

template <class T, bool kHasMask, class C>
__device__ __forceinline__ void differentiate_outputs(const ConvTiling& tiling, const Tile& tile,
                                                      bool is_first,
                                                      const Operands<T, kHasMask>& in,
                                                      const Gradients<T>& gradients,
                                                      BlockWeights<C>& staged) {
  constexpr int kMask = Operands<T, kHasMask>::kMask;
  __shared__ WarpSums<C> warp_sums;
  C dest[kMask + 1][kStrip], dout[kStrip];
  MS_OPS_UNROLL
  for (int i = 0; i <= kMask; ++i) tile.load(in.dest[i], dest[i]);
  tile.load(gradients.dout, dout);
  StripSums<C> ddest;
  for_each_tap_block<View::kFromOutputs>(
      tiling, tile, in.src, in.weights, staged,
      [&](const TapBlock& tap_block, const Quad<C>* panels) {
        walk_taps<kMask + 1>(tiling, tile, tap_block, panels, [&](int tap, const auto& src) {
          const TapWeights<C> weights = staged.taps[tap];
          TapSums<C> sums{};
          MS_OPS_UNROLL
          for (int i = 0; i < kStrip; ++i) {
            const C argument = tap_argument(src(0, i), dest[0][i], weights.add);
            const ReluMask<C> relu_mask(
                kHasMask ? tap_argument(src(kMask, i), dest[kMask][i], staged.mask_add[tap])
                         : argument);
            sums.add(relu_mask, argument, dout[i]);
            ddest.tap_block[i] = relu_mask.add_weighted(dout[i], weights.mul, ddest.tap_block[i]);
          }
          sum_over_warp(sums, warp_sums[threadIdx.x / kWarpSize][tap]);
        });
        ddest.end_tap_block();
        add_to_block_totals(tiling.layout, tap_block, staged, warp_sums, is_first, gradients);
      });
  tile.store(gradients.ddest, ddest.total);
}

template <class T, bool kHasMask, class C>
__device__ __forceinline__ void differentiate_sources(const ConvTiling& tiling, const Tile& tile,
                                                      const Operands<T, kHasMask>& in,
                                                      const Gradients<T>& gradients,
                                                      BlockWeights<C>& staged) {
  constexpr int kMask = Operands<T, kHasMask>::kMask, kDest = 0, kDout = 1;
  const Planes<const T> outputs[] = {in.dest[kMask], gradients.dout};
  C src[kStrip];
  tile.load(in.src[kMask], src);
  StripSums<C> dsrc;
  for_each_tap_block<View::kFromSources>(
      tiling, tile, outputs, in.weights, staged,
      [&](const TapBlock& tap_block, const Quad<C>* panels) {
        walk_taps<2>(tiling, tile, tap_block, panels, [&](int tap, const auto& window) {
          const TapWeights<C> weights = staged.taps[tap];
          const C add = kHasMask ? staged.mask_add[tap] : weights.add;
          MS_OPS_UNROLL
          for (int i = 0; i < kStrip; ++i) {
            const ReluMask<C> relu_mask(src[i] + window(kDest, i), add);
            dsrc.tap_block[i] =
                relu_mask.add_weighted(window(kDout, i), weights.mul, dsrc.tap_block[i]);
          }
        });
        dsrc.end_tap_block();
      });
  tile.store(gradients.dsrc, dsrc.total);
}

template <class T, bool kHasMask>
__global__ void __launch_bounds__(kTileThreads, (kLeastBlocks<T, kHasMask>))
    backward_kernel(ConvTiling tiling, Divisor<int> splits, Operands<T, kHasMask> in,
                    Gradients<T> gradients) {
  __shared__ BlockWeights<Compute<T>> staged;
  const auto block = splits.divide(blockIdx.x);
  for (int64_t number = block.remainder; number < tiling.tiles; number += splits.value()) {
    const Tile tile(tiling, block.quotient, static_cast<int>(number));
    differentiate_outputs(tiling, tile, number == block.remainder, in, gradients, staged);
    differentiate_sources(tiling, tile, in, gradients, staged);
  }
}

}  // namespace

void forward_by_tiles(const IntegratedConv& problem, Stream& stream) {
  const ConvTiling tiling(problem.layout);
  dispatch_conv(problem, [&](auto tag, auto has_mask) {
    using T = TypeOf<decltype(tag)>;
    constexpr bool kHasMask = decltype(has_mask)::value;
    stream.launch(forward_kernel<T, kHasMask>, tiling.grid<Compute<T>>(tiling.tiles, 1 + kHasMask),
                  tiling, Divisor<int>(tiling.tiles), Operands<T, kHasMask>(problem),
                  out_planes(problem.layout, problem.out.as<T>()));
  });
}

WeightSums backward_by_tiles(const IntegratedConvGrad& problem, Stream& stream) {
  const ConvLayout& layout = problem.layout;
  const ConvTiling tiling(layout);
  const int64_t bytes_per_split = layout.all_channels() * 2 * layout.taps() * sizeof(double);
  const int64_t wanted = min(ceil_div(2 * kBlocksToFillDevice, layout.all_channels()),
                             kMostScratchBytes / bytes_per_split);
  const int64_t splits = ceil_div(tiling.tiles, ceil_div(tiling.tiles, max<int64_t>(wanted, 1)));
  const WeightSums sums(layout, splits, stream);
  dispatch_conv(problem, [&](auto tag, auto has_mask) {
    using T = TypeOf<decltype(tag)>;
    constexpr bool kHasMask = decltype(has_mask)::value;
    const auto dinput = problem.dinput.as<T>();
    const Gradients<T> gradients{out_planes(layout, problem.dout.as<T>()),
                                 src_planes(layout, dinput), dest_planes(layout, dinput), sums};
    stream.launch(backward_kernel<T, kHasMask>, tiling.grid<Compute<T>>(splits, 2), tiling,
                  Divisor<int>(splits), Operands<T, kHasMask>(problem), gradients);
  });
  return sums;
}

}  // namespace ms_ops::integrated_conv::cuda
