#include "common/cpu/scope.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <ctime>

#include "common/cpu/buffer.h"

namespace ms_ops {
namespace {

// Waiters use a raw futex on `finished_count`, since a mutex could be left locked in a forked
// child.
std::atomic<uint32_t> finished_count{0};
std::atomic<int> running{0}, sleeping{0};

}  // namespace

KernelScope::KernelScope(const Call& call) {
  ++running;
  for (int index = 0; index < call.outputs(); ++index) {
    const Output output = call.output(index);
    prefer_huge_pages(output.data,
                      call.vmap_items() * output.item_size * element_bytes(output.type));
  }
}

KernelScope::~KernelScope() {
  ++finished_count;
  --running;
  if (sleeping > 0) syscall(SYS_futex, &finished_count, FUTEX_WAKE_PRIVATE, INT_MAX);
}

uint32_t finished_kernels() { return finished_count; }

void sleep_through_kernels(uint32_t finished, uint32_t count) {
  // Several times what MindSpore takes to start a kernel when nothing is queued before it. Those
  // of a burst have many operands, and take longer.
  const timespec start_timeout{0, count > 1 ? 1'000'000 : 300'000}, run_timeout{0, 20'000'000};
  ++sleeping;
  for (uint32_t seen = finished_count; seen - finished < count; seen = finished_count) {
    syscall(SYS_futex, &finished_count, FUTEX_WAIT_PRIVATE, seen, &start_timeout);
    while (running > 0 && finished_count == seen) {
      syscall(SYS_futex, &finished_count, FUTEX_WAIT_PRIVATE, seen, &run_timeout);
    }
    if (finished_count == seen) break;
  }
  --sleeping;
}

}  // namespace ms_ops
