// quantile's derivatives. A task owns whole slices, or one element of the gradient by q.

#include "selection/quantile_gradient.h"

#include "common/cpu/buffer.h"
#include "common/cpu/parallel.h"
#include "selection/cpu/tile.h"

namespace ms_ops::selection::MS_OPS_ISA {
namespace {

int64_t cost_of(const QuantileDerivative& problem) {
  constexpr int64_t kCostPerResult = 512;
  return problem.vmap_items * problem.lower.item_size * kCostPerResult;
}

/// Calls `body(maps, vmap item, result, its slice's offset)`. `maps` is the task's own copy, which
/// the stores cannot be thought to change. With `zeroes`, a task first zeroes its slices of the
/// output.
template <class Maps, class Body>
void for_each_slice(const Maps& shared, bool zeroes, Body body) {
  constexpr int64_t kResultsPerTask = 1024;
  const QuantileDerivative& problem = shared.problem;
  const int64_t per_task = ceil_div(kResultsPerTask, max<int64_t>(problem.statistics.count, 1));
  const int64_t tasks = ceil_div(shared.results(), per_task);
  parallel_for(problem.vmap_items * tasks, cost_of(problem), [&](int64_t task) {
    const Maps maps = shared;
    const AxisRuns& results = maps.problem.layout.results;
    const Range own = Range::part(task % tasks, per_task, results.size);
    const int64_t vmap_item = task / tasks, step = results.innermost().stride;
    if (zeroes) {
      zero_tile(problem.layout, {own, {0, problem.layout.length()}}, maps.out[vmap_item],
                sizeof *maps.out.data, false);
    }
    for_each_run(results, own, [&](int64_t done, int64_t offset, int64_t size) MS_OPS_LAMBDA {
      for (int64_t i = 0; i < size; ++i) {
        body(maps, vmap_item, own.first + done + i, offset + i * step);
      }
    });
  });
}

}  // namespace

void run(const QuantileScatter& problem) {
  const bool zeroes_first = chooses_zeros_first(problem.layout);
  if (zeroes_first) {
    zero_in_parallel(problem.out.data,
                     problem.vmap_items * problem.out.item_size * element_bytes(problem.out.type));
  }
  dispatch_maps(problem, [&](const auto& maps) {
    const Buffer<double> buffer(maps.sums_size());
    double* sums = maps.sums_size() > 0 ? buffer.data() : nullptr;
    for_each_slice(maps, !zeroes_first,
                   [sums](const auto& own, int64_t item, int64_t result, int64_t offset)
                       MS_OPS_LAMBDA { own.scatter(item, result, offset, sums); });
  });
}

void run(const QuantileGather& problem) {
  dispatch_maps(problem, [&](const auto& maps) {
    for_each_slice(maps, false, [](const auto& own, int64_t item, int64_t result, int64_t) {
      for (int64_t number = 0; number < own.problem.statistics.count; ++number)
        own.gather(item * own.results() + result, number);
    });
  });
}

void run(const QuantileSlope& problem) {
  dispatch_maps(problem, [&](const auto& maps) {
    parallel_for(problem.vmap_items * problem.statistics.count, cost_of(problem),
                 [&](int64_t index) { maps.store_slope(index, maps.slope(index, 0, 1)); });
  });
}

}  // namespace ms_ops::selection::MS_OPS_ISA
