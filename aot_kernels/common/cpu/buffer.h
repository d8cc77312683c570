// Scratch memory of a CPU kernel.
#pragma once

#include <cstdlib>
#include <memory>

#include "common/core/portable.h"

namespace ms_ops {

inline constexpr size_t kScratchAlignment = 64;

/// Allocates room for `count` elements of `size` bytes, starting at the block's first multiple of
/// kScratchAlignment. Release the block with std::free. Throws std::bad_alloc.
void* allocate_scratch(int64_t count, size_t size);

/// Asks the system to back a large block with 2 MB pages. Fresh memory then faults in several times
/// faster, and streaming through it causes far fewer TLB misses.
void prefer_huge_pages(void* data, size_t bytes);

/// An uninitialised array, aligned for any vector.
template <class T>
class Buffer {
 public:
  explicit Buffer(int64_t count)
      : block_(static_cast<char*>(allocate_scratch(count, sizeof(T)))),
        data_(reinterpret_cast<T*>(block_.get() + -reinterpret_cast<uintptr_t>(block_.get()) %
                                                      kScratchAlignment)) {}

  T* data() const { return data_; }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  struct Free {
    void operator()(char* block) const { std::free(block); }
  };
  std::unique_ptr<char, Free> block_;
  T* data_;
};

}  // namespace ms_ops
