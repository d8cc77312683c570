// How the `rows` path splits images into bands. Its lanes are adjacent pixels of a row, so rows
// must be at least one vector long, and nothing is transposed.
#pragma once

#include <algorithm>

#include "integrated_conv/cpu/sizes.h"

namespace ms_ops::integrated_conv::MS_OPS_ISA {

/// A band is a rectangle of one image, made of whole rows unless those are very long. An image has
/// `down` by `across` bands.
struct Bands {
  /// The target size of a band. Its copies then fit the first-level cache, or nearly.
  static constexpr int64_t kPixels = 4096;

  Bands(const ConvLayout& layout, int lanes, int64_t max_width)
      : across(ceil_div(layout.width, max_width)), width(ceil_div(layout.width, across)),
        full_width_bands(layout.width - across * (width - 1)),
        down(ceil_div(layout.height, std::max(kPixels / width, min_tile_height(layout)))),
        height(ceil_div(layout.height, down)), row_vectors(ceil_div(width, lanes)),
        margin(round_up(layout.window_width / 2, lanes)) {
    // The pitch is an odd number of cache lines. Otherwise the pixels of a column would compete for
    // a few cache sets.
    const int64_t line = 64 / kVectorBytes * lanes;
    pitch = (ceil_div(row_vectors * lanes + 2 * margin, line) | 1) * line;
    copy_size = (height + layout.window_height - 1) * pitch;
  }

  /// The first column of a band. Widths differ by at most one, so no band is narrower than a
  /// vector.
  int64_t left(int64_t band) const { return band * (width - 1) + std::min(band, full_width_bands); }

  int64_t across, width, full_width_bands, down, height, row_vectors;
  /// The layout, in elements, of a copy of a band with its halo. Its rows are aligned for vectors.
  int64_t margin, pitch, copy_size;
};

/// Copies and converts `count` elements, which must be at least one vector.
template <class From, class To>
MS_OPS_INLINE void copy_row(const From* from, int64_t count, To* to) {
  const int64_t last = count - kLanes<To>;
  for (int64_t index = 0; index < last; index += kLanes<To>) store(to + index, load(from + index));
  store(to + last, load(from + last));
}

}  // namespace ms_ops::integrated_conv::MS_OPS_ISA
