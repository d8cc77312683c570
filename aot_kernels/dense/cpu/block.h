// The part of a product that one thread computes at a time, and the ways of computing it.
#pragma once

#include "common/math/math.h"

namespace ms_ops::dense::MS_OPS_ISA {

/// Element `step` of line `line` is `data[line * line_stride + step * depth_stride]`.
template <class T>
struct Lines {
  const T* data;
  int64_t line_stride, depth_stride;

  Lines from(int64_t line, int64_t step) const {
    return {data + line * line_stride + step * depth_stride, line_stride, depth_stride};
  }
};

/// As Product. No size is 0, and `bias` may be null.
template <class T>
struct Block {
  int64_t rows, columns, depth;
  Lines<T> left, right;
  const T* bias;
  T* out;
  int64_t out_stride;
};

/// Each result is a dot product with the depth across the lanes. Nothing is copied, which suits a
/// factor of few lines. Both factors need a depth stride of 1. Long sums are finished in float64.
template <class T>
void multiply_by_dots(const Block<T>& block);

/// The tile of results that the panels path keeps in registers.
inline constexpr int kTileRows = 6, kTileVectors = kVectorRegisters / 8;
template <class T>
inline constexpr int kTileColumns = kTileVectors * kLanes<T>;

/// The panels path cuts the depth into slabs, and sums each in registers.
inline constexpr int64_t kMaxSlabDepth = kLongestNarrowSum;

/// The widest block whose packed right factor stays in the L2 cache.
template <class T>
int64_t max_panel_columns(int64_t depth);

/// The elements of scratch that multiply_in_panels needs for blocks of up to these sizes.
template <class T>
int64_t panel_scratch_size(int64_t columns, int64_t depth);

/// Goto's algorithm: the right factor is packed into panels, with the columns across the lanes, and
/// each element of the left one is broadcast against them. The slabs' sums are added up in T.
template <class T>
void multiply_in_panels(const Block<T>& block, T* scratch);

/// Writes the block's output, with its bias, from an array (columns, stride) of products. `stride`
/// is whole vectors.
template <class T>
void store_transposed(const T* results, int64_t stride, const Block<T>& block);

}  // namespace ms_ops::dense::MS_OPS_ISA
