// What holds while a CPU kernel runs.
#pragma once

#include "common/abi/call.h"
#include "common/cpu/threads.h"

namespace ms_ops {

/// Lives for the length of one kernel call.
class KernelScope {
 public:
  KernelScope(const Signature& signature, const Call& call);
  ~KernelScope();

 private:
  IeeeArithmetic ieee_;
};

uint32_t finished_kernels();

/// Sleeps until more than `finished` kernels have finished. Gives up if none starts soon.
///
/// Eager MindSpore runs a kernel on a thread of its own, and Python's thread spins when it waits
/// for the result. That takes a core from the workers, so Python sleeps here first.
void sleep_through_kernel(uint32_t finished);

}  // namespace ms_ops
