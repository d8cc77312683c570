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

template <class Body>
void for_each_slice(const QuantileDerivative& problem, Body body) {
  constexpr int64_t kResultsPerTask = 256;
  const int64_t total = problem.vmap_items * problem.layout.results.size;
  const int64_t per_task = ceil_div(kResultsPerTask, max<int64_t>(problem.statistics.count, 1));
  parallel_for(ceil_div(total, per_task), cost_of(problem), [&](int64_t task) {
    const Range slices = Range::part(task, per_task, total);
    for (int64_t slice = slices.first; slice < slices.end(); ++slice) body(slice);
  });
}

}  // namespace

void run(const QuantileScatter& problem) {
  zero_in_parallel(problem.out.data,
                   problem.vmap_items * problem.out.item_size * element_bytes(problem.out.type));
  dispatch_maps(problem, [&](const auto& maps) {
    const Buffer<double> buffer(maps.sums_size());
    double* sums = maps.sums_size() > 0 ? buffer.data() : nullptr;
    for_each_slice(problem, [&](int64_t slice) { maps.scatter(slice, sums); });
  });
}

void run(const QuantileGather& problem) {
  dispatch_maps(problem, [&](const auto& maps) {
    for_each_slice(problem, [&](int64_t slice) {
      for (int64_t number = 0; number < problem.statistics.count; ++number)
        maps.gather(slice, number);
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
