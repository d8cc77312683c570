// A Plan holds the tap offsets and weights of a chunk of points. It is computed once and then used
// for many channels.
//
// It lists every tap of the stencil, so the loops over channels need not know about ranks, modes,
// paddings or derivatives.
#pragma once

#include "common/cpu/buffer.h"
#include "common/cpu/streaming.h"
#include "grid_sample/grid_sample.h"

namespace ms_ops::grid_sample::MS_OPS_ISA {

inline constexpr int kMaxChunk = 256;

/// The number of points in a plan: a multiple of 64 that keeps the plan well inside the first-level
/// cache.
inline int chunk_size(const Sampling& sampling) {
  return clamp(4 * kMaxChunk / sampling.stencil_size(), 64, kMaxChunk);
}

/// The start of one sample, in a tensor that has `size` elements per sample.
template <class T>
const T* sample_data(const Input& tensor, const Sampling& sampling, int64_t sample, int64_t size) {
  return tensor.as<T>()[sample / sampling.batch] + sample % sampling.batch * size;
}

/// Offsets [begin, end) within one channel.
struct PixelRange {
  int64_t begin, end;
};

/// An addressing mode scales an index by at most 8, so the positions of larger cells are stored in
/// steps of 8 bytes. That saves a shift for each tap, but limits an array to kMaxCells cells.
template <class Cell>
inline constexpr uint32_t kStepsPerCell = max<size_t>(sizeof(Cell) / 8, 1);
inline constexpr int64_t kMaxCells = 1 << 28;

template <class Cell>
MS_OPS_INLINE Cell& cell_at(Cell* cells, size_t steps) {
  using Byte = std::conditional_t<std::is_const_v<Cell>, const char, char>;
  return *reinterpret_cast<Cell*>(reinterpret_cast<Byte*>(cells) +
                                  steps * (sizeof(Cell) / kStepsPerCell<Cell>));
}

template <class Offsets>
MS_OPS_INLINE const uint32_t* lanes_of(const Offsets& offsets) {
  return reinterpret_cast<const uint32_t*>(&offsets);
}

template <class C>
class Plan {
 public:
  using Offsets = IntegersFor<uint32_t, Vec<C>>;

  /// A plan has one set of weights or, with `by_coordinate`, one set per axis: the weights'
  /// derivatives by that coordinate.
  Plan(const Sampling& sampling, bool by_coordinate);

  /// Plans one chunk of a sample's points. It starts at `first` and stops at `end` at the latest.
  void make(int64_t sample, int64_t first, int64_t end);
  /// Plans the `count` points of a sample that `list` names, a chunk at most.
  void make_listed(int64_t sample, const int64_t* list, int count);
  /// For each point of the chunk at `first`, a range of pixels that contains all its taps. Much
  /// cheaper than `make`. A point without taps begins at kOutside and ends at 0.
  void find_footprints(int64_t sample, int64_t first, Offsets* begins, Offsets* ends);

  int points() const { return points_; }
  int taps() const { return taps_; }
  /// One Offsets per tap, for the vector of points that starts at `point`. Lanes past the last
  /// point hold valid but unused values.
  Offsets* offsets(int point) const {
    return &offsets_[static_cast<unsigned>(point) / kLanes<C> * taps_];
  }
  /// The weights of the same vector of points, indexed by `set * taps() + tap`.
  Vec<C>* weights(int point) const {
    return &weights_[static_cast<unsigned>(point) / kLanes<C> * sets_ * taps_];
  }

  /// True for constant padding. Taps outside the image then read 0, and the fill value has a weight
  /// of its own in each set.
  bool has_fill() const { return sampling_.fill.data; }
  Vec<C> fill() const { return splat<Vec<C>>(fill_); }
  Vec<C>* fill_weights(int point) const {
    return &fill_weights_[static_cast<unsigned>(point) / kLanes<C> * sets_];
  }
  /// What the fill value adds to the sampled value of every channel.
  MS_OPS_INLINE Vec<C> fill_term(int point) const {
    return has_fill() ? weighted_fill(*fill_weights(point), fill()) : splat<Vec<C>>(-0.0);
  }

  /// Prefetches the image rows after the last tap of a vector of points, since an image warp
  /// usually moves through the image row by row. The offsets must already be in steps (see
  /// kStepsPerCell).
  template <class Pixel>
  MS_OPS_INLINE void prefetch_next_row(const Pixel* pixels, int point) const {
    if (!follows_rows_) return;
    const uint32_t* last_tap = lanes_of(offsets(point)[taps_ - 1]);
    MS_OPS_UNROLL
    for (int lane = 0; lane < kLanes<C>; lane += 64 / sizeof(Pixel)) {
      prefetch<1>(
          static_cast<const C*>(static_cast<const void*>(pixels)),
          last_tap[lane] * (sizeof(Pixel) / kStepsPerCell<Pixel>)+pixels_ahead_ * sizeof(Pixel));
    }
  }

  /// For a sample of one chunk, such as a lookup in its own small image. No earlier chunk has
  /// brought its pixels near, and the processor would wait for only a few of them at a time.
  template <class Pixel>
  MS_OPS_INLINE void prefetch_if_first(const Pixel* pixels) const {
    if (points_ != sampling_.points || sampling_.shares_image) return;
    for (int point = 0; point < points_; point += kLanes<C>) {
      const uint32_t* last_tap = lanes_of(offsets(point)[taps_ - 1]);
      MS_OPS_UNROLL
      for (int lane = 0; lane < kLanes<C>; lane += 2)
        prefetch(pixels, last_tap[lane] == kOutside ? 0 : last_tap[lane] * sizeof(Pixel));
    }
  }

 private:
  using Maker = void (Plan::*)(const C* coordinates);

  template <class Points>
  void make_from(int64_t sample, Points points);
  template <class Points>
  const C* read(const Input& source, int slot, int64_t sample, Points points);
  template <int kRank, int kTaps, bool kByCoordinate>
  void make_taps(const C* coordinates);
  template <int kRank, int kTaps>
  void make_derivative_taps(const C* coordinates);
  template <int kRank, int kTaps>
  void make_fill_weights(const C* coordinates);
  template <int kRank>
  DerivativeTerm<Vec<C>, kRank> derivative_term(int number, int point) const;
  template <int kRank>
  void footprints_of(const C* coordinates, Offsets* begins, Offsets* ends) const;

  const Sampling& sampling_;
  Geometry<C> geometry_;
  bool by_coordinate_, follows_rows_ = false;
  int taps_, sets_, chunk_, points_ = 0;
  size_t pixels_ahead_;
  Maker maker_ = nullptr, fill_maker_ = nullptr;
  C fill_ = 0;
  Buffer<Offsets> offsets_;
  Buffer<Vec<C>> weights_, fill_weights_;
  /// Copies of the grid's and the directions' chunks, for those that cannot be read in place.
  Buffer<C> staged_;
  const C* directions_[kMaxDirections] = {};
};

}  // namespace ms_ops::grid_sample::MS_OPS_ISA
