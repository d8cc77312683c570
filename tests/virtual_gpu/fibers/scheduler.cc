#include "scheduler.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>
#include <random>
#include <vector>

#include "fiber.h"
#include "ordering.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace simulator {
namespace {

constexpr unsigned kWarp = 32, kMaxThreads = 1024;
constexpr size_t kMaxSharedBytes = 48 << 10;

enum class Order { kForward, kReverse, kShuffled };
enum class State { kReady, kAtWarpOperation, kAtBarrier, kDone };

struct Thread {
  Fiber fiber;
  State state;
  uint3 index;
  unsigned barriers_passed;
  int line;
  WarpOperation operation;
  unsigned mask, source;
  uint64_t value, result;
  SyncPoint* warp_point;
};

/// What one running block owns. Under ThreadSanitizer blocks take turns on two of these, with no
/// order between them, so that it sees races between blocks as well as within one.
struct Multiprocessor {
  Thread threads[kMaxThreads];
  void* dynamic_shared;
  size_t shared_bytes;
  unsigned blocks_run;
  SyncPoint block_ended[2], barrier[2], warp[kMaxThreads][2];
  unsigned warp_barriers[kMaxThreads];
};

std::mutex device_in_use;
Order order = Order::kForward;
std::mt19937 shuffler;
uint64_t launches = 0, block_serial = 0;
Multiprocessor multiprocessors[kDetectsRaces ? 2 : 1];
Multiprocessor* processor = nullptr;
Thread* current = nullptr;
Fiber host;
SyncPoint launch_started;
void (*kernel_body)(void*) = nullptr;
void* kernel_arguments = nullptr;
size_t dynamic_bytes = 0;

std::vector<unsigned> in_order(unsigned count) {
  std::vector<unsigned> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (order == Order::kReverse) std::reverse(numbers.begin(), numbers.end());
  if (order == Order::kShuffled) std::shuffle(numbers.begin(), numbers.end(), shuffler);
  return numbers;
}

void suspend(State state) {
  current->state = state;
  current->fiber.switch_to(host);
}

void run_threads_forever() {
  Fiber::started();
  for (;;) {
    launch_started.acquire();
    processor->block_ended[(processor->blocks_run + 1) % 2].acquire();
    kernel_body(kernel_arguments);
    processor->block_ended[processor->blocks_run % 2].release();
    suspend(State::kDone);
  }
}

/// Exactly `bytes` long, so that AddressSanitizer sees an overrun.
void* poisoned(void* memory, size_t bytes) {
  const Unobserved unobserved;
  if (!memory) memory = ::operator new(bytes);
  return std::memset(memory, 0xff, bytes);
}

/// Completes the operation that lane `first` waits at, if every live lane of its mask has come.
bool complete_warp_operation(Thread* warp, unsigned lanes, unsigned first) {
  const unsigned mask = warp[first].mask;
  const WarpOperation operation = warp[first].operation;
  unsigned present = 0;
  for (unsigned l = 0; l < lanes; ++l) {
    if (!(mask >> l & 1) || warp[l].state == State::kDone) continue;
    const bool here = warp[l].state == State::kAtWarpOperation && warp[l].mask == mask &&
                      warp[l].operation == operation;
    if (!here) return false;
    present |= 1u << l;
  }
  if (!(present >> first & 1)) return false;
  const auto leader = warp - processor->threads + __builtin_ctz(present);
  for (unsigned l = 0; l < lanes; ++l) {
    if (!(present >> l & 1)) continue;
    Thread& thread = warp[l];
    thread.state = State::kReady;
    if (operation == WarpOperation::kShuffle) {
      thread.result = present >> thread.source & 1 ? warp[thread.source].value : ~0ull;
    } else {
      thread.warp_point = &processor->warp[leader][processor->warp_barriers[leader] % 2];
    }
  }
  processor->warp_barriers[leader] += operation == WarpOperation::kBarrier;
  return true;
}

void run_warp(Thread* warp, unsigned lanes, const std::vector<unsigned>& lane_order) {
  for (bool progress = true; progress;) {
    for (const unsigned l : lane_order) {
      if (l >= lanes || warp[l].state != State::kReady) continue;
      current = warp + l;
      threadIdx = current->index;
      host.switch_to(current->fiber);
    }
    progress = false;
    for (unsigned l = 0; l < lanes; ++l) {
      if (warp[l].state == State::kAtWarpOperation) {
        progress |= complete_warp_operation(warp, lanes, l);
      }
    }
  }
}

const char* run_block(unsigned count, const std::vector<unsigned>& warp_order,
                      const std::vector<unsigned>& lane_order) {
  Thread* const threads = processor->threads;
  for (unsigned t = 0; t < count; ++t) {
    threads[t].state = State::kReady;
    threads[t].barriers_passed = 0;
  }
  processor->shared_bytes = dynamic_bytes;
  processor->dynamic_shared = poisoned(processor->dynamic_shared, dynamic_bytes);
  for (;;) {
    for (const unsigned w : warp_order) {
      run_warp(threads + w * kWarp, std::min(kWarp, count - w * kWarp), lane_order);
    }
    if (processor->shared_bytes > kMaxSharedBytes) return "more than 48 KB of shared memory";
    int line = 0, votes = 0;
    for (unsigned t = 0; t < count; ++t) {
      if (threads[t].state == State::kAtWarpOperation) return "a warp operation lacks a lane";
      if (threads[t].state == State::kDone) continue;
      if (line != 0 && threads[t].line != line) return "threads wait at different barriers";
      line = threads[t].line;
      votes += threads[t].value != 0;
    }
    if (line == 0) return nullptr;
    for (unsigned t = 0; t < count; ++t) {
      if (threads[t].state == State::kDone) continue;
      threads[t].state = State::kReady;
      threads[t].result = votes;
    }
  }
}

void prepare_threads(Multiprocessor& target, dim3 shape, unsigned count) {
  for (unsigned t = 0; t < count; ++t) {
    Thread& thread = target.threads[t];
    if (!thread.fiber.exists()) thread.fiber.create(run_threads_forever, t);
    thread.index = {t % shape.x, t / shape.x % shape.y, t / shape.x / shape.y};
  }
}

}  // namespace

const char* run_grid(unsigned blocks, dim3 threads, size_t shared_bytes, void (*kernel)(void*),
                     void* arguments) {
  const std::lock_guard<std::mutex> lock(device_in_use);
  const uint64_t count = uint64_t{threads.x} * threads.y * threads.z;
  if (blocks == 0 || count == 0 || count > kMaxThreads || threads.z > 64) {
    return "invalid configuration argument";
  }
  ++launches;
  gridDim = blocks;
  blockDim = threads;
  kernel_body = kernel;
  kernel_arguments = arguments;
  dynamic_bytes = shared_bytes;
  host.adopt_thread();
  for (Multiprocessor& each : multiprocessors) prepare_threads(each, threads, count);
  const auto warp_order = in_order((count + kWarp - 1) / kWarp), lane_order = in_order(kWarp);

  launch_started.release();
  const char* failure = nullptr;
  for (const unsigned block : in_order(blocks)) {
    processor = multiprocessors + ++block_serial % std::size(multiprocessors);
    blockIdx = {block, 0, 0};
    failure = run_block(count, warp_order, lane_order);
    ++processor->blocks_run;
    if (failure) break;
  }
  // Threads that a failure left inside the kernel cannot be used again.
  for (unsigned t = 0; failure && t < count; ++t) processor->threads[t].fiber = Fiber();
  for (Multiprocessor& each : multiprocessors) {
    for (SyncPoint& point : each.block_ended) point.acquire();
    ::operator delete(each.dynamic_shared);
    each.dynamic_shared = nullptr;
  }
  return failure;
}

void* shared_memory(SharedSite& site, size_t bytes) {
  void*& memory = site.memory[processor - multiprocessors];
  if (site.last_block != block_serial) {
    site.last_block = block_serial;
    memory = poisoned(memory, bytes);
    processor->shared_bytes += bytes;
  }
  return memory;
}

void* dynamic_shared_memory() { return processor->dynamic_shared; }

int block_barrier(int line, bool vote) {
  SyncPoint& point = processor->barrier[current->barriers_passed++ % 2];
  current->line = line;
  current->value = vote;
  point.release();
  suspend(State::kAtBarrier);
  point.acquire();
  return static_cast<int>(current->result);
}

uint64_t warp_operation(WarpOperation operation, unsigned mask, uint64_t value, unsigned source) {
  const auto exchange = [&](WarpOperation step) {
    current->operation = step;
    current->mask = mask;
    current->value = value;
    current->source = source;
    suspend(State::kAtWarpOperation);
  };
  exchange(operation);
  // Only __syncwarp orders memory. The first exchange names the point; all release it in a second.
  if (kDetectsRaces && operation == WarpOperation::kBarrier) {
    current->warp_point->release();
    exchange(WarpOperation::kShuffle);
    current->warp_point->acquire();
  }
  return current->result;
}

unsigned lane() { return (current - processor->threads) % kWarp; }

}  // namespace simulator

#define SIMULATOR_EXPORT extern "C" __attribute__((visibility("default")))

/// 0, 1 or 2: blocks, warps and lanes run forward, in reverse or shuffled.
SIMULATOR_EXPORT void ms_ops_simulator_set_order(int order) {
  simulator::order = static_cast<simulator::Order>(order);
  simulator::shuffler.seed(1);
}

SIMULATOR_EXPORT uint64_t ms_ops_simulator_launches() { return simulator::launches; }
