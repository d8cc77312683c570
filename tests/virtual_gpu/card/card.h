// The virtual card's memory and streams. Work runs at once, on the thread that enqueues it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/core/errors.h"

// CUDA's own names for these two, which the mangled names of MindSpore's kernels contain.
struct CUstream_st {
  int device;
};
enum cudaError { cudaSuccess = 0, cudaErrorInvalidDevice = 101, cudaErrorLaunchFailure = 719 };

namespace virtual_gpu {

using Stream = CUstream_st*;

/// Something that a GPU would refuse, hang on or leave undefined, or that is not emulated.
struct Fault : std::runtime_error {
  template <class... Parts>
  explicit Fault(const Parts&... parts) : std::runtime_error(ms_ops::concatenate(parts...)) {}
};

/// Prints `reason` and aborts. For faults in MindSpore's calls, whose status it may only log.
[[noreturn]] void stop(const std::string& reason);

/// A range of device addresses. Nothing is mapped at them, so the host crashes if it uses one; the
/// bytes are kept at `storage`.
struct Region {
  uintptr_t begin = 0, end = 0;
  std::byte* storage = nullptr;
  bool writable = true;

  bool holds(uintptr_t address, size_t bytes) const {
    return begin <= address && address <= end && bytes <= end - address;
  }
};

void* allocate(size_t bytes);
void release(void* address);
size_t allocated_bytes();
bool is_device_address(const void* address);
/// Throws a Fault unless one allocation holds all the bytes.
Region region_at(const void* address, size_t bytes);

/// The card that this thread has made current.
extern thread_local int current_device;

Stream create_stream();
void destroy_stream(Stream stream);
/// Throws a Fault unless the stream is alive and belongs to the current card.
void check_stream(Stream stream);

/// What the entry point that is running on this thread may use: its caller's stream, and the
/// tensors it was given.
struct Permissions {
  Stream stream;
  std::vector<Region> tensors;

  /// Throws a Fault unless a tensor holds the bytes, and may be written if `writes`.
  const Region& tensor_at(uintptr_t address, size_t bytes, bool writes) const;
};
extern thread_local const Permissions* current_permissions;

}  // namespace virtual_gpu
