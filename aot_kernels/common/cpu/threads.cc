#include "common/cpu/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "common/cpu/float_mode.h"
#include "common/cpu/quota.h"

namespace ms_ops {
namespace {

#ifdef __x86_64__
void cpu_relax() { __builtin_ia32_pause(); }
#else
void cpu_relax() { asm volatile("yield"); }
#endif

// The CPU affinity at the time the library loads. Workers cannot just inherit their creator's,
// because MindSpore may pin the thread that first calls a kernel to a single core.
const cpu_set_t kUsableCores = [] {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}();

int from_environment(const char* name) {
  const char* text = std::getenv(name);
  return text ? static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, long{kMaxThreads}))
              : 0;
}

std::atomic<int> configured_threads = [] {
  if (const int requested = from_environment("MS_OPS_NUM_THREADS")) return requested;
  // Importing MindSpore sets OMP_NUM_THREADS=1 for the process and its children, so a value of 1
  // does not tell what the user wants.
  if (const int requested = from_environment("OMP_NUM_THREADS"); requested > 1) return requested;
  return cpu_quota(std::clamp(CPU_COUNT(&kUsableCores), 1, kMaxThreads));
}();

/// Spins until `done()`, and returns false on a timeout. The timeout is a few times as long as it
/// takes to wake a sleeping thread.
template <class Done>
bool spin_until(Done done) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::microseconds(100);
  while (!done()) {
    if (Clock::now() > deadline) return false;
    for (int pause = 0; pause < 8; ++pause) cpu_relax();
  }
  return true;
}

/// As `signal.wait(lock, done)`, for which GCC 12 needs a newer libstdc++ than conda's release 11.
template <class Done>
void sleep_until(std::condition_variable& signal, std::unique_lock<std::mutex>& lock, Done done) {
  while (!done()) pthread_cond_wait(signal.native_handle(), lock.mutex()->native_handle());
}

/// Runs one share_work call at a time. `offers_` counts the worker numbers that no thread has
/// claimed yet.
class Pool {
 public:
  using Work = void (*)(void*, int);

  void run(int workers, Work work, void* context) {
    if (workers == 1 || in_use_.exchange(true)) return work(context, 0);
    grow(workers - 1);
    work_ = work;
    context_ = context;
    finished_ = 0;
    const int offered = std::min(workers - 1, static_cast<int>(threads_.size()));
    keep_workers_off(sched_getcpu());
    offer(offered);
    run_catching(0);
    wait_for(offered - offers_.exchange(0));
    const std::exception_ptr error = std::exchange(error_, nullptr);
    in_use_ = false;
    if (error) std::rethrow_exception(error);
  }

 private:
  void grow(int wanted) {
    try {
      threads_.reserve(wanted);
      while (static_cast<int>(threads_.size()) < wanted) {
        threads_.emplace_back([this] { worker_loop(); });
        avoided_core_ = kNotPlaced;
      }
    } catch (const std::exception&) {
      // No more threads can be started, so the existing ones do all the work.
    }
  }

  /// While MindSpore's threads spin on the other cores, Linux wakes a worker on its caller's core,
  /// and the two take turns there. On another core it displaces a thread that only spins.
  void keep_workers_off(int core) {
    if (core == avoided_core_) return;
    avoided_core_ = core;
    cpu_set_t cores = kUsableCores;
    if (core >= 0 && CPU_COUNT(&cores) > 1) CPU_CLR(core, &cores);
    for (auto& thread : threads_)
      pthread_setaffinity_np(thread.native_handle(), sizeof cores, &cores);
  }

  void offer(int count) {
    const std::lock_guard<std::mutex> lock(mutex_);
    offers_ = count;
    for (int woken = 0; woken < std::min(count, sleepers_); ++woken) wake_.notify_one();
  }

  /// Waits for `workers` threads to finish. A late one has usually lost its core to one of
  /// MindSpore's spinning threads, so the caller goes to sleep and frees its own core for it.
  void wait_for(int workers) {
    const auto all_finished = [&] { return finished_ == workers; };
    if (spin_until(all_finished)) return;
    std::unique_lock<std::mutex> lock(mutex_);
    caller_sleeps_ = true;
    sleep_until(wake_caller_, lock, all_finished);
    caller_sleeps_ = false;
  }

  void report_finished() {
    ++finished_;
    if (!caller_sleeps_) return;
    const std::lock_guard<std::mutex> lock(mutex_);
    wake_caller_.notify_one();
  }

  void run_catching(int worker) {
    try {
      work_(context_, worker);
    } catch (...) {
      const std::lock_guard<std::mutex> lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
  }

  [[noreturn]] void worker_loop() {
    pthread_setname_np(pthread_self(), "ms_ops");
    const IeeeArithmetic ieee;
    const auto has_offer = [&] { return offers_ > 0; };
    for (;;) {
      if (!spin_until(has_offer)) {
        std::unique_lock<std::mutex> lock(mutex_);
        ++sleepers_;
        sleep_until(wake_, lock, has_offer);
        --sleepers_;
      }
      int worker = offers_;
      if (worker > 0 && offers_.compare_exchange_strong(worker, worker - 1)) {
        run_catching(worker);
        report_finished();
      }
    }
  }

  std::atomic<bool> in_use_{false}, caller_sleeps_{false};
  std::mutex mutex_;
  std::condition_variable wake_, wake_caller_;
  std::vector<std::thread> threads_;
  static constexpr int kNotPlaced = -2;
  int sleepers_ = 0, avoided_core_ = kNotPlaced;
  Work work_ = nullptr;
  void* context_ = nullptr;
  std::exception_ptr error_;
  std::atomic<int> offers_{0}, finished_{0};
};

// The pool is never destroyed, since its threads outlive static destructors. A forked child
// inherits none of the threads, so it gets a new pool.
Pool* pool = (pthread_atfork(nullptr, nullptr, [] { pool = new Pool; }), new Pool);

}  // namespace

int thread_count() { return configured_threads; }

bool set_thread_count(int count) {
  const bool valid = 1 <= count && count <= kMaxThreads;
  if (valid) configured_threads = count;
  return valid;
}

void share_work(int workers, void (*work)(void*, int), void* context) {
  pool->run(workers, work, context);
}

IeeeArithmetic::IeeeArithmetic() : saved_(read_float_mode()) { write_float_mode(kIeeeMode); }
IeeeArithmetic::~IeeeArithmetic() { write_float_mode(saved_); }

}  // namespace ms_ops
