// Prefetches and non-temporal stores for memory-bound loops. They change speed, never results.
#pragma once

#include "common/core/paths.h"
#include "common/math/simd.h"

namespace ms_ops {
inline namespace MS_OPS_ISA {

/// Calls `body(bypass_cache)` for a call that reads and writes `bytes` in total. A non-temporal
/// store saves reading a line before it is overwritten. Yet the same loop can gain a third from
/// that on one processor and lose half on another, so both kinds are timed.
template <class Body>
void choose_stores(int64_t bytes, Body body) {
  choose_path_by_timing(bytes, {{"cached_stores"}, {"streaming_stores"}}, body);
}

/// The default prefetch distance: about as many bytes as one core has in flight to memory. Software
/// prefetches are needed because the hardware prefetchers stop at every page boundary.
inline constexpr int64_t kPrefetchBytes = 4096;

inline constexpr int64_t kCacheLine = 64;

/// Prefetches the cache line `ahead` bytes after `from`. It may lie outside the tensor.
MS_OPS_INLINE void prefetch_line(const void* from, int64_t ahead) {
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(from) + ahead));
}

/// Likewise for kVectors vectors.
template <int kVectors = 1, class T>
MS_OPS_INLINE void prefetch(const T* from, int64_t ahead = kPrefetchBytes) {
  constexpr size_t kBytes = kVectors * kLanes<T> * sizeof(T);
  MS_OPS_UNROLL
  for (size_t line = 0; line < kBytes; line += kCacheLine) prefetch_line(from, ahead + line);
}

/// For lines that are read once, and need not displace others from the outer caches.
template <int kVectors, class T>
MS_OPS_INLINE void prefetch_streaming(const T* from) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(from) + kPrefetchBytes / 2;
  MS_OPS_UNROLL
  for (size_t line = 0; line < kVectors * kLanes<T> * sizeof(T); line += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<void*>(first + line), 0, 0);
  }
}

/// An unrolled for_each_vector. Covers [begin, end) with calls of `body(index, Constant<vectors>{},
/// lanes)`: first kVectors whole vectors at a time, then single vectors, then a partial one.
template <class T, int kVectors, class Body>
MS_OPS_INLINE void for_each_unrolled(int64_t begin, int64_t end, Body body) {
  if constexpr (kVectors > 1) {
    for (; begin + kVectors * kLanes<T> <= end; begin += kVectors * kLanes<T>) {
      body(begin, Constant<kVectors>{}, Whole{});
    }
  }
  for_each_vector<T>(begin, end, [&](int64_t index, auto lanes) MS_OPS_LAMBDA {
    body(index, Constant<1>{}, lanes);
  });
}

/// Stores vectors into an array. The stores are non-temporal if `bypass_cache` is set and the array
/// is aligned for them.
template <class T>
class Writer {
 public:
  Writer(T* data, bool bypass_cache)
      : data_(data),
        bypass_cache_(bypass_cache && reinterpret_cast<uintptr_t>(data) % kStoreBytes == 0) {}

  /// `index` must be a multiple of kLanes<T>.
  MS_OPS_INLINE void put(int64_t index, Vec<T> value, Whole = {}) const {
    if (!bypass_cache_) {
      prefetch(data_ + index, kOutputPrefetchBytes);
      return store(data_ + index, value);
    }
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
  // The width of a non-temporal store. MindSpore aligns tensors to 16 bytes only. Peeling elements
  // to reach a wider alignment would make an element's lane, and so the rounding of sums, depend on
  // the address.
  static constexpr size_t kStoreBytes = 16;
  // An ordinary store waits until its line has been read.
  static constexpr int64_t kOutputPrefetchBytes = kPrefetchBytes / 2;

  template <class V>
  static MS_OPS_INLINE void stream(T* to, V value) {
    if constexpr (sizeof value <= kStoreBytes) {
      store_raw(to, value, Streamed{});
    } else {
      const auto halves = bit_cast<VectorHalves<V>>(value);
      stream(to, halves.low);
      stream(to + sizeof halves.low / sizeof(T), halves.high);
    }
  }

  T* data_;
  bool bypass_cache_;
};

/// A thread must hold one while it uses Writers. The destructor makes its non-temporal stores
/// visible to other threads.
struct WriterFence {
  ~WriterFence() { finish_streaming(); }
};

}  // namespace MS_OPS_ISA
}  // namespace ms_ops
