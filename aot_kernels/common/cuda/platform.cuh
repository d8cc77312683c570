// All that kernels need from nvcc beyond the intrinsics. The tests replace this one file to run the
// same kernels on the host, so kernels use no `<<<>>>`, `__shared__`, inline PTX or CUB themselves.
#pragma once

#include <cuda_runtime.h>

#include "common/core/portable.h"

/// Declares shared memory: `MS_OPS_SHARED(tile, float[32][33]);`.
#define MS_OPS_SHARED(name, ...) __shared__::ms_ops::TypeOf<::ms_ops::Tag<__VA_ARGS__>> name

namespace ms_ops {

/// The shared memory that the launch asked for, aligned to 16 bytes.
template <class T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char dynamic_bytes[];
  return reinterpret_cast<T*>(dynamic_bytes);
}

template <class... Parameters>
cudaError_t launch_kernel(void (*kernel)(Parameters...), unsigned blocks, dim3 threads,
                          size_t shared_bytes, cudaStream_t stream, Parameters... arguments) {
  void* addresses[] = {&arguments...};
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), blocks, threads, addresses,
                          shared_bytes, stream);
}

}  // namespace ms_ops
