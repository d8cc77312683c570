// One group of a tensor as the matrix that im2col would make of it: a row for each channel and tap,
// and a column for each output position of the whole batch. Only the block in use is ever stored.
#pragma once

#include <algorithm>

#include "convolution/cpu/windows.h"

namespace ms_ops::convolution::MS_OPS_ISA {

/// The geometry in which a tensor of such planes unfolds into itself.
inline Geometry pointwise_on_outputs(Geometry geometry) {
  for (Axis& axis : geometry.axes) axis = {axis.output, axis.output};
  return geometry;
}

/// A thread's view of one operand.
template <class T>
class Unfolded {
 public:
  /// `channels` are those of one group. `taps` must outlive this.
  Unfolded(const Geometry& geometry, const std::vector<Tap>& taps, int64_t groups, int64_t channels)
      : windows_(geometry, groups * channels * geometry.input_plane()), taps_(taps),
        width_(geometry.axes[kAxes - 1].window), plane_(geometry.input_plane()),
        group_size_(channels * plane_), image_size_(groups * group_size_),
        is_pointwise_(geometry.is_pointwise()) {}

  /// Picks what the next calls read.
  void select(const Input& operand, int64_t vmap_item, int64_t group) {
    const T* const data = operand.as<T>()[vmap_item];
    tensor_ = {data, data + operand.item_size};
    group_ = data + group * group_size_;
  }

  /// Makes the transpose of these columns the product's B.
  void become_b(Gemm<T>& gemm, Range columns) {
    if (const T* data = in_place(columns)) {
      gemm.b = {data, 1, plane_};
      return;
    }
    windows_.cover(columns);
    gemm.pack_b = [this](const Panels<T>& panels, int64_t first_row) {
      const int64_t last_panel = (panels.rows - 1) / kTileColumns<T> * kTileColumns<T>;
      gather({first_row, panels.kc}, {panels.data, 0, 0, 0, panels.kc * kTileColumns<T>,
                                      kTileColumns<T>, panels.width(last_panel)});
    };
  }

  /// A block of up to kMaxKc columns, in the tensor or else in `scratch`.
  MatrixView<T> block(Range rows, Range columns, T* scratch) {
    if (const T* data = in_place(columns)) return {data + rows.begin * plane_, plane_};
    windows_.cover(columns);
    gather(rows, row_major(scratch, kBlockStride));
    return {scratch, kBlockStride};
  }
  /// The extra vector keeps a column's elements out of each other's cache sets.
  static constexpr int64_t kBlockStride = kMaxKc + kLanes<T>;

  /// col2im: adds a block, whose stride is whole vectors, to the elements that it stands for.
  /// `group` is the group's first plane, and this thread must own the channels of the rows.
  void fold(T* block, int64_t stride, Range rows, Range columns, T* group) {
    windows_.cover(columns);
    const int64_t taps = taps_.size();
    const Bounds<T> owned{group + rows.begin / taps * plane_,
                          group + ceil_div(rows.end(), taps) * plane_};
    for_each_tap(rows, row_major(block, stride), [&](const Tap& tap, int64_t channel, Rows some) {
      windows_.scatter(tap, group + channel * plane_, owned, some);
    });
  }

 private:
  using Rows = typename Windows<T>::Rows;

  /// More channels at once would be more streams than the hardware prefetches.
  static constexpr int64_t kMostChannels = 16;

  static Rows row_major(T* block, int64_t stride) {
    return {block, 0, 0, 0, kTileColumns<T>, stride, stride};
  }

  /// Where row 0 of these columns is, if they are a matrix in the tensor.
  const T* in_place(Range columns) const {
    const int64_t image = columns.begin / plane_, first = columns.begin % plane_;
    const bool is_matrix = is_pointwise_ && first + columns.size <= plane_;
    return is_matrix ? group_ + image * image_size_ + first : nullptr;
  }

  /// Calls `body(tap, first channel, rows)` for the rows of the block that share a tap.
  template <class Body>
  void for_each_tap(Range rows, Rows block, Body body) const {
    const int64_t taps = block.step = taps_.size();
    for (int64_t start = 0; start < rows.size; start += kMostChannels * taps) {
      const int64_t size = min(rows.size - start, kMostChannels * taps);
      int64_t channel = (rows.begin + start) / taps, tap = (rows.begin + start) % taps;
      for (int64_t row = 0; row < min(size, taps); ++row) {
        block.first = start + row;
        block.count = ceil_div(size - row, taps);
        body(taps_[tap], channel, block);
        if (++tap == taps) tap = 0, ++channel;
      }
    }
  }

  void gather_interior(Range rows, Rows block) const {
    const T* origins[kMaxKc];
    const int64_t taps = taps_.size(), most = min(kMostChannels * taps, kMaxKc);
    int64_t channel = rows.begin / taps, tap = rows.begin % taps;
    block.step = 1;
    for (block.first = 0; block.first < rows.size; block.first += block.count) {
      block.count = min(rows.size - block.first, most);
      for (int64_t i = 0; i < block.count; ++i) {
        origins[i] = group_ + channel * plane_ + taps_[tap].offset;
        if (++tap == taps) tap = 0, ++channel;
      }
      windows_.gather_interior(origins, block);
    }
  }

  /// Stores the covered columns of `rows` in the block.
  void gather(Range rows, Rows block) const {
    if (!windows_.are_patches()) {
      gather_interior(rows, block);
      return for_each_tap(rows, block, [&](const Tap& tap, int64_t channel, Rows some) {
        windows_.gather_edges(tap, group_ + channel * plane_, tensor_, some);
      });
    }
    block.step = 1;
    for (block.first = 0; block.first < rows.size; block.first += block.count) {
      const int64_t row = rows.begin + block.first, taps = taps_.size();
      block.count = std::min<int64_t>({width_ - row % width_, rows.end() - row, kLanes<T>});
      windows_.gather_neighbours(taps_[row % taps], group_ + row / taps * plane_, block);
    }
  }

  Windows<T> windows_;
  const std::vector<Tap>& taps_;
  int64_t width_, plane_, group_size_, image_size_;
  bool is_pointwise_;
  Bounds<const T> tensor_{};
  const T* group_ = nullptr;
};

}  // namespace ms_ops::convolution::MS_OPS_ISA
