#include "common/cpu/buffer.h"

#include <sys/mman.h>

#include <new>

namespace ms_ops {

void* allocate_scratch(int64_t count, size_t size) {
  constexpr size_t kCacheLine = 64, kHugePage = 2 << 20;
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) throw std::bad_alloc();
  // Faulting fresh memory in can take longer than the kernel that uses it. glibc recycles blocks up
  // to 32 MB, unless they ask for a huge page's alignment; larger ones at least come in huge pages.
  const size_t alignment = bytes >= 16 * kHugePage ? kHugePage : kCacheLine;
  void* data = nullptr;
  if (posix_memalign(&data, alignment, bytes) != 0) throw std::bad_alloc();
  if (bytes >= 2 * kHugePage) {
    const size_t skipped = -reinterpret_cast<uintptr_t>(data) % kHugePage;
    madvise(static_cast<char*>(data) + skipped, bytes - skipped, MADV_HUGEPAGE);
  }
  return data;
}

}  // namespace ms_ops
