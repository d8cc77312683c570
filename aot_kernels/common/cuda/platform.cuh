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

/// To aligned global memory, in one instruction where the card and the toolkit have it.
__device__ __forceinline__ void atomic_add_16_bytes(float* to, const float (&terms)[4]) {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  atomicAdd(reinterpret_cast<float4*>(to), make_float4(terms[0], terms[1], terms[2], terms[3]));
#else
  MS_OPS_UNROLL
  for (int i = 0; i < 4; ++i) atomicAdd(to + i, terms[i]);
#endif
}

template <class... Parameters>
cudaError_t launch_kernel(void (*kernel)(Parameters...), unsigned blocks, dim3 threads,
                          size_t shared_bytes, cudaStream_t stream, Parameters... arguments) {
  void* addresses[] = {&arguments...};
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), blocks, threads, addresses,
                          shared_bytes, stream);
}

}  // namespace ms_ops
