#include "card/card.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

namespace virtual_gpu {
namespace {

// Never destroyed, since MindSpore frees its memory and streams while the process exits.
auto& allocations = *new std::map<uintptr_t, Region>;
auto& streams = *new std::set<Stream>;
std::recursive_mutex mutex;

// Taken when the library loads, before pytest redirects the descriptor to a file that a crash
// loses.
const int error_output = dup(STDERR_FILENO);
struct sigaction previous_segfault_action;

/// Fresh memory reads as NaN up to here. MindSpore takes a gigabyte at a time.
constexpr size_t kPoisonedBytes = 8 << 20;

void report(const char* reason) { dprintf(error_output, "virtual GPU: %s\n", reason); }

void explain_segfault(int, siginfo_t* details, void*) {
  if (is_device_address(details->si_addr)) report("the host touched device memory");
  // The instruction runs again, and faults again under the earlier handler.
  sigaction(SIGSEGV, &previous_segfault_action, nullptr);
}

int install_segfault_handler() {
  struct sigaction action = {};
  action.sa_sigaction = explain_segfault;
  action.sa_flags = SA_SIGINFO;
  return sigaction(SIGSEGV, &action, &previous_segfault_action);
}

const Region* allocation_holding(const void* pointer, size_t bytes) {
  const std::lock_guard lock(mutex);
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const Region& region = std::prev(after)->second;
  return region.holds(address, bytes) ? &region : nullptr;
}

void* map_pages(size_t bytes, int protection) {
  void* pages =
      mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) stop(ms_ops::concatenate("the host cannot map ", bytes, " bytes"));
  return pages;
}

}  // namespace

thread_local int current_device = 0;
thread_local const Permissions* current_permissions = nullptr;

void stop(const std::string& reason) {
  report(reason.c_str());
  abort();
}

void* allocate(size_t bytes) {
  [[maybe_unused]] static const int installed_once = install_segfault_handler();
  bytes = std::max<size_t>(bytes, 1);
  void* address = map_pages(bytes, PROT_NONE);
  auto* storage = static_cast<std::byte*>(map_pages(bytes, PROT_READ | PROT_WRITE));
  memset(storage, 0xff, std::min(bytes, kPoisonedBytes));
  const std::lock_guard lock(mutex);
  const auto begin = reinterpret_cast<uintptr_t>(address);
  allocations[begin] = {begin, begin + bytes, storage};
  return address;
}

void release(void* address) {
  const std::lock_guard lock(mutex);
  const auto entry = allocations.extract(reinterpret_cast<uintptr_t>(address));
  if (!entry) throw Fault(address, " is not an allocation");
  const Region& region = entry.mapped();
  munmap(address, region.end - region.begin);
  munmap(region.storage, region.end - region.begin);
}

size_t allocated_bytes() {
  const std::lock_guard lock(mutex);
  size_t total = 0;
  for (const auto& [begin, region] : allocations) total += region.end - begin;
  return total;
}

bool is_device_address(const void* address) { return allocation_holding(address, 1); }

Region region_at(const void* address, size_t bytes) {
  const Region* whole = allocation_holding(address, bytes);
  if (!whole) throw Fault("the ", bytes, " bytes at ", address, " are not device memory");
  const auto begin = reinterpret_cast<uintptr_t>(address);
  return {begin, begin + bytes, whole->storage + (begin - whole->begin)};
}

Stream create_stream() {
  const std::lock_guard lock(mutex);
  return *streams.insert(new CUstream_st{current_device}).first;
}

void destroy_stream(Stream stream) {
  const std::lock_guard lock(mutex);
  if (streams.erase(stream)) delete stream;
}

void check_stream(Stream stream) {
  const std::lock_guard lock(mutex);
  if (current_permissions && stream != current_permissions->stream) {
    throw Fault("work was put on another stream than the caller's");
  }
  if (!streams.count(stream)) throw Fault("the stream ", stream, " does not exist");
  if (stream->device != current_device) {
    throw Fault("the stream is card ", stream->device, "'s, but card ", current_device,
                " is current");
  }
}

const Region& Permissions::tensor_at(uintptr_t address, size_t bytes, bool writes) const {
  // One tensor may be given twice, and be writable only once.
  const auto found = std::find_if(tensors.begin(), tensors.end(), [&](const Region& tensor) {
    return tensor.holds(address, bytes) && (tensor.writable || !writes);
  });
  if (found != tensors.end()) return *found;
  throw Fault(writes ? "a write outside the outputs" : "a read outside the tensors");
}

}  // namespace virtual_gpu
