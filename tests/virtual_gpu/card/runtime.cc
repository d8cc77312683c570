// The CUDA runtime's calls for memory, streams and devices, as MindSpore and our library make them.

#include "card/runtime.h"

#include <cstdlib>
#include <cstring>

#include "card/profile.h"

using namespace virtual_gpu;

namespace {

constexpr int kCards = 2;
constexpr size_t kCardBytes = size_t{8} << 30;

/// Since CUDA 4 the runtime goes by the addresses, whatever direction it is told, and MindSpore
/// relies on it.
void copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  memmove(is_device_address(to) ? region_at(to, bytes).storage : to,
          is_device_address(from) ? region_at(from, bytes).storage : from, bytes);
}

void set(void* to, int value, size_t bytes) {
  if (bytes == 0) return;
  if (current_permissions) current_permissions->tensor_at(uintptr_t(to), bytes, true);
  memset(region_at(to, bytes).storage, value, bytes);
  profile_memset(bytes);
}

/// MindSpore also copies and clears on the default stream.
void check_stream_or_default(Stream stream) {
  if (stream || current_permissions) check_stream(stream);
}

}  // namespace

extern "C" {

const char* cudaGetErrorString(cudaError) { return last_fault.c_str(); }
const char* cudaGetErrorName(cudaError) { return "a fault on the virtual GPU"; }

cudaError cudaGetDeviceCount(int* count) { return answer(count, kCards); }

cudaError cudaSetDevice(int device) {
  return device < kCards ? answer(&current_device, device) : cudaErrorInvalidDevice;
}

/// CUDA 11's cudaDeviceProp, by its members' offsets.
cudaError cudaGetDeviceProperties(char* properties, int) {
  const auto set_member = [&](int offset, auto value) {
    memcpy(properties + offset, &value, sizeof value);
  };
  memset(properties, 0, 712);
  strcpy(properties, "Virtual GPU");
  set_member(288, kCardBytes);        // totalGlobalMem
  set_member(296, size_t{48} << 10);  // sharedMemPerBlock
  set_member(308, 32);                // warpSize
  set_member(320, 1024);              // maxThreadsPerBlock
  set_member(360, 8);                 // major
  set_member(388, 108);               // multiProcessorCount
  return cudaSuccess;
}

cudaError cudaMemGetInfo(size_t* available, size_t* total) {
  *total = kCardBytes;
  return answer(available, kCardBytes - std::min(allocated_bytes(), kCardBytes));
}

cudaError cudaMalloc(void** address, size_t bytes) { return answer(address, allocate(bytes)); }

cudaError cudaFree(void* address) {
  return checked([&] { release(address); });
}

cudaError cudaHostAlloc(void** address, size_t bytes, unsigned) {
  return answer(address, malloc(bytes));
}

cudaError cudaFreeHost(void* address) {
  return checked([&] { free(address); });
}

cudaError cudaMemcpy(void* to, const void* from, size_t bytes, int) {
  return checked([&] { copy(to, from, bytes); });
}

cudaError cudaMemcpyAsync(void* to, const void* from, size_t bytes, int, Stream stream) {
  return checked([&] {
    check_stream_or_default(stream);
    copy(to, from, bytes);
  });
}

cudaError cudaMemset(void* to, int value, size_t bytes) {
  return checked([&] { set(to, value, bytes); });
}

cudaError cudaMemsetAsync(void* to, int value, size_t bytes, Stream stream) {
  return checked([&] {
    check_stream_or_default(stream);
    set(to, value, bytes);
  });
}

cudaError cudaStreamCreate(Stream* stream) { return answer(stream, create_stream()); }
cudaError cudaStreamCreateWithFlags(Stream* stream, unsigned) { return cudaStreamCreate(stream); }
cudaError cudaStreamCreateWithPriority(Stream* stream, unsigned, int) {
  return cudaStreamCreate(stream);
}

cudaError cudaStreamDestroy(Stream stream) {
  return checked([&] { destroy_stream(stream); });
}

}  // extern "C"

// All work has finished by the time it is enqueued, so there is nothing to wait for.
SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaStreamSynchronize)
SUCCEEDS(cudaStreamQuery)
SUCCEEDS(cudaStreamWaitEvent)
SUCCEEDS(cudaGetLastError)
GIVES_HANDLE(cudaEventCreate)
GIVES_HANDLE(cudaEventCreateWithFlags)
SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaEventSynchronize)
SUCCEEDS(cudaEventDestroy)
