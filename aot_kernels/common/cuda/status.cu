// What the CUDA library was built with, and whether it can run here.

#include "common/cuda/stream.cuh"

MS_OPS_EXPORT const char* ms_ops_cuda_toolkit() { return MS_OPS_CUDA_TOOLKIT; }
MS_OPS_EXPORT const char* ms_ops_cuda_architectures() { return MS_OPS_CUDA_ARCHITECTURES; }

/// Null if a driver and a card are there, else CUDA's reason.
MS_OPS_EXPORT const char* ms_ops_cuda_problem() {
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

namespace ms_ops {
namespace {

__global__ void probe_kernel(int* flag) { *flag = 1; }

}  // namespace
}  // namespace ms_ops

/// Null if the current card can load this library's kernels, else CUDA's reason. It makes a context
/// on that card, so only the self-check asks.
MS_OPS_EXPORT const char* ms_ops_cuda_loading_problem() {
  cudaFuncAttributes attributes;
  const cudaError_t status =
      cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(ms_ops::probe_kernel));
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
