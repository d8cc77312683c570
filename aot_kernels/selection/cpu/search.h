// Code shared by the selection algorithms: `network`, `cached`, `sampled` and `sorted`. Each finds
// only positions. The values are then copied from the input, which keeps a zero's sign and a NaN's
// payload.
#pragma once

#include "common/core/paths.h"
#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "selection/cpu/keys.h"
#include "selection/cpu/tile.h"

namespace ms_ops::selection::MS_OPS_ISA {

/// The longest slices that go through a sorting network.
template <class Key>
inline constexpr int64_t kMaxNetworkLength = kLanes<Key> >= 8 ? 256 : 128;
/// The minimum number of keys that search_long samples for its pivots.
inline constexpr int64_t kMinSamples = 256;
/// The maximum number of slices that are searched together.
inline constexpr int64_t kMaxGroup = 256;

/// The maximum number of a slice's statistics that are searched together.
inline constexpr int64_t kMaxBatch = 8;

/// What was found of one statistic, for a group of slices.
struct Positions {
  /// By side (see Statistic), and then by slice.
  alignas(64) int64_t index[2][kMaxGroup];
  /// Only quantile reads these.
  alignas(64) int64_t non_nan[kMaxGroup];
};

/// A call as the algorithms see it. Only `reader` and `write` know the element type.
template <class Key>
struct Search {
  const Selection& problem;
  const Layout& layout;
  TileReader<Key> reader;
  void (*write)(const Selection& problem, Range results, int64_t number, const Positions& found);

  /// Calls `find(results, numbers, found, state)` for each batch of statistics, from the first on,
  /// and writes the outputs. `found` has a member for each of `numbers`.
  template <class Find, class State>
  void for_each_batch(Range results, Find find, State& state) const {
    Positions found[kMaxBatch];
    for (int64_t batch = 0; batch * kMaxBatch < problem.statistics.count; ++batch) {
      const Range numbers = Range::part(batch, kMaxBatch, problem.statistics.count);
      find(results, numbers, found, state);
      for (int64_t i = 0; i < numbers.size; ++i)
        write(problem, results, numbers.first + i, found[i]);
    }
  }

  /// Does that for each group of `group` slices.
  template <class MakeState, class Find>
  void for_each_group(int64_t group, int64_t state_bytes, MakeState make_state, Find find) const {
    share_groups(group, state_bytes, make_state,
                 [&](Range results, auto& state) { for_each_batch(results, find, state); });
  }

  /// Calls `body(results, state)` for each group of `group` slices. Each thread makes one state of
  /// `state_bytes`. The number of tasks is limited so that all states together stay within the
  /// input's size plus kExtraScratchBytes.
  template <class MakeState, class Body>
  void share_groups(int64_t group, int64_t state_bytes, MakeState make_state, Body body) const {
    constexpr int64_t kExtraScratchBytes = 1 << 20, kCostPerElement = 16,
                      kElementsPerTask = 1 << 15;
    const int64_t budget = layout.elements() * reader.element_bytes() + kExtraScratchBytes;
    const int64_t groups = ceil_div(layout.results.size, group);
    int64_t groups_per_task = ceil_div(kElementsPerTask, group * layout.length());
    if (thread_count() * state_bytes > budget) {
      groups_per_task =
          max(groups_per_task, ceil_div(groups, max<int64_t>(budget / state_bytes, 1)));
    }
    const int64_t cost = layout.elements() * problem.statistics.count * kCostPerElement;
    parallel_for(ceil_div(groups, groups_per_task), cost, make_state,
                 [&](int64_t task, auto& state) {
                   const Range task_groups = Range::part(task, groups_per_task, groups);
                   for (int64_t index = task_groups.first; index < task_groups.end(); ++index) {
                     body(Range::part(index, group, layout.results.size), state);
                   }
                 });
  }
};

/// How many slices to read together, so that every fetched cache line is used in full.
template <class Key>
int64_t min_group_size(const Layout& layout) {
  return layout.in_rows() ? 1 : min<int64_t>(layout.results.innermost().size, 64 / sizeof(Key));
}

/// The `network` path: a sorting network, with one slice in each vector lane.
template <class Key>
void search_short(const Search<Key>& search);

/// The `sampled` path: one pass over memory with two sampled pivots, which all threads can share.
template <class Key>
void search_long(const Search<Key>& search);

/// The `sorted` path: one sort of each slice serves any number of quantiles. Positions must fit 32
/// bits.
template <class Key>
void search_sorted(const Search<Key>& search);

}  // namespace ms_ops::selection::MS_OPS_ISA
