// How the scheduler tells ThreadSanitizer what CUDA orders. In other builds these do nothing.
#pragma once

#ifdef SIMULATOR_TSAN
#include <sanitizer/tsan_interface.h>
extern "C" void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" void AnnotateIgnoreWritesEnd(const char* file, int line);
#define SIMULATOR_IF_TSAN(statement) statement
#else
#define SIMULATOR_IF_TSAN(statement)
#endif

namespace simulator {

inline constexpr bool kDetectsRaces = SIMULATOR_IF_TSAN(true ||) false;

/// What a thread did before `release` happens before what another does after a later `acquire`.
struct SyncPoint {
  void release() { SIMULATOR_IF_TSAN(__tsan_release(this)); }
  void acquire() { SIMULATOR_IF_TSAN(__tsan_acquire(this)); }
};

/// While one lives, memory accesses are the hardware's and not the running thread's.
struct Unobserved {
  Unobserved() { SIMULATOR_IF_TSAN(AnnotateIgnoreWritesBegin(__FILE__, __LINE__)); }
  ~Unobserved() { SIMULATOR_IF_TSAN(AnnotateIgnoreWritesEnd(__FILE__, __LINE__)); }
};

}  // namespace simulator
