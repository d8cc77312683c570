// The worker threads. They are the library's own rather than OpenMP's: an OpenMP region waits for
// every member, even one that MindSpore's threads keep off its core, and its idle members spin for
// milliseconds against MindSpore's. Here the caller starts at once and waits only for helpers that
// took work.
#pragma once

#include "common/core/portable.h"

namespace ms_ops {

inline constexpr int kMaxThreads = 1024;

/// Starts as MS_OPS_NUM_THREADS, else OMP_NUM_THREADS if above 1, else the usable cores.
int thread_count();
bool set_thread_count(int count);

/// Runs `work(context, 0)` on this thread and offers `work(context, 1 .. workers - 1)` to the pool.
/// An offer that no thread has taken when this thread finishes is dropped, as all are while the
/// pool serves another call. The first exception is rethrown here.
void share_work(int workers, void (*work)(void* context, int worker), void* context);

/// Rounds to nearest and keeps denormals while it lives. MindSpore's graph threads flush denormals
/// and its others do not, so without this the bits would depend on the mode and the thread.
class IeeeArithmetic {
 public:
  IeeeArithmetic();
  ~IeeeArithmetic();
  IeeeArithmetic(const IeeeArithmetic&) = delete;
  IeeeArithmetic& operator=(const IeeeArithmetic&) = delete;

 private:
  uint64_t saved_;
};

}  // namespace ms_ops
