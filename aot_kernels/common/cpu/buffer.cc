#include "common/cpu/buffer.h"

#include <sys/mman.h>

#include <new>

namespace ms_ops {

void* allocate_scratch(int64_t count, size_t size) {
  constexpr size_t kCacheLine = 64, kHugePage = 2 << 20;
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) throw std::bad_alloc();
  // Large blocks come fresh from the system, and faulting them in 4 KB at a time can take longer
  // than the kernel that uses them.
  const bool large = bytes >= 2 * kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, large ? kHugePage : kCacheLine, bytes) != 0) throw std::bad_alloc();
  if (large) madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

}  // namespace ms_ops
