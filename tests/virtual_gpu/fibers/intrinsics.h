// The device functions that the kernels use, on the host, with CUDA's signatures, so that what
// compiles here also compiles with nvcc.
#pragma once

#include "common/core/portable.h"
#include "scheduler.h"

struct alignas(8) uint2 {
  unsigned x, y;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

inline void __syncthreads(int line = __builtin_LINE()) { simulator::block_barrier(line, false); }
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return simulator::block_barrier(line, vote) != 0;
}

inline void __syncwarp(unsigned mask = ~0u) {
  warp_operation(simulator::WarpOperation::kBarrier, mask, 0, 0);
}

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8));
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const unsigned lane = simulator::lane() / width * width + (source & (width - 1));
  return ms_ops::bit_cast<T>(static_cast<Bits>(warp_operation(
      simulator::WarpOperation::kShuffle, mask, ms_ops::bit_cast<Bits>(value), lane)));
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lanes) {
  return __shfl_sync(mask, value, simulator::lane() ^ lanes);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = 32) {
  const unsigned own = simulator::lane() % width;
  return __shfl_sync(mask, value, own >= distance ? own - distance : own, width);
}

namespace simulator {

/// Fibers never interleave within this; the atomics tell ThreadSanitizer what kind of access it is.
template <class T, class Update>
T atomic_update(T* address, Update update) {
  T before;
  __atomic_load(address, &before, __ATOMIC_RELAXED);
  T after = update(before);
  __atomic_store(address, &after, __ATOMIC_RELAXED);
  return before;
}

}  // namespace simulator

#define SIMULATOR_ATOMIC(name, T, expression)                                         \
  inline T name(T* address, T value) {                                                \
    return simulator::atomic_update(address, [=](T old) -> T { return expression; }); \
  }
#define SIMULATOR_INTEGER_ATOMICS(T)          \
  SIMULATOR_ATOMIC(atomicAdd, T, old + value) \
  SIMULATOR_ATOMIC(atomicOr, T, old | value)  \
  SIMULATOR_ATOMIC(atomicMax, T, ms_ops::max(old, value))

SIMULATOR_INTEGER_ATOMICS(int)
SIMULATOR_INTEGER_ATOMICS(unsigned)
SIMULATOR_INTEGER_ATOMICS(unsigned long long)
SIMULATOR_ATOMIC(atomicAdd, float, old + value)
SIMULATOR_ATOMIC(atomicAdd, double, old + value)

inline float atomicExch(float* address, float value) {
  return simulator::atomic_update(address, [=](float) { return value; });
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline uint64_t __umul64hi(uint64_t a, uint64_t b) { return __uint128_t{a} * b >> 64; }
