// Sizes that all the CPU kernels agree on.
#pragma once

#include "common/math/simd.h"
#include "integrated_conv/integrated_conv.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

/// Windows are summed in tap blocks of this many taps, which do not drift.
inline constexpr int kBlockTaps = 128;

/// The most neighbouring taps whose sums the backward pass can keep in registers.
inline constexpr int kMaxRun = kVectorRegisters == 32 ? 5 : 3;

/// The length of the next run, when `taps` are left in a row or column of the window.
constexpr int run_length(int taps) { return ceil_div(taps, ceil_div(taps, kMaxRun)); }

/// Taller windows get taller tiles, or the halo would outweigh them, but scratch stays bounded.
inline int64_t least_tile_height(const ConvLayout& layout) {
  return min<int64_t>(4 * layout.window_height, 64);
}

/// Tensors that fit the cache gain nothing from being fetched ahead.
inline bool wants_prefetch(const ConvLayout& layout) {
  return layout.all_channels() * layout.batch * layout.plane() > 512 << 10;
}

/// Calls `body(Constant<count>{})` for a count from 1 to kMost.
template <int kMost, class Body>
MS_OPS_INLINE void dispatch_count(int64_t count, Body body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return dispatch_count<kMost - 1>(count, body);
  }
  body(Constant<kMost>{});
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
