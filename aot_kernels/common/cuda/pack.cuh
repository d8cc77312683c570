// Neighbouring elements that one thread moves with 16-byte accesses. Unaligned or partial packs go
// element by element and hold the same values, so results never depend on an address.
#pragma once

#include "common/core/half.h"
#include "common/cuda/platform.cuh"

namespace ms_ops {

inline constexpr int kPackBytes = 16;

/// The elements of type T in one access.
template <class T>
inline constexpr int kPackSize = kPackBytes / sizeof(T);

/// Index it with unrolled loops only, or it leaves the registers.
template <class T, int kCount = kPackSize<T>>
struct alignas(kPackBytes) Pack {
  static_assert(sizeof(T) * kCount % kPackBytes == 0);
  T elements[kCount];

  __device__ __forceinline__ Compute<T> get(int index) const { return widen(elements[index]); }
  __device__ __forceinline__ void set(int index, Compute<T> value) {
    elements[index] = narrow<T>(value);
  }
};

/// A pack as the words of its accesses, which the compiler does not split by element.
template <int kBytes>
struct PackWords {
  uint4 words[kBytes / kPackBytes];
};

__device__ __forceinline__ bool is_pack_aligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % kPackBytes == 0;
}

/// Reads at most `available` elements; the rest of the pack is zero.
template <int kCount, class T, class Index>
__device__ __forceinline__ Pack<T, kCount> load_pack(const T* from, Index available) {
  using Result = Pack<T, kCount>;
  // The two ways meet as words. As half elements, they would be unpacked inside the branch, and the
  // thread would wait for this load before it issued the next.
  PackWords<sizeof(Result)> words;
  if (available >= kCount && is_pack_aligned(from)) {
    words = *reinterpret_cast<const decltype(words)*>(from);
  } else {
    Result pack;
    MS_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) pack.elements[i] = i < available ? from[i] : T{};
    words = bit_cast<decltype(words)>(pack);
  }
  return bit_cast<Result>(words);
}

template <class T, class Index>
__device__ __forceinline__ Pack<T> load_pack(const T* from, Index available) {
  return load_pack<kPackSize<T>>(from, available);
}

/// Writes at most `available` elements.
template <class T, int kCount, class Index>
__device__ __forceinline__ void store_pack(T* to, const Pack<T, kCount>& pack, Index available) {
  using Words = PackWords<sizeof pack>;
  if (available >= kCount && is_pack_aligned(to)) {
    *reinterpret_cast<Words*>(to) = bit_cast<Words>(pack);
    return;
  }
  MS_OPS_UNROLL
  for (int i = 0; i < kCount; ++i) {
    if (i < available) to[i] = pack.elements[i];
  }
}

}  // namespace ms_ops
