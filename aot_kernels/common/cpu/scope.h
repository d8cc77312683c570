// The setup and bookkeeping around each call of a CPU kernel.
#pragma once

#include "common/abi/call.h"
#include "common/cpu/threads.h"

namespace ms_ops {

/// Lives for one kernel call. It sets IEEE arithmetic, asks for huge pages under the outputs, and
/// at the end wakes the threads in sleep_through_kernel.
class KernelScope {
 public:
  explicit KernelScope(const Call& call);
  ~KernelScope();

 private:
  IeeeArithmetic ieee_;
};

/// How many kernel calls have finished in this process.
uint32_t finished_kernels();

/// Sleeps until more than `finished` kernels have finished. Returns early if no kernel starts soon.
///
/// In eager mode MindSpore runs a kernel on a separate thread, and the Python thread spins while it
/// waits for the result. That would take a core from the workers, so Python sleeps here first.
void sleep_through_kernel(uint32_t finished);

}  // namespace ms_ops
