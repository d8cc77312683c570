// The `sliding` path, for large windows on both devices. A tile and its padding are sorted once,
// which gives each pixel a unique ordinal. A window then slides along a line and keeps count of its
// ordinals below a pivot. Each step costs the two faces that enter and leave, and a short walk
// through the sorted pixels from the last median to the next.
//
// The sort is stable, so the median's ordinal also names the pixel that gets the gradient.
#pragma once

#include "median_filter/filter.h"

namespace ms_ops::median_filter {

/// How a plane is cut into tiles. A pixel of a padded tile has a `place`: its coordinates as bit
/// fields, each with a spare bit above it. Places sort in row-major order.
struct Tiling {
  Extent window, tile, padded, shifts;
  Blocks tiles;
  uint32_t spare_bits = 0;
  int slide_axis = kHeight;
  /// One pixel along that axis, and the window's cross section.
  Extent step{}, face;

  /// The largest tile of about the window's proportions that, padded, has at most `most` pixels.
  Tiling(const Filter& filter, int most) : window(filter.window), tile{{1, 1, 1}}, padded(window) {
    for (bool grew = true; grew;) {
      grew = false;
      for (int axis = kWidth; axis >= 0; --axis) {
        const int more = static_cast<int>(
            min<int64_t>(ceil_div(window[axis], 16), filter.size[axis] - tile[axis]));
        if (window[axis] == 1 || more == 0) continue;
        if (int64_t{padded.volume()} / padded[axis] * (padded[axis] + more) > most) continue;
        tile[axis] += more, padded[axis] += more, grew = true;
      }
    }
    for (int axis = kWidth, shift = 0; axis >= 0; --axis) {
      // Tiles of equal size, and long rows in whole sectors.
      const int unit =
          axis == kWidth && tile[axis] >= 64 && tile[axis] < filter.size[axis] ? 16 : 1;
      const int64_t count = ceil_div(filter.size[axis], tile[axis] / unit * unit);
      tile[axis] = static_cast<int>(round_up(ceil_div(filter.size[axis], count), unit));
      padded[axis] = tile[axis] + window[axis] - 1;
      shifts[axis] = shift;
      while (1 << (shift - shifts[axis]) < padded[axis]) ++shift;
      spare_bits |= 1u << shift++;
    }
    tiles = Blocks(filter, {{tile[kDepth], tile[kHeight], tile[kWidth]}});
    // A face across the last axis is not contiguous, and costs several times as much.
    const auto gain = [&](int axis) {
      return min(window[axis], tile[axis]) * (axis == kWidth ? 1 : 8);
    };
    for (int axis : {kDepth, kWidth})
      slide_axis = gain(axis) > gain(slide_axis) ? axis : slide_axis;
    face = window;
    step[slide_axis] = face[slide_axis] = 1;
  }

  MS_OPS_INLINE uint32_t place(const Extent& at) const {
    return at[kDepth] << shifts[kDepth] | at[kHeight] << shifts[kHeight] | at[kWidth];
  }
  MS_OPS_INLINE Extent coordinates(uint32_t packed) const {
    return {{static_cast<int>(packed >> shifts[kDepth]),
             static_cast<int>((packed & ((1u << shifts[kDepth]) - 1)) >> shifts[kHeight]),
             static_cast<int>(packed & ((1u << shifts[kHeight]) - 1))}};
  }
  /// In a row-major array of the padded tile.
  MS_OPS_INLINE int index(const Extent& at) const {
    return (at[kDepth] * padded[kHeight] + at[kHeight]) * padded[kWidth] + at[kWidth];
  }
};

/// One tile of one plane.
struct Tile : Block {
  /// What a pixel of the padded tile reads.
  MS_OPS_INLINE int64_t source(const Filter& filter, const Extent& at) const {
    return joined(filter.source_row(origin[kDepth] + at[kDepth], origin[kHeight] + at[kHeight]),
                  filter.source(kWidth, origin[kWidth] + at[kWidth]));
  }
  /// Where one of its results lies among all planes.
  MS_OPS_INLINE int64_t output(const Filter& filter, const Extent& at) const {
    return plane * filter.size.volume() + filter.offset(origin[kDepth] + at[kDepth],
                                                        origin[kHeight] + at[kHeight],
                                                        origin[kWidth] + at[kWidth]);
  }
};

/// Fills `places` up to a whole group. It lies in no window.
inline constexpr uint32_t kNowhere = ~0u;

struct SortedTile {
  /// By ordinal.
  const uint32_t* places;
  /// By Tiling::index.
  const int32_t* ordinals;
  /// The number of pixels that are not NaN.
  int non_nan;
};

/// Lanes does the loops over many ordinals, in the way that suits its device:
///
///     kGroup                            how many ordinals `members` takes
///     count_below(ordinals, count, pivot)
///     members(places, test)             a bit for each place of a group, set where `test` gives 0
///     count_bits(mask), nth_bit(mask, n)
template <class Lanes>
class SlidingWindow {
 public:
  MS_OPS_INLINE SlidingWindow(const Tiling& tiling, const SortedTile& sorted)
      : tiling_(tiling), sorted_(sorted),
        pivot_(tiling.padded.volume() / 2 / Lanes::kGroup * Lanes::kGroup) {}

  /// Calls `take(at, ordinal)` with the medians of `length` pixels along the slide axis.
  template <class Take>
  MS_OPS_INLINE void slide(Extent at, int length, Take take) {
    const Extent &step = tiling_.step, &face = tiling_.face, &window = tiling_.window;
    const Extent last{{window[kDepth] - 1, window[kHeight] - 1, window[kWidth] - 1}};
    const int stride = tiling_.index(step),
              across = tiling_.window.volume() / face.volume() * stride;
    const uint32_t diagonal = tiling_.place(last);
    below_ = non_nan_ = 0;
    count(tiling_.index(at), tiling_.window, 1);
    for (int leaving = tiling_.index(at);; leaving += stride) {
      take(at, median(tiling_.place(at), tiling_.place(at) + diagonal));
      if (--length == 0) return;
      count(leaving, face, -1);
      count(leaving + across, face, 1);
      MS_OPS_UNROLL
      for (int axis = 0; axis < kAxes; ++axis) at[axis] += step[axis];
    }
  }

 private:
  MS_OPS_INLINE bool has_nan() const { return sorted_.non_nan < tiling_.padded.volume(); }

  MS_OPS_INLINE void count(int first, const Extent& box, int sign) {
    const int depth = box[kDepth], height = box[kHeight];
    MS_OPS_NO_UNROLL
    for (int z = 0; z < depth; ++z) {
      MS_OPS_NO_UNROLL
      for (int y = 0; y < height; ++y) {
        const int32_t* row = sorted_.ordinals + first + tiling_.index({{z, y, 0}});
        below_ += sign * Lanes::count_below(row, box[kWidth], pivot_);
        if (has_nan()) non_nan_ += sign * Lanes::count_below(row, box[kWidth], sorted_.non_nan);
      }
    }
  }

  /// Of the window between two corners.
  MS_OPS_INLINE int median(uint32_t low, uint32_t high) {
    const int area = tiling_.window.volume();
    const int rank = has_nan() && non_nan_ < area ? non_nan_ : area / 2;
    const auto members = [&] {
      // A coordinate beyond either corner makes a subtraction borrow from its spare bit.
      return Lanes::members(sorted_.places + pivot_, [&](auto place) {
        return ((place - low) | (high - place)) & tiling_.spare_bits;
      });
    };
    while (below_ > rank) {
      pivot_ -= Lanes::kGroup;
      below_ -= Lanes::count_bits(members());
    }
    for (;; pivot_ += Lanes::kGroup) {
      const auto group = members();
      if (below_ + Lanes::count_bits(group) > rank)
        return pivot_ + Lanes::nth_bit(group, rank - below_);
      below_ += Lanes::count_bits(group);
    }
  }

  const Tiling& tiling_;
  const SortedTile sorted_;
  /// `below_` of the window's ordinals are less than `pivot_`, which is a multiple of kGroup.
  int pivot_, below_ = 0, non_nan_ = 0;
};

/// The lines that cover a tile, each cut into pieces of at most `length` pixels.
struct Lines {
  Extent extent, piece, counts;

  MS_OPS_INLINE Lines(const Tiling& tiling, const Tile& tile, int length) : extent(tile.extent) {
    MS_OPS_UNROLL
    for (int axis = 0; axis < kAxes; ++axis) {
      piece[axis] = tiling.step[axis] ? length : 1;
      counts[axis] = ceil_div(extent[axis], piece[axis]);
    }
  }

  template <class Window, class Take>
  MS_OPS_INLINE void slide(int number, Window& window, Take take) const {
    Extent start;
    int pixels = 1;
    MS_OPS_UNROLL
    for (int axis = kWidth; axis >= 0; --axis) {
      start[axis] = number % counts[axis] * piece[axis];
      pixels *= min(piece[axis], extent[axis] - start[axis]);
      number /= counts[axis];
    }
    window.slide(start, pixels, take);
  }
};

}  // namespace ms_ops::median_filter
