// A slot's samples are planned a vector at a time, with one sample in each lane. The pixels are
// then read with the channels in the lanes, since that is how they lie.
#pragma once

#include <algorithm>

#include "common/cpu/buffer.h"
#include "common/cpu/streaming.h"
#include "common/math/transpose.h"
#include "deformable_attention/deformable_attention.h"

namespace ms_ops::deformable_attention::MS_OPS_ISA {

/// Loads from an operand whose type is T or T's compute type.
template <class T>
MS_OPS_INLINE Vec<T> load_either(const Input& operand, int64_t vmap_item, int64_t index,
                                 int count) {
  if (kIsHalf<T> && is_half(operand.type)) return load(operand.as<T>()[vmap_item] + index, count);
  return load(operand.as<Compute<T>>()[vmap_item] + index, count);
}

template <class T>
MS_OPS_INLINE void store_either(const Output& operand, int64_t vmap_item, int64_t index,
                                Vec<T> values, int count) {
  if (kIsHalf<T> && is_half(operand.type))
    return store(operand.as<T>()[vmap_item] + index, values, count);
  store(operand.as<Compute<T>>()[vmap_item] + index, values, count);
}

/// What a thread keeps for one vmap item: the level of each sample of a slot, and a pixel of zeros
/// for the taps outside.
template <class T>
class SlotLayout {
  using Index = typename Sample<Vec<T>>::Index;

 public:
  explicit SlotLayout(const Attention& attention)
      : attention_(attention), levels_(ceil_div(attention.samples, kLanes<T>)),
        zeros_(attention.channels) {
    std::fill_n(zeros_.data(), attention.channels, T{});
    std::fill_n(levels_.data(), ceil_div(attention.samples, kLanes<T>), Level<Index>{});
  }

  void move_to(int64_t vmap_item) {
    if (std::exchange(vmap_item_, vmap_item) == vmap_item) return;
    const int64_t points = attention_.points;
    attention_.levels.read(vmap_item, [&](int64_t number, Level<int32_t> level) {
      for (int64_t sample = number * points; sample < (number + 1) * points; ++sample) {
        Level<Index>& lanes = levels_[sample / kLanes<T>];
        lanes.width[sample % kLanes<T>] = level.width;
        lanes.height[sample % kLanes<T>] = level.height;
        lanes.start[sample % kLanes<T>] = level.start;
      }
    });
  }

  int64_t vmap_item() const { return vmap_item_; }
  const Level<Index>& levels_from(int64_t sample) const { return levels_[sample / kLanes<T>]; }
  const T* zeros() const { return zeros_.data(); }

 private:
  const Attention& attention_;
  Buffer<Level<Index>> levels_;
  Buffer<T> zeros_;
  int64_t vmap_item_ = -1;
};

/// Up to a vector of one slot's samples, from number `first` on.
template <class T>
class Chunk {
  using V = Vec<T>;

 public:
  MS_OPS_INLINE Chunk(const Attention& attention, const SlotLayout<T>& layout, int64_t slot,
                      int64_t first)
      : attention_(attention), vmap_item_(layout.vmap_item()),
        index_(slot * attention.samples + first),
        count(static_cast<int>(min<int64_t>(attention.samples - first, kLanes<T>))),
        sample(coordinate(attention.locations, 0), coordinate(attention.locations, 1),
               layout.levels_from(first)),
        weight(load_either<T>(attention.weights, vmap_item_, index_, count)) {}

  /// What each corner's pixel is multiplied by.
  MS_OPS_INLINE void find_factors(V (&factors)[kCorners]) const {
    sample.corner_weights(attention_.direction_count, component(), -1, factors);
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner) factors[corner] *= weight;
  }

  /// `head` is the head's first pixel. Lanes past `count` have no level, and so point at zeros.
  MS_OPS_INLINE void find_pixels(const T* head, int64_t row_stride, const T* zeros,
                                 const T* (&pixels)[kCorners][kLanes<T>]) const {
    using Addresses = VecN<uintptr_t, kLanes<double>>;
    const uintptr_t stride = row_stride * sizeof(T);
    MS_OPS_UNROLL
    for (int corner = 0; corner < kCorners; ++corner) {
      struct Parts {
        VecN<uint32_t, kLanes<double>> of[kLanes<T> / kLanes<double>];
      };
      const auto parts = bit_cast<Parts>(sample.rows[corner]);
      MS_OPS_UNROLL
      for (int part = 0; part < kLanes<T> / kLanes<double>; ++part) {
        const auto rows = __builtin_convertvector(parts.of[part], Addresses);
        store_raw(&pixels[corner][part * kLanes<double>],
                  rows == kOutside ? splat<Addresses>(reinterpret_cast<uintptr_t>(zeros))
                                   : rows * stride + reinterpret_cast<uintptr_t>(head));
      }
    }
  }

  MS_OPS_INLINE void store_gradients(const V (&dots)[kCorners], const Output& dlocations,
                                     const Output& dweights) const {
    constexpr int kCount = kLanes<T>;
    const SampleGradients<V> gradients(sample, weight, dots, attention_.direction_count,
                                       component());
    const V x = gradients.location[0], y = gradients.location[1];
    store_either<T>(dweights, vmap_item_, index_, gradients.weight, count);
    store_either<T>(dlocations, vmap_item_, 2 * index_,
                    pick_lanes<Zipped<kCount, kCount, 1, false>>(x, y), min(2 * count, kCount));
    if (2 * count <= kCount) return;
    store_either<T>(dlocations, vmap_item_, 2 * index_ + kCount,
                    pick_lanes<Zipped<kCount, kCount, 1, true>>(x, y), 2 * count - kCount);
  }

 private:
  /// x or y of an operand that is shaped like the locations.
  MS_OPS_INLINE V coordinate(const Input& pairs, int axis) const {
    constexpr int kCount = kLanes<T>;
    const V low = load_either<T>(pairs, vmap_item_, 2 * index_, min(2 * count, kCount));
    const V high = 2 * count > kCount
                       ? load_either<T>(pairs, vmap_item_, 2 * index_ + kCount, 2 * count - kCount)
                       : V{};
    return axis == 0 ? pick_lanes<EveryOther<0>>(low, high) : pick_lanes<EveryOther<1>>(low, high);
  }

  MS_OPS_INLINE auto component() const {
    return [this](int direction, int axis) {
      return coordinate(attention_.directions[direction], axis);
    };
  }

  const Attention& attention_;
  const int64_t vmap_item_, index_;

 public:
  const int count;
  const Sample<V> sample;
  const V weight;
};

template <class T>
MS_OPS_INLINE void prefetch_elements(const T* data, int64_t first, int64_t count) {
  for (int64_t byte = 0; byte < count * int64_t{sizeof(T)} + kCacheLine / 2; byte += kCacheLine) {
    __builtin_prefetch(
        reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(data) + first * sizeof(T) + byte));
  }
}

/// Of an operand with `width` elements for each sample.
template <class Void>
MS_OPS_INLINE void prefetch_samples(const Attention& attention, const Operand<Void>& operand,
                                    int width, int64_t vmap_item, int64_t slot) {
  const int bytes = is_half(operand.type) ? 2 : operand.type == DType::kFloat32 ? 4 : 8;
  const int64_t count = width * attention.samples;
  prefetch_elements(static_cast<const char*>(operand.data),
                    (operand.map(vmap_item) * operand.item_size + slot * count) * bytes,
                    count * bytes);
}

/// In parallel_for's units.
inline int64_t cost_of(const Attention& attention) {
  return attention.vmap_items * attention.slots() * attention.samples * kCorners *
         (32 + 4 * attention.channels);
}

}  // namespace ms_ops::deformable_attention::MS_OPS_ISA
