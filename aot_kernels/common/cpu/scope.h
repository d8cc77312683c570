// The setup and bookkeeping around each call of a CPU kernel.
#pragma once

#include "common/abi/call.h"
#include "common/cpu/threads.h"

namespace ms_ops {

/// Lives for one kernel call. It sets IEEE arithmetic, asks for huge pages under the outputs, and
/// at the end wakes the threads in sleep_through_kernels.
class KernelScope {
 public:
  explicit KernelScope(const Call& call);
  ~KernelScope();

 private:
  IeeeArithmetic ieee_;
};

/// How many kernel calls have finished in this process.
uint32_t finished_kernels();

/// Sleeps until `count` more than `finished` kernels have finished, or until none starts soon.
///
/// In eager mode MindSpore runs a kernel on a separate thread, and the Python thread spins while it
/// waits for the result. That would take a core from the workers, so Python sleeps here first.
void sleep_through_kernels(uint32_t finished, uint32_t count);

}  // namespace ms_ops
