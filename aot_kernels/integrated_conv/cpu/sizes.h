// Sizes and small helpers that all the CPU paths share.
#pragma once

#include "common/math/simd.h"
#include "integrated_conv/integrated_conv.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

/// Windows are summed in tap blocks of at most this many taps, which bounds the rounding error.
inline constexpr int kBlockTaps = 128;

/// The longest run of adjacent taps whose sums the backward pass can keep in registers.
inline constexpr int kMaxRun = kVectorRegisters == 32 ? 5 : 3;

/// The length of the next run when `taps` taps remain in a row or column of the window. The runs
/// come out nearly equal.
constexpr int run_length(int taps) { return balanced_step(taps, kMaxRun); }

/// Taller windows get taller tiles, so that the halo does not outweigh the tile. The cap bounds the
/// scratch memory.
inline int64_t min_tile_height(const ConvLayout& layout) {
  return min<int64_t>(4 * layout.window_height, 64);
}

/// Tensors that fit the cache gain nothing from prefetching.
inline bool wants_prefetch(const ConvLayout& layout) {
  return layout.all_channels() * layout.batch * layout.plane() > 512 << 10;
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
