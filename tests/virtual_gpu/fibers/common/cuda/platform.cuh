// Stands in for aot_kernels/common/cuda/platform.cuh, and for the CUDA runtime behind it.
#pragma once

#include "intrinsics.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)

#define MS_OPS_SHARED(name, ...)                                            \
  static simulator::SharedSite name##_site;                                 \
  auto& name = *static_cast<::ms_ops::TypeOf<::ms_ops::Tag<__VA_ARGS__>>*>( \
      simulator::shared_memory(name##_site, sizeof(__VA_ARGS__)))

using cudaStream_t = void*;

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInsufficientDriver = 35,
  cudaErrorNoDevice = 100,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorLaunchFailure = 719,
};

namespace simulator {
inline thread_local const char* last_failure = nullptr;
}

inline const char* cudaGetErrorString(cudaError_t) { return simulator::last_failure; }

inline cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

inline cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t) {
  memset(data, value, bytes);
  return cudaSuccess;
}

namespace ms_ops {

template <class T>
T* dynamic_shared() {
  return static_cast<T*>(simulator::dynamic_shared_memory());
}

template <class Words>
void store_whole(Words* to, Words words) {
  *to = words;
}

inline void atomic_add_16_bytes(float* to, const float (&terms)[4]) {
  for (int i = 0; i < 4; ++i) atomicAdd(to + i, terms[i]);
}

template <class... Parameters>
cudaError_t launch_kernel(void (*kernel)(Parameters...), unsigned blocks, dim3 threads,
                          size_t shared_bytes, cudaStream_t, Parameters... arguments) {
  static_assert((std::is_trivially_copyable_v<Parameters> && ...));
  auto thread = [&] { kernel(arguments...); };
  simulator::last_failure = simulator::run_grid(
      blocks, threads, shared_bytes, [](void* body) { (*static_cast<decltype(thread)*>(body))(); },
      &thread);
  return simulator::last_failure ? cudaErrorLaunchFailure : cudaSuccess;
}

}  // namespace ms_ops
