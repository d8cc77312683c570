// How the CPU kernels cut up images whose rows fill vectors by themselves. There the lanes are
// neighbouring pixels, and nothing needs a transpose.
#pragma once

#include <algorithm>

#include "integrated_conv/cpu/sizes.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

/// A band is a rectangle of one image, whole rows unless they are very long.
struct Bands {
  /// A band's copies stay in the first-level cache, or near it.
  static constexpr int64_t kPixels = 4096;

  Bands(const ConvLayout& layout, int lanes, int64_t widest)
      : across(ceil_div(layout.width, widest)), width(ceil_div(layout.width, across)),
        full_width_bands(layout.width - across * (width - 1)),
        down(ceil_div(layout.height, std::max(kPixels / width, least_tile_height(layout)))),
        height(ceil_div(layout.height, down)), row_vectors(ceil_div(width, lanes)),
        margin(round_up(layout.window_width / 2, lanes)) {
    // An odd number of cache lines, or the pixels of a column would compete for a few sets.
    const int64_t line = 64 / kVectorBytes * lanes;
    pitch = (ceil_div(row_vectors * lanes + 2 * margin, line) | 1) * line;
    copy_size = (height + layout.window_height - 1) * pitch;
  }

  /// Widths differ by one at most, so no band is narrower than a vector.
  int64_t left(int64_t band) const { return band * (width - 1) + std::min(band, full_width_bands); }

  int64_t across, width, full_width_bands, down, height, row_vectors;
  /// In a copy of a band and its halo, whose rows are aligned.
  int64_t margin, pitch, copy_size;
};

/// Copies and converts `count` elements, a vector's worth at least.
template <class From, class To>
MS_OPS_INLINE void copy_row(const From* from, int64_t count, To* to) {
  const int64_t last = count - kLanes<To>;
  for (int64_t index = 0; index < last; index += kLanes<To>) store(to + index, load(from + index));
  store(to + last, load(from + last));
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
