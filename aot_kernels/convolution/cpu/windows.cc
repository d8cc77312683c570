#include "convolution/cpu/windows.h"

#include <algorithm>

#include "common/math/transpose.h"

namespace ms_ops::convolution::MS_OPS_ISA {
namespace {

/// The part of a vector that is inside the bounds, moved to the front.
template <class T>
struct Clipped {
  static constexpr int64_t kWidth = kLanes<std::remove_const_t<T>>;
  T* data;
  int lanes, moved_by;

  Clipped(T* vector, Bounds<T> bounds)
      : data(clamp(vector, bounds.begin, bounds.end)), lanes(min(bounds.end - data, kWidth)),
        moved_by(clamp<int64_t>(data - vector, 0, kWidth)) {}
};

/// A few segments of one vector, in registers.
template <class T, int kCount>
struct Reader {
  using Index = MaskOf<Vec<T>>;
  Index indices[kCount];
  int64_t offsets[kCount];

  template <class Segment>
  MS_OPS_INLINE Reader(const Segment* segments, Index is_read) {
    MS_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) {
      indices[i] = is_read ? segments[i].element_of_lane : Index{} - 1;
      offsets[i] = segments[i].offset;
    }
  }

  /// Puts their elements over `value`.
  MS_OPS_INLINE Vec<T> operator()(const T* origin, Vec<T> value) const {
    MS_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) {
      value = indices[i] >= 0 ? __builtin_shuffle(load(origin + offsets[i]), indices[i]) : value;
    }
    return value;
  }
};

// These two serve the ends of a tensor, and are kept out of the loops' registers.

template <class T, class Index>
__attribute__((noinline)) void read_clipped(const T* from, Bounds<const T> bounds, Index index,
                                            T* to) {
  const Clipped<const T> part(from, bounds);
  const Vec<T> elements = load(part.data, part.lanes);
  store(to, index >= 0 ? __builtin_shuffle(elements, index - part.moved_by) : load(to));
}

template <class T>
__attribute__((noinline)) void add_clipped(T* to, Bounds<T> bounds, Vec<T> terms) {
  const Clipped<T> part(to, bounds);
  const auto index = lane_numbers<MaskOf<Vec<T>>>() + part.moved_by;
  const Vec<T> moved = index < kLanes<T> ? __builtin_shuffle(terms, index) : Vec<T>{};
  store(part.data, load(part.data, part.lanes) + moved, part.lanes);
}

}  // namespace

std::vector<Tap> taps_of(const Geometry& geometry) {
  std::vector<Tap> taps(geometry.taps());
  for (size_t number = 0; number < taps.size(); ++number) {
    int64_t rest = number, elements = 1;
    for (int i = kAxes - 1; i >= 0; --i) {
      const Axis& axis = geometry.axes[i];
      taps[number].along[i] = rest % axis.window * axis.dilation;
      taps[number].offset += taps[number].along[i] * elements;
      rest /= axis.window;
      elements *= axis.input;
    }
  }
  return taps;
}

template <class T>
Windows<T>::Windows(const Geometry& geometry, int64_t image_stride)
    : geometry_(geometry), plane_(geometry.input_plane()), image_stride_(image_stride) {
  const Axis& width = geometry.axes[kAxes - 1];
  are_patches_ = width.dilation == 1 && 2 * min(width.window, width.stride) > kLanes<T>;
  for (const Axis& axis : geometry.axes) {
    const int64_t last = (axis.output - 1) * axis.stride + (axis.window - 1) * axis.dilation;
    are_patches_ &= axis.padding == 0 && last < axis.input;
  }
}

template <class T>
void Windows<T>::cover(Range positions) {
  if (positions.begin == covered_.begin && positions.size == covered_.size) return;
  covered_ = positions;
  vectors_.resize(ceil_div(positions.size, kLanes<T>));
  segments_.clear();
  offsets_.resize(vectors_.size() * kLanes<T>);
  const auto [depth, height, width] = geometry_.axes;
  const auto start = [](const Axis& axis, int64_t output) {
    return output * axis.stride - axis.padding;
  };
  Segment* segment = nullptr;
  int64_t previous_offset = 0;
  for (uint64_t done = 0; done < uint64_t(positions.size);) {
    // What is left of one row of outputs.
    const int64_t row = (positions.begin + done) / width.output;
    const int64_t column = (positions.begin + done) % width.output, slice = row / height.output;
    const uint64_t end = min<int64_t>(done + width.output - column, positions.size);
    const int64_t image = slice / depth.output * image_stride_;
    const int64_t z = start(depth, slice % depth.output), y = start(height, row % height.output);
    const int64_t row_offset = image + (z * height.input + y) * width.input;
    for (int64_t x = start(width, column); done < end; ++done, x += width.stride) {
      Vector& vector = vectors_[done / kLanes<T>];
      const int lane = done % kLanes<T>;
      const int64_t offset = offsets_[done] = row_offset + x;
      if (lane == 0) vector.first_segment = segments_.size();
      if (lane == 0 || image != segment->image || offset <= previous_offset ||
          offset >= segment->offset + kLanes<T>) {
        segment = &segments_.emplace_back(Segment{Index{} - 1, Index{} - 1, offset, image});
        vector.end_segment = segments_.size();
      }
      segment->element_of_lane[lane] = offset - segment->offset;
      segment->lane_of_element[offset - segment->offset] = lane;
      vector.starts[0][lane] = z;
      vector.starts[1][lane] = y;
      vector.starts[2][lane] = x;
      previous_offset = offset;
    }
  }
  std::fill(offsets_.begin() + positions.size, offsets_.end(), previous_offset);
  sort_vectors();
}

template <class T>
void Windows<T>::sort_vectors() {
  Tap last{};
  for (int i = 0; i < kAxes; ++i) {
    const Axis& axis = geometry_.axes[i];
    last.along[i] = (axis.window - 1) * axis.dilation;
    last.offset = last.offset * axis.input + last.along[i];
  }
  for (auto* numbers : {&all_, &interior_, &edges_}) numbers->clear();
  for (const Vector& lanes : vectors_) {
    bool is_interior = lanes.end_segment - lanes.first_segment <= kSegmentsAtOnce &&
                       all_lanes(inside(lanes, {}) & inside(lanes, last));
    for (int i = lanes.first_segment; i < lanes.end_segment; ++i) {
      // A whole vector is loaded.
      is_interior &= segments_[i].offset - segments_[i].image + last.offset + kLanes<T> <= plane_;
    }
    (is_interior ? interior_ : edges_).push_back(all_.size());
    all_.push_back(all_.size());
  }
}

/// Calls `body(number, address in the first row, elements to the next row)`.
template <class T>
template <class Body>
MS_OPS_INLINE void Windows<T>::for_each_vector_of(const std::vector<int>& numbers,
                                                  const Rows& block, Body body) const {
  const Rows rows = block;
  const size_t last_panel = (vectors_.size() - 1) / kTileVectors;
  for (const size_t number : numbers) {
    const size_t panel = number / kTileVectors;
    const int64_t stride = panel == last_panel ? rows.last_stride : rows.stride;
    T* const top = rows.data + panel * rows.panel_stride + number % kTileVectors * kLanes<T>;
    body(number, top + rows.first * stride, rows.step * stride);
  }
}

template <class T>
MS_OPS_INLINE auto Windows<T>::inside(const Vector& lanes, const Tap& tap) const -> Index {
  using Unsigned = VecN<std::make_unsigned_t<Lane<Index>>, kLanes<T>>;
  const auto along = [&](int axis) MS_OPS_LAMBDA {
    return Unsigned(lanes.starts[axis] + tap.along[axis]) <
           splat<Unsigned>(geometry_.axes[axis].input);
  };
  return along(0) & along(1) & along(2);
}

template <class T>
void Windows<T>::gather_interior(const T* const* origins, const Rows& rows) const {
  const T* const* const end = origins + rows.count;
  for_each_vector_of(interior_, rows, [&](size_t number, T* to, int64_t stride) MS_OPS_LAMBDA {
    const Vector& lanes = vectors_[number];
    const int segments = lanes.end_segment - lanes.first_segment;
    dispatch_count<kSegmentsAtOnce>(segments, [&](auto count) MS_OPS_LAMBDA {
      const Reader<T, count> read(&segments_[lanes.first_segment], Index{} - 1);
      for (auto* origin = origins; origin != end; ++origin, to += stride) {
        store(to, read(*origin, Vec<T>{}));
      }
    });
  });
}

template <class T>
void Windows<T>::gather_edges(const Tap& tap, const T* plane, Bounds<const T> tensor,
                              const Rows& rows) const {
  const int64_t channels = rows.count, plane_size = plane_;
  const T* const origin = plane + tap.offset;
  // The offsets at which every channel has a whole vector.
  const int64_t least = tensor.begin - origin;
  const int64_t most = tensor.end - origin - (channels - 1) * plane_size - kLanes<T>;
  for_each_vector_of(edges_, rows, [&](size_t number, T* const top, int64_t stride) MS_OPS_LAMBDA {
    const Vector& lanes = vectors_[number];
    const Index is_inside = inside(lanes, tap);
    const Segment *const first = &segments_[lanes.first_segment], *const end = segments_.data() +
                                                                               lanes.end_segment;
    // Puts the elements of a few segments over `start(address)` in each row.
    const auto read = [&](const Segment* some, auto count, auto start) MS_OPS_LAMBDA {
      const Reader<T, count> read_over(some, is_inside);
      const T* from = origin;
      for (T *to = top, *const stop = top + channels * stride; to != stop; to += stride) {
        store(to, read_over(from, start(to)));
        from += plane_size;
      }
    };
    bool is_whole = true;
    for (auto* each = first; each != end; ++each) {
      is_whole &= (each->offset >= least) & (each->offset <= most);
    }
    if (__builtin_expect(is_whole, true)) {
      const int leading = (end - first - 1) % kSegmentsAtOnce + 1;
      dispatch_count<kSegmentsAtOnce>(leading, [&](auto count) MS_OPS_LAMBDA {
        read(first, count, [](T*) MS_OPS_LAMBDA { return Vec<T>{}; });
      });
      for (auto* some = first + leading; some != end; some += kSegmentsAtOnce) {
        read(some, Constant<kSegmentsAtOnce>{}, [](T* to) MS_OPS_LAMBDA { return load(to); });
      }
      return;
    }
    for (int64_t i = 0; i < channels; ++i) {
      store(top + i * stride, Vec<T>{});
      for (auto* each = first; each != end; ++each) {
        read_clipped(origin + i * plane_size + each->offset, tensor,
                     is_inside ? each->element_of_lane : Index{} - 1, top + i * stride);
      }
    }
  });
}

template <class T>
void Windows<T>::gather_neighbours(const Tap& first, const T* plane, const Rows& rows) const {
  const int taps = rows.count;
  const T* const origin = plane + first.offset;
  for_each_vector_of(all_, rows, [&](size_t number, T* top, int64_t stride) MS_OPS_LAMBDA {
    const int64_t* const offsets = &offsets_[number * kLanes<T>];
    Vec<T> square[kLanes<T>];
    MS_OPS_UNROLL
    for (int i = 0; i < kLanes<T>; ++i) square[i] = load(origin + offsets[i], taps);
    transpose_squares(square);
    MS_OPS_UNROLL
    for (int i = 0; i < kLanes<T>; ++i) {
      if (i < taps) store(top + i * stride, square[i]);
    }
  });
}

template <class T>
void Windows<T>::scatter(const Tap& tap, T* plane, Bounds<T> owned, const Rows& rows) const {
  const int64_t channels = rows.count, plane_size = plane_;
  for_each_vector_of(all_, rows, [&](size_t number, const T* top, int64_t stride) MS_OPS_LAMBDA {
    const Vector& lanes = vectors_[number];
    const Index is_inside = inside(lanes, tap);
    for (int each = lanes.first_segment; each < lanes.end_segment; ++each) {
      const Segment& segment = segments_[each];
      const Index index = segment.lane_of_element;
      const Index is_written = (index >= 0) & __builtin_shuffle(is_inside, index);
      const Bounds<T> bounds{owned.begin + segment.image, owned.end + segment.image};
      T* const first = plane + (segment.offset + tap.offset);
      const auto terms = [&](int64_t i) MS_OPS_LAMBDA {
        return is_written < 0 ? __builtin_shuffle(load(top + i * stride), index) : Vec<T>{};
      };
      int64_t begin = 0, end = channels;
      for (; begin < end && first + begin * plane_size < bounds.begin; ++begin) {
        add_clipped(first + begin * plane_size, bounds, terms(begin));
      }
      for (; begin < end && first + (end - 1) * plane_size + kLanes<T> > bounds.end; --end) {
        add_clipped(first + (end - 1) * plane_size, bounds, terms(end - 1));
      }
      for (int64_t i = begin; i < end; ++i) {
        store(first + i * plane_size, load(first + i * plane_size) + terms(i));
      }
    }
  });
}

template class Windows<float>;
template class Windows<double>;

}  // namespace ms_ops::convolution::MS_OPS_ISA
