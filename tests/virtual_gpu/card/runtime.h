// For functions that stand in for those of NVIDIA's libraries.
#pragma once

#include "card/card.h"

namespace virtual_gpu {

/// What cudaGetErrorString returns.
inline thread_local std::string last_fault;

/// Runs `work`. A fault becomes a CUDA error inside our entry points, which check every status and
/// raise its text. Anywhere else it ends the process.
template <class Work>
cudaError checked(Work work) {
  try {
    work();
    return cudaSuccess;
  } catch (const Fault& fault) {
    if (!current_permissions) stop(fault.what());
    last_fault = fault.what();
    return cudaErrorLaunchFailure;
  }
}

/// Returns `value` through an output parameter.
template <class T, class Value>
cudaError answer(T* output, const Value& value) {
  *output = value;
  return cudaSuccess;
}

}  // namespace virtual_gpu

/// Defines a function that ignores its arguments.
#define SUCCEEDS(name) \
  extern "C" cudaError name() { return cudaSuccess; }

/// Defines a function that creates an object without any state.
#define GIVES_HANDLE(name) \
  extern "C" cudaError name(const void** handle) { return virtual_gpu::answer(handle, #name); }
