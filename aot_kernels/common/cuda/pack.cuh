// Neighbouring elements that one thread moves with 16-byte accesses. Unaligned or partial packs go
// element by element and hold the same values, so results never depend on an address.
#pragma once

#include "common/core/half.h"

namespace ms_ops {

inline constexpr int kPackBytes = 16;

/// The elements of type T in one access.
template <class T>
inline constexpr int kPackSize = kPackBytes / sizeof(T);

/// What one access moves of a pack: 16 bytes, or all of a pack of 8.
template <int kBytes>
using PackWord = std::conditional_t<kBytes == 8, uint2, uint4>;

/// Index it with unrolled loops only, or it leaves the registers.
template <class T, int kCount = kPackSize<T>>
struct alignas(PackWord<sizeof(T) * kCount>) Pack {
  static_assert(sizeof(T) * kCount % sizeof(PackWord<sizeof(T) * kCount>) == 0);
  T elements[kCount];

  __device__ __forceinline__ Compute<T> get(int index) const { return widen(elements[index]); }
  __device__ __forceinline__ void set(int index, Compute<T> value) {
    elements[index] = narrow<T>(value);
  }
};

/// A pack as the words of its accesses, which the compiler does not split by element.
template <int kBytes>
struct PackWords {
  static constexpr int kCount = kBytes / sizeof(PackWord<kBytes>);
  PackWord<kBytes> words[kCount];

  static __device__ __forceinline__ bool fits(const void* address) {
    return reinterpret_cast<uintptr_t>(address) % sizeof(PackWord<kBytes>) == 0;
  }
};

/// Reads at most `available` elements; the rest of the pack is zero.
template <int kCount, class T, class Index>
__device__ __forceinline__ Pack<T, kCount> load_pack(const T* from, Index available) {
  using Result = Pack<T, kCount>;
  // Both branches yield raw words. Half elements would be unpacked inside the branch, and the
  // thread would wait for this load before it issued the next.
  PackWords<sizeof(Result)> words;
  if (available >= kCount && words.fits(from)) {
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

/// To global memory. nvcc would split an assignment into four stores, where it can merge one of
/// them with a store on another branch.
__device__ __forceinline__ void store_whole(uint4* to, uint4 words) {
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(to)),
               "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
               : "memory");
}

__device__ __forceinline__ void store_whole(uint2* to, uint2 words) {
  asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::"l"(__cvta_generic_to_global(to)), "r"(words.x),
               "r"(words.y)
               : "memory");
}

/// Writes at most `available` elements to global memory.
template <class T, int kCount, class Index>
__device__ __forceinline__ void store_pack(T* to, const Pack<T, kCount>& pack, Index available) {
  using Words = PackWords<sizeof pack>;
  if (available >= kCount && Words::fits(to)) {
    const auto all = bit_cast<Words>(pack);
    MS_OPS_UNROLL
    for (int i = 0; i < Words::kCount; ++i) {
      store_whole(reinterpret_cast<Words*>(to)->words + i, all.words[i]);
    }
    return;
  }
  MS_OPS_UNROLL
  for (int i = 0; i < kCount; ++i) {
    if (i < available) to[i] = pack.elements[i];
  }
}

// For packs that are known to be whole and aligned, in any memory.

template <class T>
__device__ __forceinline__ Pack<T> load_aligned_pack(const T* from) {
  // Straight from memory, bit_cast would copy byte by byte.
  const uint4 words = *reinterpret_cast<const uint4*>(from);
  return bit_cast<Pack<T>>(words);
}

template <class T>
__device__ __forceinline__ void store_aligned_pack(T* to, const Pack<T>& pack) {
  *reinterpret_cast<uint4*>(to) = bit_cast<uint4>(pack);
}

/// Pass this as `available` for a pack in global memory that is known to be whole and aligned.
struct WholePack {};

template <class T>
__device__ __forceinline__ Pack<T> load_pack(const T* from, WholePack) {
  return load_aligned_pack(from);
}

template <class T>
__device__ __forceinline__ void store_pack(T* to, const Pack<T>& pack, WholePack) {
  store_whole(reinterpret_cast<uint4*>(to), bit_cast<uint4>(pack));
}

}  // namespace ms_ops
