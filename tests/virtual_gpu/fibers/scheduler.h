// Runs a grid on the host, one block at a time, with a fiber for each CUDA thread. A thread runs
// until it meets a barrier or a warp operation, and a warp runs as far ahead of the others as
// barriers allow, so a missing barrier shows as a wrong result in one order or another.
#pragma once

#include <cstddef>
#include <cstdint>

struct uint3 {
  unsigned x, y, z;
};

struct dim3 : uint3 {
  constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : uint3{width, height, depth} {}
};

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace simulator {

/// Null on success, else what a GPU would have refused, hung on or left undefined.
const char* run_grid(unsigned blocks, dim3 threads, size_t shared_bytes, void (*kernel)(void*),
                     void* arguments);

/// One declaration of shared memory. Each block finds it filled with 0xff, which is NaN.
struct SharedSite {
  void* memory[2];
  uint64_t last_block;
};
void* shared_memory(SharedSite& site, size_t bytes);
void* dynamic_shared_memory();

/// Returns how many threads passed a true `vote`. All must wait at the same source `line`.
int block_barrier(int line, bool vote);

enum class WarpOperation { kBarrier, kShuffle };
/// Waits for the lanes of `mask`. kShuffle gives the value of lane `source`, or all ones if that
/// lane takes no part.
uint64_t warp_operation(WarpOperation operation, unsigned mask, uint64_t value, unsigned source);
unsigned lane();

}  // namespace simulator
