#include "common/cpu/buffer.h"

#include <sys/mman.h>

#include <new>

namespace ms_ops {

constexpr size_t kSmallBlock = 64 << 10, kHugePage = 2 << 20, kLargeBlock = 2 * kHugePage;

void* allocate_scratch(int64_t count, size_t size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) throw std::bad_alloc();
  // Faulting in fresh memory can take longer than the kernel that uses it, so blocks should be
  // recycled. glibc recycles malloc's blocks of up to 32 MB, but an aligned allocation never fits
  // the hole that the previous one left. Larger blocks are therefore padded, and the caller aligns
  // them.
  void* block = nullptr;
  if (bytes > kSmallBlock) {
    block = std::malloc(bytes + kScratchAlignment);
    if (!block) throw std::bad_alloc();
  } else if (posix_memalign(&block, kScratchAlignment, bytes) != 0) {
    throw std::bad_alloc();
  }
  prefer_huge_pages(block, bytes);
  return block;
}

void prefer_huge_pages(void* data, size_t bytes) {
  if (bytes < kLargeBlock) return;
  const auto address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t first = round_up(address, kHugePage);
  const uintptr_t last = (address + bytes) / kHugePage * kHugePage;
  madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
}

}  // namespace ms_ops
