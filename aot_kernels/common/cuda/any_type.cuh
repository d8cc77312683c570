// Loads and stores of a type that is known only at run time. Where a type is met once for many
// taps, a branch that the whole grid takes alike costs nothing, and saves a template parameter.
#pragma once

#include "common/core/dtype.h"
#include "common/core/half.h"

namespace ms_ops {

/// The kCount elements from `index` on.
template <class C, int kCount>
__device__ __forceinline__ void load_as(const void* data, DType type, int64_t index,
                                        C (&values)[kCount]) {
  const auto load = [&](auto tag) {
    const auto* from = static_cast<const TypeOf<decltype(tag)>*>(data) + index;
    MS_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) values[i] = widen(from[i]);
  };
  if constexpr (std::is_same_v<C, float>) {
    if (type == DType::kFloat16) return load(Tag<Half>{});
    if (type == DType::kBFloat16) return load(Tag<BFloat16>{});
  }
  load(Tag<C>{});
}

template <class C>
__device__ __forceinline__ C load_as(const void* data, DType type, int64_t index) {
  C value[1];
  load_as(data, type, index, value);
  return value[0];
}

template <class C>
__device__ __forceinline__ void store_as(void* data, DType type, int64_t index, C value) {
  if constexpr (std::is_same_v<C, float>) {
    if (type == DType::kFloat16) {
      static_cast<Half*>(data)[index] = narrow<Half>(value);
      return;
    }
    if (type == DType::kBFloat16) {
      static_cast<BFloat16*>(data)[index] = narrow<BFloat16>(value);
      return;
    }
  }
  static_cast<C*>(data)[index] = value;
}

}  // namespace ms_ops
