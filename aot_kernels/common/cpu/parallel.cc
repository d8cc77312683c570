#include "common/cpu/parallel.h"

#include <algorithm>

namespace ms_ops {

// About 10 us of work. For less than that, waking a thread costs more than it saves.
constexpr int64_t kMinCostPerWorker = 512 << 10;

int workers_for(int64_t tasks, int64_t cost) {
  return static_cast<int>(
      std::clamp<int64_t>(std::min(tasks, cost / kMinCostPerWorker), 1, thread_count()));
}

TaskQueue::TaskQueue(int64_t tasks, int workers) : shares_(new Share[workers]), workers_(workers) {
  for (int worker = 0; worker < workers; ++worker) {
    shares_[worker].next = tasks * worker / workers;
    shares_[worker].end = tasks * (worker + 1) / workers;
  }
}

int64_t TaskQueue::take(int& cursor) {
  for (int tried = 0; tried < workers_; ++tried, cursor = (cursor + 1) % workers_) {
    Share& share = shares_[cursor];
    if (share.next.load(std::memory_order_relaxed) >= share.end) continue;
    const int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
    if (task < share.end) return task;
  }
  return -1;
}

}  // namespace ms_ops
