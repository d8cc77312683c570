// A filter's geometry: which pixel each tap of a window reads. Signals and images count as volumes
// whose leading axes have size 1.
#pragma once

#include "common/core/operand.h"
#include "common/math/order.h"

namespace ms_ops::median_filter {

enum Axis { kDepth, kHeight, kWidth, kAxes };

inline constexpr int kMaxWindowArea = 1 << 22;

/// The source of a tap that reads the zero padding.
inline constexpr int64_t kNoSource = -1;

enum class Padding { kReplicate, kReflect, kSymmetric, kCircular, kZeros };

/// Three numbers of pixels, indexed by Axis.
template <class Index>
struct Triple {
  Index of[kAxes];

  MS_OPS_INLINE Index& operator[](int axis) { return of[axis]; }
  MS_OPS_INLINE Index operator[](int axis) const { return of[axis]; }
  bool operator==(const Triple& other) const { return memcmp(of, other.of, sizeof of) == 0; }
  MS_OPS_INLINE Index volume() const { return of[kDepth] * of[kHeight] * of[kWidth]; }
};

using Extent = Triple<int>;
using Point = Triple<int64_t>;

struct Filter {
  /// Planes are numbered through the vmap items, the batch and the channels.
  int64_t planes, planes_per_item;
  Point size;
  Extent window;
  Padding padding;

  MS_OPS_INLINE int64_t elements() const { return planes * size.volume(); }

  /// The first element of a plane.
  template <class T>
  MS_OPS_INLINE const T* plane_of(const Input& operand, int64_t plane) const {
    if (!operand.map.identity) {
      plane = operand.map(plane / planes_per_item) * planes_per_item + plane % planes_per_item;
    }
    return static_cast<const T*>(operand.data) + plane * size.volume();
  }

  /// The index that `padded` reads on one axis, or kNoSource. Pixel i's window starts at padded
  /// index i.
  MS_OPS_INLINE int64_t source(int axis, int64_t padded) const {
    const int64_t length = size[axis];
    int64_t at = padded - window[axis] / 2;
    if (static_cast<uint64_t>(at) < static_cast<uint64_t>(length)) return at;
    if (padding == Padding::kZeros) return kNoSource;
    if (padding == Padding::kReplicate || length == 1) return at < 0 ? 0 : length - 1;
    const int64_t period = padding == Padding::kCircular  ? length
                           : padding == Padding::kReflect ? 2 * length - 2
                                                          : 2 * length;
    at += at < 0 ? period : at >= period ? -period : 0;
    if (at < 0 || at >= period) {
      // The axis is shorter than the padding, so 32 bits are enough.
      at = static_cast<int32_t>(at) % static_cast<int32_t>(period);
      at += at < 0 ? period : 0;
    }
    return at < length ? at : period - at - (padding == Padding::kSymmetric);
  }

  /// The offset in a plane of the row that padded (z, y) reads, or kNoSource.
  MS_OPS_INLINE int64_t source_row(int64_t padded_z, int64_t padded_y) const {
    const int64_t z = source(kDepth, padded_z), y = source(kHeight, padded_y);
    return (z | y) < 0 ? kNoSource : offset(z, y, 0);
  }

  /// Whether `count` padded indices from `padded` on are all pixels of the image itself.
  MS_OPS_INLINE bool is_inside(int axis, int64_t padded, int count) const {
    return window[axis] / 2 <= padded && padded + count <= size[axis] + window[axis] / 2;
  }

  MS_OPS_INLINE int64_t offset(int64_t z, int64_t y, int64_t x) const {
    return (z * size[kHeight] + y) * size[kWidth] + x;
  }
};

/// A box of one plane's pixels.
struct Block {
  int64_t plane;
  Point origin;
  Extent extent;
};

/// Cuts every plane into blocks of one size, or smaller ones at its far edges. They are numbered in
/// the order of memory.
struct Blocks {
  Point image, size, counts;
  int64_t planes;

  Blocks() = default;
  Blocks(const Filter& filter, const Point& block_size)
      : image(filter.size), size(block_size), planes(filter.planes) {
    for (int axis = 0; axis < kAxes; ++axis) counts[axis] = ceil_div(image[axis], size[axis]);
  }

  MS_OPS_INLINE int64_t count() const { return planes * counts.volume(); }

  MS_OPS_INLINE Block operator[](int64_t number) const {
    Block block;
    MS_OPS_UNROLL
    for (int axis = kWidth; axis >= 0; --axis) {
      block.origin[axis] = number % counts[axis] * size[axis];
      block.extent[axis] = static_cast<int>(min(image[axis] - block.origin[axis], size[axis]));
      number /= counts[axis];
    }
    block.plane = number;
    return block;
  }
};

/// From a result of `source_row` and one of `source` on the last axis.
MS_OPS_INLINE int64_t joined(int64_t row, int64_t column) {
  return (row | column) < 0 ? kNoSource : row + column;
}

/// The number of the tap that a stable sort puts in the middle, or of the first NaN, given the
/// median's key. `for_each_tap(take)` calls `take(key)` in row-major order. K may be a vector.
template <class K, class ForEachTap>
MS_OPS_INLINE K tap_of_median(K median, int area, const KeyFormat& format,
                              ForEachTap for_each_tap) {
  K ties = splat<K>(area / 2), tap{};
  for_each_tap([&](K key) { ties = key < median ? ties - 1 : ties; });
  ties = median == splat<K>(format.top) ? K{} : ties;
  for_each_tap([&](K key) {
    ties = key == median ? ties - 1 : ties;
    tap = ties < 0 ? tap : tap + 1;
  });
  return min(tap, splat<K>(area - 1));
}

/// Calls `body(Tag<Bits>{}, format)` with the signed integer of the type's size.
template <class List, class Body>
void dispatch_bits(List types, DType type, Body body) {
  dispatch(types, type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    body(Tag<BitsOf<T>>{}, KeyFormat::of<T>());
  });
}

}  // namespace ms_ops::median_filter
