// Scratch memory of a CPU kernel.
#pragma once

#include <cstdlib>
#include <memory>

#include "common/portable.h"

namespace ms_ops {

/// Memory for `count` elements of `size` bytes, aligned to a cache line; throws std::bad_alloc.
void* allocate_scratch(int64_t count, size_t size);

/// Asks for 2 MB pages under a large block. Fresh memory then faults in several times faster, and
/// streaming through it misses the TLB far less.
void prefer_huge_pages(void* data, size_t bytes);

/// An uninitialised array, aligned for any vector.
template <class T>
class Buffer {
 public:
  explicit Buffer(int64_t count) : data_(static_cast<T*>(allocate_scratch(count, sizeof(T)))) {}

  T* data() const { return data_.get(); }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  struct Free {
    void operator()(T* data) const { std::free(data); }
  };
  std::unique_ptr<T, Free> data_;
};

}  // namespace ms_ops
