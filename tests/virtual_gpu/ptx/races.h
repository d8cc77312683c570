// Finds data races in one launch: two threads access one byte, at least one changes it, they are
// not both atomics, and nothing orders them. As in CUDA's memory model, only __syncthreads and
// __syncwarp order accesses, and only those of the threads that take part. A shuffle or an atomic
// orders nothing, and writing the value that is there already is a write like any other.
//
// A clock advances at each barrier. Every byte remembers who accessed it and when, and every thread
// knows up to what time the accesses of each other one are ordered before its own.
#pragma once

#include <unordered_map>

#include "ptx/counters.h"

namespace virtual_gpu::ptx {

class RaceCheck {
 public:
  RaceCheck(int threads, size_t shared_bytes);

  /// Blocks run one after another, and nothing orders them.
  void start_block(unsigned block);
  /// __syncwarp, of these lanes.
  void order_warp(int warp, Mask lanes);
  /// __syncthreads. Call it for each warp, with the lanes that came, once all warps have.
  void order_block(int warp, Mask lanes);

  /// Both throw a Fault at a race. `bytes` is a power of two that divides the address.
  void access_shared(Access access, int thread, uint32_t address, size_t bytes);
  void access_global(Access access, int thread, uint64_t address, size_t bytes);

 private:
  /// The time of an access plus the number of its thread, or 0 for none. The clock advances in
  /// steps of kMaxThreads.
  using Stamp = uint64_t;
  /// A time for each lane of a warp.
  using Times = std::array<Stamp, kLanes>;

  /// What is remembered of some bytes that have always been accessed together.
  struct Cell {
    Stamp store, loads[2], atomics[2];
  };

  /// The cells of kPageBytes of memory. Each is as wide as the narrowest access so far.
  struct Page {
    std::vector<Cell> cells;
    size_t cell_bytes = kPageBytes;
  };
  static constexpr size_t kPageBytes = 1024;

  template <bool kIsShared>
  void access_page(Page& page, Access access, int thread, size_t offset, size_t bytes);
  template <bool kIsShared>
  bool is_ordered(Stamp earlier, int thread) const;
  void split_cells(Page& page, size_t cell_bytes);
  /// What is ordered before at least one of `lanes`, once they have met.
  Times meet(int warp, Mask lanes);
  [[noreturn]] void report(bool is_shared, Access access, int thread, Access earlier_access,
                           Stamp earlier) const;

  Stamp now_ = 0, block_start_ = 0;
  /// The number of each block so far, after the time at which it started.
  std::vector<std::pair<Stamp, unsigned>> blocks_;
  /// By warp: its lanes' accesses before these times are ordered before the whole block's.
  std::vector<Times> seen_by_block_;
  /// By thread: the same of its own warp's lanes, before this thread's.
  std::vector<Times> seen_by_thread_;

  std::vector<Page> shared_pages_;
  /// By address / kPageBytes.
  std::unordered_map<uint64_t, Page> global_pages_;
  /// The page of the last global access, which most likely holds the next one too.
  std::pair<const uint64_t, Page>* recent_page_ = nullptr;
  size_t cell_count_ = 0;
};

}  // namespace virtual_gpu::ptx
