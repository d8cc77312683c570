#include "ptx/races.h"

#include <algorithm>

#include "common/core/portable.h"
#include "ptx/warp.h"

namespace virtual_gpu::ptx {
namespace {

/// 160 MB. A launch that needs more forgets its global accesses so far and goes on, which can hide
/// a race between blocks that run far apart, but never invents one.
constexpr size_t kMostCells = 4 << 20;

}  // namespace

RaceCheck::RaceCheck(int threads, size_t shared_bytes)
    : seen_by_block_(ms_ops::ceil_div(threads, kLanes)), seen_by_thread_(threads),
      shared_pages_(ms_ops::ceil_div(shared_bytes, kPageBytes)) {}

void RaceCheck::start_block(unsigned block) {
  block_start_ = now_ += kMaxThreads;
  blocks_.emplace_back(block_start_, block);
}

RaceCheck::Times RaceCheck::meet(int warp, Mask lanes) {
  now_ += kMaxThreads;
  Times seen{};
  for_each_lane(lanes, [&](int lane) { seen[lane] = now_; });
  // An absent lane may have met one of these before.
  if (lanes == kAllLanes) return seen;
  for_each_lane(lanes, [&](int lane) {
    const Times& own = seen_by_thread_[warp * kLanes + lane];
    for (int other = 0; other < kLanes; ++other) seen[other] = std::max(seen[other], own[other]);
  });
  return seen;
}

void RaceCheck::order_warp(int warp, Mask lanes) {
  const Times seen = meet(warp, lanes);
  for_each_lane(lanes, [&](int lane) { seen_by_thread_[warp * kLanes + lane] = seen; });
}

void RaceCheck::order_block(int warp, Mask lanes) {
  const Times seen = meet(warp, lanes);
  Times& known = seen_by_block_[warp];
  for (int lane = 0; lane < kLanes; ++lane) known[lane] = std::max(known[lane], seen[lane]);
}

template <bool kIsShared>
inline bool RaceCheck::is_ordered(Stamp earlier, int thread) const {
  // An earlier block had shared memory of its own.
  if (earlier < block_start_) return kIsShared || earlier == 0;
  const int other = earlier % kMaxThreads, warp = other / kLanes, lane = other % kLanes;
  return earlier < seen_by_block_[warp][lane] || other == thread ||
         (warp == thread / kLanes && earlier < seen_by_thread_[thread][lane]);
}

template <bool kIsShared>
inline void RaceCheck::access_page(Page& page, Access access, int thread, size_t offset,
                                   size_t bytes) {
  if (bytes < page.cell_bytes) split_cells(page, bytes);
  const auto check = [&](Access earlier_access, Stamp earlier) {
    if (is_ordered<kIsShared>(earlier, thread)) return;
    report(kIsShared, access, thread, earlier_access, earlier);
  };
  const int shift = __builtin_ctzll(page.cell_bytes);
  Cell* cell = &page.cells[offset >> shift];
  for (const Cell* end = cell + (bytes >> shift); cell != end; ++cell) {
    check(Access::kStore, cell->store);
    if (access != Access::kLoad) {
      for (Stamp load : cell->loads) check(Access::kLoad, load);
    }
    if (access != Access::kAtomic) {
      for (Stamp atomic : cell->atomics) check(Access::kAtomic, atomic);
    }
    if (access == Access::kStore) {
      cell->store = now_ + thread;
      continue;
    }
    // Many threads may load, or add. Two that are unordered stand for them all, since a barrier
    // of a whole warp or block that orders those two also orders the ones that ran in between.
    Stamp* kept = access == Access::kLoad ? cell->loads : cell->atomics;
    kept[is_ordered<kIsShared>(kept[0], thread) ? 0 : 1] = now_ + thread;
  }
}

void RaceCheck::split_cells(Page& page, size_t cell_bytes) {
  std::vector<Cell> cells(kPageBytes / cell_bytes);
  const size_t parts = page.cell_bytes / cell_bytes;
  for (size_t i = 0; i < page.cells.size(); ++i)
    std::fill_n(&cells[i * parts], parts, page.cells[i]);
  cell_count_ += cells.size() - page.cells.size();
  page = {std::move(cells), cell_bytes};
}

void RaceCheck::access_shared(Access access, int thread, uint32_t address, size_t bytes) {
  access_page<true>(shared_pages_[address / kPageBytes], access, thread, address % kPageBytes,
                    bytes);
}

void RaceCheck::access_global(Access access, int thread, uint64_t address, size_t bytes) {
  if (!recent_page_ || recent_page_->first != address / kPageBytes) {
    if (cell_count_ > kMostCells) {
      global_pages_.clear();
      blocks_.erase(blocks_.begin(), blocks_.end() - 1);
      cell_count_ = 0;
    }
    recent_page_ = &*global_pages_.try_emplace(address / kPageBytes).first;
  }
  access_page<false>(recent_page_->second, access, thread, address % kPageBytes, bytes);
}

void RaceCheck::report(bool is_shared, Access access, int thread, Access earlier_access,
                       Stamp earlier) const {
  const auto describe = [&](Access kind, Stamp stamp) {
    const char* names[] = {"a load", "a store", "an atomic"};
    const auto block = std::find_if(blocks_.rbegin(), blocks_.rend(),
                                    [&](const auto& each) { return each.first <= stamp; });
    return ms_ops::concatenate(names[static_cast<int>(kind)], " by thread ", stamp % kMaxThreads,
                               " of block ", block->second);
  };
  throw Fault("a race in ", is_shared ? "shared" : "global", " memory between ",
              describe(earlier_access, earlier), " and ", describe(access, now_ + thread));
}

}  // namespace virtual_gpu::ptx
