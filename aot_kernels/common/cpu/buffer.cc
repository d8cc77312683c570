#include "common/cpu/buffer.h"

#include <sys/mman.h>

#include <new>

namespace ms_ops {

constexpr size_t kCacheLine = 64, kHugePage = 2 << 20, kLargeBlock = 2 * kHugePage;

void* allocate_scratch(int64_t count, size_t size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) throw std::bad_alloc();
  // Faulting fresh memory in can take longer than the kernel that uses it. glibc recycles blocks up
  // to 32 MB, unless they ask for a huge page's alignment; larger ones at least come in huge pages.
  const size_t alignment = bytes >= 16 * kHugePage ? kHugePage : kCacheLine;
  void* data = nullptr;
  if (posix_memalign(&data, alignment, bytes) != 0) throw std::bad_alloc();
  prefer_huge_pages(data, bytes);
  return data;
}

void prefer_huge_pages(void* data, size_t bytes) {
  if (bytes < kLargeBlock) return;
  const auto address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t first = round_up(address, kHugePage);
  const uintptr_t last = (address + bytes) / kHugePage * kHugePage;
  madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
}

}  // namespace ms_ops
