// For loops that do little but move memory. Nothing here changes a result, only its speed.
#pragma once

#include "common/core/paths.h"
#include "common/math/simd.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

/// Whether to bypass the cache in a call that reads and writes `bytes` in all. A large one pushes
/// its output out of the last-level cache anyway, and so saves reading each line that it
/// overwrites.
inline bool choose_streaming_stores(int64_t bytes) {
  constexpr int64_t kLastLevelCacheBytes = 32 << 20;
  return choose_path(bytes > kLastLevelCacheBytes, {{"cached_stores"}, {"streaming_stores"}});
}

/// About what one core has in flight to memory. The hardware's prefetchers stop at every page.
inline constexpr int64_t kPrefetchBytes = 4096;

/// Asks for the lines `ahead` bytes after kVectors vectors, which may lie outside the tensor.
template <int kVectors = 1, class T>
MS_OPS_INLINE void prefetch(const T* from, int64_t ahead = kPrefetchBytes) {
  constexpr size_t kBytes = kVectors * kLanes<T> * sizeof(T), kCacheLine = 64;
  MS_OPS_UNROLL
  for (size_t line = 0; line < kBytes; line += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(from) + ahead + line));
  }
}

/// Covers [begin, end) with calls of `body(index, Constant<vectors>{}, lanes)`: kVectors whole
/// vectors at a time, then single ones, then a partial one.
template <class T, int kVectors, class Body>
MS_OPS_INLINE void for_each_group(int64_t begin, int64_t end, Body body) {
  if constexpr (kVectors > 1) {
    for (; begin + kVectors * kLanes<T> <= end; begin += kVectors * kLanes<T>) {
      body(begin, Constant<kVectors>{}, Whole{});
    }
  }
  for_each_vector<T>(begin, end, [&](int64_t index, auto lanes) MS_OPS_LAMBDA {
    body(index, Constant<1>{}, lanes);
  });
}

/// Stores vectors one after another, past the cache if asked and if the address allows.
template <class T>
class Writer {
 public:
  Writer(T* data, bool bypass_cache)
      : data_(data),
        streams_(bypass_cache && reinterpret_cast<uintptr_t>(data) % kStoreBytes == 0) {}

  /// `index` is a multiple of the lanes.
  MS_OPS_INLINE void put(int64_t index, Vec<T> value, Whole = {}) const {
    if (!streams_) return store(data_ + index, value);
    if constexpr (kIsHalf<T>) {
      stream(data_ + index, narrow_bits<T>(value));
    } else {
      stream(data_ + index, value);
    }
  }

  MS_OPS_INLINE void put(int64_t index, Vec<T> value, int count) const {
    store(data_ + index, value, count);
  }

 private:
  // MindSpore aligns tensors to 16 bytes only. Stepping to a wider boundary first would make the
  // lane that an element falls in, and so the rounding of sums, depend on the address.
  static constexpr size_t kStoreBytes = 16;

  template <class V>
  static MS_OPS_INLINE void stream(T* to, V value) {
    if constexpr (sizeof value <= kStoreBytes) {
      store_raw(to, value, Streamed{});
    } else {
      struct Halves {
        VecN<Lane<V>, sizeof value / sizeof(T) / 2> low, high;
      };
      const auto halves = bit_cast<Halves>(value);
      stream(to, halves.low);
      stream(to + sizeof halves.low / sizeof(T), halves.high);
    }
  }

  T* data_;
  bool streams_;
};

/// A thread holds one while it uses Writers, so that other threads see its stores afterwards.
struct WriterFence {
  ~WriterFence() { finish_streaming(); }
};

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
