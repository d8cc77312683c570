// Reads and writes the elements that one tap of the window pairs with a vector of outputs.
//
// The lanes are consecutive output positions, which may run over the end of a row or of an image.
// Their windows start at scattered places, but every tap and channel moves all of those by the same
// offset. So the pattern is worked out once, as a few segments: each is one vector of memory, and a
// shuffle between it and the lanes. That serves any stride, dilation, padding and rank.
#pragma once

#include <vector>

#include "blocks/gemm/cpu/tiling.h"
#include "convolution/convolution.h"

namespace ms_ops::convolution::MS_OPS_ISA {

using namespace gemm::MS_OPS_ISA;

/// How far a tap is from the window's start.
struct Tap {
  int64_t offset;
  int32_t along[kAxes];
};

std::vector<Tap> taps_of(const Geometry& geometry);

/// Memory that may be accessed as whole vectors.
template <class T>
struct Bounds {
  T *begin, *end;
};

template <class T>
class Windows {
 public:
  /// `image_stride` is the number of elements from one image of the input to the next.
  Windows(const Geometry& geometry, int64_t image_stride);

  /// Prepares for these outputs, which are numbered through the batch. They are the columns below.
  void cover(Range positions);

  /// Some rows of a block whose columns are in panels of kTileColumns, as in `Panels`.
  struct Rows {
    T* data;
    int64_t first, step, count;
    /// The elements from one panel to the next, and from row to row in a whole and in the last one.
    int64_t panel_stride, stride, last_stride;
  };

  /// Fills the vectors whose windows are all inside the input, which need no check for each tap.
  /// `origins` has, for each row, where its tap of a window at offset 0 is.
  void gather_interior(const T* const* origins, const Rows& rows) const;
  /// Fills the other vectors, each row from one channel. The first has its plane of image 0 at
  /// `plane`. Padding, and the lanes beyond the last column, are 0.
  void gather_edges(const Tap& tap, const T* plane, Bounds<const T> tensor, const Rows& rows) const;

  /// Whether the windows lie far apart, inside the input, and have contiguous rows, as patches do.
  bool are_patches() const { return are_patches_; }
  /// For those: fills up to a vector's worth of rows from neighbouring taps, by a transpose.
  void gather_neighbours(const Tap& first, const T* plane, const Rows& rows) const;

  /// The transpose of gathering: adds to the planes. It rewrites whole vectors, so it must know
  /// what of image 0 this thread owns. It owns the same of every image.
  void scatter(const Tap& tap, T* plane, Bounds<T> owned, const Rows& rows) const;

 private:
  using Index = MaskOf<Vec<T>>;
  struct Segment {
    /// Each is -1 where there is none.
    Index element_of_lane, lane_of_element;
    /// Of the first element for tap 0, which may be in the padding, and of its image.
    int64_t offset, image;
  };
  struct Vector {
    /// The coordinates of each lane's window.
    Index starts[kAxes];
    int first_segment, end_segment;
  };

  /// The most segments that one pass over the rows reads.
  static constexpr int kSegmentsAtOnce = 4;

  void sort_vectors();
  template <class Body>
  MS_OPS_INLINE void for_each_vector_of(const std::vector<int>& numbers, const Rows& rows,
                                        Body body) const;
  MS_OPS_INLINE Index inside(const Vector& lanes, const Tap& tap) const;

  Geometry geometry_;
  int64_t plane_, image_stride_;
  bool are_patches_;
  Range covered_{0, 0};
  std::vector<Vector> vectors_;
  /// The numbers of the vectors.
  std::vector<int> all_, interior_, edges_;
  std::vector<Segment> segments_;
  /// Of each column's window.
  std::vector<int64_t> offsets_;
};

}  // namespace ms_ops::convolution::MS_OPS_ISA
