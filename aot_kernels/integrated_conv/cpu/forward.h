// What the CPU's forward passes share. They keep a strip of output vectors in registers while
// the taps go by, at one load and four vector operations a tap.
#pragma once

#include "integrated_conv/cpu/sizes.h"
#include "integrated_conv/cpu/vector_mask.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

inline constexpr int kStripVectors = kVectorRegisters == 32 ? 8 : 5;

/// Zen 3 and Zen 5 run max on the adder's pipes, which would otherwise have three of the four
/// operations. The first addition would need a copy of `dest` there.
inline constexpr Pipes kSecondAddition = kVectorBytes >= 32 ? Pipes::kMultiplier : Pipes::kAdder;

/// Longer rows are cut into bands side by side.
inline constexpr int64_t kWidestBand = 2048;

/// One channel's window. An offset leads from an output's position in a copy of src to its source.
template <class C>
struct Taps {
  const int64_t* offsets;
  const C *add, *mul;
  int64_t count;
};

/// Where one vector of outputs lies.
struct Position {
  int64_t in_image, in_copy;
};

/// Writes kWidth vectors of neighbouring pixels, number i being at `place(i)`.
template <int kWidth, class T, class C, class Place>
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
  for (int64_t tap = 0; tap < taps.count; ++tap) {
    const V add = splat<V>(taps.add[tap]), mul = splat<V>(taps.mul[tap]);
    MS_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      const V argument =
          tap_argument<kSecondAddition>(load(sources[i] + taps.offsets[tap]), dests[i], add);
      sums[i] = add_tap<false>(argument, argument, mul, sums[i]);
    }
  }
  MS_OPS_UNROLL
  for (int i = 0; i < kWidth; ++i) store(out + place(i).in_image, sums[i]);
}

/// Planes pay for a copy for each column of the window.
inline constexpr int kWidestPlaneWindow = 5;

void forward_by_patches(const IntegratedConv& problem);
void forward_by_planes(const IntegratedConv& problem);
void forward_by_rows(const IntegratedConv& problem);

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
