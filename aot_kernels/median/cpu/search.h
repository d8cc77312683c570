// What the three ways of finding medians on the CPU share. Each finds positions only; the values
// are then copied from the input, which keeps a zero's sign and a NaN's payload.
#pragma once

#include "common/core/paths.h"
#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "median/cpu/keys.h"
#include "median/cpu/tile.h"

namespace ms_ops::median::MS_OPS_ISA {

/// The longest medians that go through a sorting network.
template <class Key>
inline constexpr int64_t kMaxNetworkLength = kLanes<Key> >= 8 ? 256 : 128;
/// The fewest keys that a long search samples for its pivots.
inline constexpr int64_t kLeastSamples = 256;
/// The most medians that are searched together.
inline constexpr int64_t kMaxGroup = 256;

/// The positions found for a group of medians, by side.
struct Positions {
  alignas(64) int64_t of[2][kMaxGroup];
};

template <class Key>
struct Search {
  const MedianLayout& layout;
  MedianRule rule;
  TileReader<Key> reader;
  const Median& problem;
  void (*write)(const Median& problem, Range results, const Positions& positions);

  /// Calls `find(results, positions, state)` for groups of `group` medians and writes the outputs.
  /// Each thread makes one state of `state_bytes`, so the threads are as many as scratch allows.
  template <class MakeState, class Find>
  void in_groups(int64_t group, int64_t state_bytes, MakeState make_state, Find find) const {
    constexpr int64_t kAllowance = 1 << 20, kCostPerElement = 16, kElementsPerTask = 1 << 15;
    const int64_t budget = layout.elements() * reader.element_bytes() + kAllowance;
    const int64_t groups = ceil_div(layout.results.size, group);
    int64_t groups_per_task = ceil_div(kElementsPerTask, group * layout.length());
    if (thread_count() * state_bytes > budget) {
      groups_per_task =
          max(groups_per_task, ceil_div(groups, max<int64_t>(budget / state_bytes, 1)));
    }
    parallel_for(ceil_div(groups, groups_per_task), layout.elements() * kCostPerElement, make_state,
                 [&](int64_t task, auto& state) {
                   const Range own = Range::part(task, groups_per_task, groups);
                   Positions positions;
                   for (int64_t index = own.first; index < own.end(); ++index) {
                     const Range results = Range::part(index, group, layout.results.size);
                     find(results, positions, state);
                     write(problem, results, positions);
                   }
                 });
  }
};

/// How many medians to read together, so that every cache line that is fetched is used whole.
template <class Key>
int64_t least_group(const MedianLayout& layout) {
  return layout.in_rows() ? 1 : min<int64_t>(layout.results.innermost().size, 64 / sizeof(Key));
}

/// A sorting network, with one median in each vector lane.
template <class Key>
void search_short(const Search<Key>& search);

/// One pass over memory between two sampled pivots, which all threads can share.
template <class Key>
void search_long(const Search<Key>& search);

}  // namespace ms_ops::median::MS_OPS_ISA
