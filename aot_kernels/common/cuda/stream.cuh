// What a CUDA back end may do: take scratch, clear memory and launch kernels. Nothing here
// synchronises or allocates.
//
// Shape inference calls the back end too, as a dry run that launches nothing, to learn how much
// scratch it takes. There the operands have no addresses and all have the first input's type, so
// the scratch must follow from shapes, options and that type alone.
#pragma once

#include <cuda_runtime.h>

#include "common/core/paths.h"
#include "common/core/portable.h"
#include "common/cuda/schedule.h"

namespace ms_ops {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = 0xffffffffu;

/// Enough blocks of 256 threads to fill the largest cards twice. A constant rather than the card's
/// own count, so that sums are cut up the same way and give the same bits on every card.
inline constexpr int64_t kBlocksToFillDevice = 2048;

/// About as many as the largest cards have multiprocessors.
inline constexpr int64_t kMultiprocessors = 128;

/// The shared memory that a block may use on every card.
inline constexpr int64_t kMaxSharedBytes = 48 << 10;

/// Grids have one axis, the only one that goes beyond 65,535 blocks.
struct Grid {
  int64_t blocks;
  dim3 threads;
  size_t shared_bytes = 0;
};

/// The shared memory that the launch asked for, aligned to 16 bytes.
template <class T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char dynamic_bytes[];
  return reinterpret_cast<T*>(dynamic_bytes);
}

class Stream {
 public:
  explicit Stream(const DeviceContext& device) : device_(device) {}

  /// Uninitialised device memory, aligned to 256 bytes, that lasts for this call.
  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(take_scratch(count * static_cast<int64_t>(sizeof(T))));
  }

  template <class T>
  void zero(T* data, int64_t count) {
    zero_bytes(data, count * static_cast<int64_t>(sizeof(T)));
  }

  /// A grid of no blocks launches nothing.
  template <class... Parameters>
  void launch(void (*kernel)(Parameters...), const Grid& grid,
              TypeOf<Tag<Parameters>>... arguments) {
    // Newer toolkits accept more, and would hide that older ones do not.
    static_assert((round_up(sizeof(Parameters), 8) + ...) <= 4096, "kernel parameters too large");
    if (!should_launch(grid)) return;
    void* addresses[] = {&arguments...};
    check(cudaLaunchKernel(reinterpret_cast<const void*>(kernel),
                           static_cast<unsigned>(grid.blocks), grid.threads, addresses,
                           grid.shared_bytes, static_cast<cudaStream_t>(device_.stream)));
  }

  int64_t scratch_used() const { return scratch_used_; }

 private:
  bool is_dry_run() const { return device_.scratch == nullptr; }
  bool should_launch(const Grid& grid) const;
  void* take_scratch(int64_t bytes);
  void zero_bytes(void* data, int64_t bytes);
  static void check(cudaError_t status);

  DeviceContext device_;
  int64_t scratch_used_ = 0;
};

}  // namespace ms_ops
