// Code shared by the forward passes. They keep a strip of output vectors in registers and loop over
// the taps, at one load and four vector operations per tap and vector.
#pragma once

#include "integrated_conv/cpu/sizes.h"
#include "integrated_conv/tap.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

inline constexpr int kStripVectors = kVectorRegisters == 32 ? 8 : 5;

/// Zen 3 and Zen 5 run max on the adder's pipes, which would then get three of a tap's four
/// operations. So the second addition runs as a multiply-add. Moving the first one instead would
/// need a register copy of `dest`.
inline constexpr Pipes kSecondAddition = kVectorBytes >= 32 ? Pipes::kMultiplier : Pipes::kAdder;

/// Longer rows are split into several bands side by side.
inline constexpr int64_t kMaxBandWidth = 2048;

/// One channel's taps. `offsets[tap]` leads from an output's position in the copy of src to the
/// tap's source.
template <class C>
struct Taps {
  const int64_t* offsets;
  const C *add, *mul;
  int64_t count;
};

/// The offsets of one vector of outputs, in the image and in the copy of src.
struct Position {
  int64_t in_image, in_copy;
};

/// Computes and stores kWidth vectors of outputs. Vector i holds adjacent pixels from `place(i)`
/// on. kTaps is the number of taps if the loop over them is to be unrolled, and otherwise 0.
template <int kWidth, int kTaps = 0, class T, class C, class Place>
MS_OPS_INLINE void sum_pixels(const Taps<C>& taps, Place place, const C* copy, const T* dest,
                              T* out) {
  using V = Vec<T>;
  V dests[kWidth], sums[kWidth] = {};
  const C* sources[kWidth];
  MS_OPS_UNROLL
  for (int i = 0; i < kWidth; ++i) {
    dests[i] = load(dest + place(i).in_image);
    sources[i] = copy + place(i).in_copy;
  }
  const auto add_to_sums = [&](int64_t tap) MS_OPS_LAMBDA {
    const V add = splat<V>(taps.add[tap]), mul = splat<V>(taps.mul[tap]);
    MS_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      const V argument =
          tap_argument<kSecondAddition>(load(sources[i] + taps.offsets[tap]), dests[i], add);
      sums[i] = add_tap<false>(argument, argument, mul, sums[i]);
    }
  };
  if constexpr (kTaps > 0) {
    MS_OPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) add_to_sums(tap);
  } else {
    for (int64_t tap = 0; tap < taps.count; ++tap) add_to_sums(tap);
  }
  MS_OPS_UNROLL
  for (int i = 0; i < kWidth; ++i) store(out + place(i).in_image, sums[i]);
}

/// The `planes` path copies src once per column of the window, so it takes narrow windows only.
inline constexpr int kMaxPlaneWindowWidth = 5;

void forward_by_channels(const IntegratedConv& problem);
void forward_by_patches(const IntegratedConv& problem);
void forward_by_planes(const IntegratedConv& problem);
void forward_by_rows(const IntegratedConv& problem);

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
