// Code shared by the two backward passes. A run of adjacent taps slides along a line of pixels, and
// keeps its sums and a moving window of src's gradient in registers. Each relu is thus evaluated
// once for all four gradients. A tap takes seven vector operations with AVX-512's mask registers
// and nine without.
//
// A tile also adds the gradient that its src pixels receive from outputs in neighbouring tiles, so
// no two tasks write the same pixel.
#pragma once

#include "blocks/rows/cpu/wide_sum.h"
#include "integrated_conv/cpu/sizes.h"
#include "integrated_conv/tap.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

/// The size of a pixel block, in vectors. All taps visit a block while it is in the first-level
/// cache. This is also the longest sum that is accumulated in the compute type.
inline constexpr int64_t kPixelBlockVectors = 128;

/// A thread's copies of one tile of each tensor. All have the same layout, with zeros around the
/// image. Positions in them count elements, not vectors.
template <class C>
struct TileCopies {
  const C *src, *dest, *dout, *mask_src, *mask_dest;
  C *dsrc, *ddest;

  /// Adds to src's gradient one tap's contribution from the vector of outputs at `at`, which lies
  /// outside the tile. `offset` leads from an output to the tap's source.
  MS_OPS_INLINE void add_from_halo(int64_t at, int64_t offset, Vec<C> mask_add, Vec<C> mul) const {
    const ReluMask relu_mask(
        tap_argument(load(mask_src + at + offset), load(mask_dest + at), mask_add));
    store(dsrc + at + offset,
          relu_mask.add_weighted(load(dout + at), mul, load(dsrc + at + offset)));
  }
};

/// The weights and sums of a run of kTaps adjacent taps.
template <class C, int kTaps, bool kHasMask>
struct SlidingRun {
  using V = Vec<C>;

  /// Processes `count` vectors of outputs, starting at `at`. The first tap's source is at `offset`
  /// from its output. `stride` is the distance both between outputs and between the sources of
  /// adjacent taps.
  MS_OPS_INLINE void slide(const TileCopies<C>& tile, int64_t at, int64_t count, int64_t offset,
                           int64_t stride) {
    const C *src = tile.src + offset, *mask_src = tile.mask_src + offset;
    C* dsrc = tile.dsrc + offset;
    V window[kTaps];
    MS_OPS_UNROLL
    for (int tap = 1; tap < kTaps; ++tap) window[tap] = load(dsrc + at + (tap - 1) * stride);
    for (const int64_t end = at + count * stride; at != end; at += stride) {
      const V dest = load(tile.dest + at), dout = load(tile.dout + at);
      V ddest = load(tile.ddest + at);
      MS_OPS_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const int64_t source = at + tap * stride;
        const V argument = tap_argument(load(src + source), dest, add[tap]);
        const ReluMask relu_mask(kHasMask ? tap_argument(load(mask_src + source),
                                                         load(tile.mask_dest + at), mask_add[tap])
                                          : argument);
        sums[tap].add(relu_mask, argument, dout);
        ddest = relu_mask.add_weighted(dout, mul[tap], ddest);
        const V before = tap + 1 < kTaps ? window[tap + 1] : load(dsrc + source);
        window[tap] = relu_mask.add_weighted(dout, mul[tap], before);
      }
      store(tile.ddest + at, ddest);
      store(dsrc + at, window[0]);
    }
    MS_OPS_UNROLL
    for (int tap = 1; tap < kTaps; ++tap) store(dsrc + at + (tap - 1) * stride, window[tap]);
  }

  V add[kTaps], mul[kTaps], mask_add[kTaps];
  TapSums<V> sums[kTaps];
};

/// One task's float64 totals of a tap's sums, lane by lane.
template <class C>
struct LaneTotals {
  MS_OPS_INLINE void add(const TapSums<Vec<C>>& sums) {
    dout.add(sums.dout);
    dmul.add(sums.dmul);
  }

  void operator+=(const LaneTotals& other) {
    dout += other.dout;
    dmul += other.dmul;
  }

  WideSum<C> dout, dmul;
};

/// Writes element `index` of both weights' gradients, from its sums over all pixels.
template <class C>
void store_weight_gradients(const IntegratedConvGrad& problem, int64_t vmap_item, int64_t index,
                            TapSums<double> sums) {
  problem.dadd.as<C>()[vmap_item][index] =
      static_cast<C>(sums.dout * problem.pos_mul.as<C>()[vmap_item][index]);
  problem.dmul.as<C>()[vmap_item][index] = static_cast<C>(sums.dmul);
}

void backward_by_channels(const IntegratedConvGrad& problem);
void backward_by_patches(const IntegratedConvGrad& problem);
void backward_by_rows(const IntegratedConvGrad& problem);
/// Follows any of them (see by_formula.h).
void redo_by_formula(const IntegratedConvGrad& problem);

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
