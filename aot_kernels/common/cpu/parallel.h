// Parallel loops. Results are bit-identical at any thread count as long as callers follow one rule:
// the order of every sum depends on the shapes alone, and each task writes its own result.
#pragma once

#include <atomic>
#include <memory>

#include "common/cpu/threads.h"

namespace ms_ops {

/// A work-stealing queue of task numbers. Each worker starts with a contiguous share of the tasks,
/// which suits its cache and hardware prefetchers, and then steals from the other shares.
class TaskQueue {
 public:
  TaskQueue(int64_t tasks, int workers);
  /// Returns the next task, or -1 if none is left. `cursor` is the share to try first; each worker
  /// starts with its own number.
  int64_t take(int& cursor);

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };
  std::unique_ptr<Share[]> shares_;
  int workers_;
};

/// How many threads to use for a loop. `cost` estimates the whole loop's time, in units of the time
/// to copy one byte within the cache (about 1/50 ns). Small loops stay on the calling thread.
int workers_for(int64_t tasks, int64_t cost);

/// Calls `body(task, state)` for every task in [0, tasks). Each thread that gets a task calls
/// `make_state()` once, to create scratch that its tasks reuse. For `cost`, see workers_for.
template <class MakeState, class Body>
void parallel_for(int64_t tasks, int64_t cost, MakeState make_state, Body body) {
  if (tasks <= 0) return;
  const int workers = workers_for(tasks, cost);
  TaskQueue queue(tasks, workers);
  auto work = [&](int cursor) {
    int64_t task = queue.take(cursor);
    if (task < 0) return;
    auto state = make_state();
    for (; task >= 0; task = queue.take(cursor)) body(task, state);
  };
  share_work(
      workers, [](void* context, int worker) { (*static_cast<decltype(work)*>(context))(worker); },
      &work);
}

/// Calls `body(task)` for every task in [0, tasks). Taking a task costs about 10 ns.
template <class Body>
void parallel_for(int64_t tasks, int64_t cost, Body body) {
  parallel_for(tasks, cost, [] { return 0; }, [&](int64_t task, int) { body(task); });
}

}  // namespace ms_ops
