// Notices where so many points meet that a float32 sum of their terms would drift.
#pragma once

#include <algorithm>

#include "grid_sample/cpu/plan.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

/// Counts the points of one band by the first pixel that they read. A pixel gets its terms from the
/// points of one such count for each tap of the stencil, which bounds the length of its sum. A
/// cubic stencil counts as a linear one, whose taps carry nearly all of its weight. The counts do
/// not depend on how the image is cut into bands.
class Crowding {
 public:
  Crowding(const Sampling& sampling, int64_t max_cells)
      : most_points_(kLongestNarrowSum / power(min(sampling.taps, kLinear), sampling.rank)),
        counts_(max_cells) {}

  void start(int64_t cells, bool is_counting) {
    is_counting_ = is_counting;
    bits_seen_ = 0;
    if (is_counting) std::fill_n(counts_.data(), cells, 0);
  }

  /// Cells from `band_size` on stand for points that another band counts.
  MS_OPS_INLINE void count(const uint32_t* cells, int points, uint32_t band_size) {
    if (!is_counting_) return;
    uint8_t* const counts = counts_.data();
    unsigned bits = 0;
#pragma GCC unroll 4
    for (int point = 0; point < points; ++point) {
      const uint32_t cell = cells[point];
      const uint8_t earlier = counts[cell];
      counts[cell] = earlier + (cell < band_size);
      bits |= earlier;
    }
    bits_seen_ |= bits;
  }

  /// The limit is a power of two, so the counts' bits tell whether one has reached it.
  bool is_crowded() const { return bits_seen_ >= most_points_; }

 private:
  unsigned most_points_, bits_seen_ = 0;
  bool is_counting_ = false;
  Buffer<uint8_t> counts_;
};

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
