// Tensors as kernels see them. Under vmap a call covers many items, and an operand that is not
// mapped is shared between them instead of being copied; outside vmap there is one item.
#pragma once

#include "common/core/dtype.h"

namespace ms_ops {

/// How deeply vmap may nest. With at most four vmap axes, an operand's non-broadcast axes form at
/// most two contiguous groups.
inline constexpr int kMaxVmapAxes = 4;

/// From an item of the call to the item of one operand.
struct ItemMap {
  /// Neighbouring vmap axes that the operand has, taken as one axis.
  struct Run {
    uint32_t stride = 1;
    uint32_t size = 1;
  };
  Run inner, outer;
  bool identity = true;

  MS_OPS_INLINE int64_t operator()(int64_t vmap_item) const {
    if (identity) return vmap_item;
    const auto index = static_cast<uint32_t>(vmap_item);
    return index / outer.stride % outer.size * inner.size + index / inner.stride % inner.size;
  }
};

/// `vmap_items[i]` points at the contiguous elements of item i.
template <class T>
struct Items {
  T* data;
  int64_t item_size;
  ItemMap map;

  MS_OPS_INLINE T* operator[](int64_t vmap_item) const { return data + map(vmap_item) * item_size; }
};

/// An operand before type dispatch. `Void` is const for inputs.
template <class Void>
struct Operand {
  Void* data = nullptr;
  DType type = DType::kFloat32;
  int64_t item_size = 0;
  ItemMap map;

  template <class T>
  MS_OPS_INLINE auto as() const {
    using Element = std::conditional_t<std::is_const_v<Void>, const T, T>;
    return Items<Element>{static_cast<Element*>(data), item_size, map};
  }
};

using Input = Operand<const void>;
/// Outputs have every vmap axis, so their items lie one after another. They arrive unwritten.
using Output = Operand<void>;

}  // namespace ms_ops
