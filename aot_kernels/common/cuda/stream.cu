#include "common/cuda/stream.cuh"

namespace ms_ops {

int64_t schedule(const DeviceContext& device, const std::function<void(Stream&)>& enqueue) {
  Stream stream(device);
  enqueue(stream);
  return stream.scratch_used();
}

bool Stream::should_launch(const Grid& grid) const {
  require(grid.blocks <= INT32_MAX, "the tensors need ", grid.blocks,
          " blocks and CUDA allows 2^31 - 1; split the batch");
  return grid.blocks > 0 && !is_dry_run();
}

void* Stream::take_scratch(int64_t bytes) {
  const int64_t offset = round_up(scratch_used_, 256);
  scratch_used_ = offset + bytes;
  if (is_dry_run()) return nullptr;
  require(scratch_used_ <= device_.scratch_bytes, "the scratch output must have ", scratch_used_,
          " bytes or more, got ", device_.scratch_bytes, "; export the graph again");
  return static_cast<char*>(device_.scratch) + offset;
}

void Stream::zero_bytes(void* data, int64_t bytes) {
  if (bytes == 0 || is_dry_run()) return;
  check(cudaMemsetAsync(data, 0, bytes, static_cast<cudaStream_t>(device_.stream)));
}

void Stream::check(cudaError_t status) {
  const char* remedy = "";
  switch (status) {
    case cudaSuccess:
      return;
    case cudaErrorInsufficientDriver:
    case cudaErrorNoDevice:
      remedy = "; install an NVIDIA driver as new as the toolkit, or rebuild with an older nvcc";
      break;
    case cudaErrorNoKernelImageForDevice:
      remedy = "; reinstall ms_ops with this card's architecture in CUDAARCHS";
      break;
    default:
      break;
  }
  throw std::runtime_error(concatenate("CUDA error ", static_cast<int>(status), ", ",
                                       cudaGetErrorString(status), remedy));
}

}  // namespace ms_ops
