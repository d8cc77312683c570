// A thread's floating-point mode: how it rounds, and whether it keeps subnormal numbers.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace ms_ops {

#ifdef __x86_64__
inline constexpr uint64_t kIeeeMode = 0x1f80;   // MXCSR with every exception masked, and no more
inline constexpr uint64_t kFlushBits = 0x8040;  // FTZ for results and DAZ for operands
inline uint64_t read_float_mode() { return _mm_getcsr(); }
inline void write_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
inline constexpr uint64_t kIeeeMode = 0;
inline constexpr uint64_t kFlushBits = 1 << 24;  // FPCR's FZ, for results and operands
inline uint64_t read_float_mode() { return __builtin_aarch64_get_fpcr(); }
inline void write_float_mode(uint64_t mode) {
  __builtin_aarch64_set_fpcr(static_cast<unsigned>(mode));
}
#else
#error "ms_ops supports x86-64 and aarch64"
#endif

/// Makes this thread take subnormal operands and results as zero, for the object's lifetime.
/// Intel's processors can take a hundred times as long over a product that has one.
///
/// Make one inside each task of a parallel loop. Any thread may run a task, and the bits must not
/// depend on which.
class FlushSubnormals {
 public:
  explicit FlushSubnormals(bool is_on = true) : saved_(read_float_mode()) {
    write_float_mode(is_on ? saved_ | kFlushBits : saved_);
  }
  ~FlushSubnormals() { write_float_mode(saved_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  uint64_t saved_;
};

}  // namespace ms_ops
