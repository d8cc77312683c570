// A small kernel with one mistake switched on at a time, to show what the simulator catches.

#include "common/cuda/pack.cuh"
#include "common/cuda/stream.cuh"

namespace ms_ops::cuda {
namespace {

// In the order of BUGS in tests/kernels/test_simulator.py.
enum class Bug {
  kNone,
  kMissingBarrier,
  kWriteOverrun,
  kReadOverrun,
  kSharedOverrun,
  kMisalignedLoad,
  kWriteSharedByBlocks,
  kUnwrittenShared,
  kDivergentBarrier,
  kAbsentLane,
};

constexpr int kThreads = 64, kBlocks = 4, kCount = kThreads * kBlocks;

/// Reverses each block's part of `in`.
__global__ void reverse_kernel(const float* in, float* out, Bug bug) {
  MS_OPS_SHARED(tile, float[kThreads]);
  const int thread = threadIdx.x, index = blockIdx.x * kThreads + thread;
  const bool is_last = index == kCount - 1;
  if (bug != Bug::kUnwrittenShared || thread != 0) tile[thread] = in[index];
  if (bug == Bug::kDivergentBarrier && thread == 0) {
    __syncthreads();
  } else if (bug == Bug::kAbsentLane && thread == 0) {
    __syncwarp();
  } else if (bug != Bug::kMissingBarrier) {
    __syncthreads();
  }
  float value = tile[kThreads - 1 - thread];
  if (bug == Bug::kReadOverrun && is_last) value = in[kCount];
  if (bug == Bug::kSharedOverrun && is_last) value = (&tile[0])[thread + 1];
  if (bug == Bug::kMisalignedLoad && index == 1) {
    value = reinterpret_cast<const Pack<float>*>(in + index)->elements[kPackSize<float> - 1];
  }
  out[bug == Bug::kWriteSharedByBlocks && thread == 0 ? 0 : index] = value;
  if (bug == Bug::kWriteOverrun && is_last) out[kCount] = value;
}

}  // namespace

/// Null, or why the launch failed.
MS_OPS_EXPORT const char* ms_ops_run_planted_bug(int bug, const float* in, float* out) {
  const cudaError_t status =
      launch_kernel(reverse_kernel, kBlocks, kThreads, 0, nullptr, in, out, static_cast<Bug>(bug));
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace ms_ops::cuda
