// The library's thread pool. OpenMP is not used because a parallel region waits for every thread of
// its team, even one that MindSpore's threads keep off its core, and because idle OpenMP threads
// spin for milliseconds and compete with MindSpore's. Here the caller starts working at once and
// waits only for the workers that took work.
#pragma once

#include "common/core/portable.h"

namespace ms_ops {

inline constexpr int kMaxThreads = 1024;

/// Initially MS_OPS_NUM_THREADS, else OMP_NUM_THREADS if above 1, else the number of usable cores.
int thread_count();
bool set_thread_count(int count);

/// Runs `work(context, 0)` on this thread, and offers the calls `work(context, 1 .. workers - 1)`
/// to the pool. Calls that no worker has claimed when this thread finishes are dropped, and none is
/// offered while the pool is busy with another caller. Rethrows the first exception.
void share_work(int workers, void (*work)(void* context, int worker), void* context);

/// Sets this thread to round to nearest and keep denormals, for the object's lifetime. MindSpore's
/// graph threads flush denormals and its other threads do not, so results would otherwise depend on
/// the execution mode and on the thread.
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
