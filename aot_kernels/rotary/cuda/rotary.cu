#include "common/cuda/divisor.cuh"
#include "common/cuda/stream.cuh"
#include "rotary/rotary.h"

namespace ms_ops::rotary::cuda {
namespace {

constexpr int kThreads = 256;

__device__ __forceinline__ int64_t own_index() {
  return int64_t{blockIdx.x} * kThreads + threadIdx.x;
}

/// A thread for each pair of elements.
template <class T>
struct Pairs {
  Rotary problem;
  Items<const T> x = problem.x.as<T>(), cos = problem.cos.as<T>(), sin = problem.sin.as<T>();
  T* out = problem.out.as<T>().data;
  int64_t count = problem.vmap_items * problem.out.item_size / 2;
  Divisor<int64_t> half{problem.half}, heads{problem.heads}, rows{problem.rows},
      table_rows{problem.table_rows};
};

template <class T>
__global__ void __launch_bounds__(kThreads) rotate_kernel(Pairs<T> pairs) {
  if (own_index() >= pairs.count) return;
  const int64_t half = pairs.problem.half;
  const auto [head, column] = pairs.half.divide(own_index());
  const auto [item, row] = pairs.rows.divide(pairs.heads.divide(head).quotient);
  const int64_t at = head * 2 * half + column;
  const int64_t in_table = pairs.table_rows.divide(row).remainder * 2 * half + column;
  const auto turned = pairs.problem.apply(pairs.x[item] + (at - item * pairs.x.item_size),
                                          pairs.cos[item] + in_table, pairs.sin[item] + in_table,
                                          [](const T* from) { return widen(*from); });
  pairs.out[at] = narrow<T>(turned.first);
  pairs.out[at + half] = narrow<T>(turned.second);
}

template <class T>
__global__ void __launch_bounds__(kThreads, 2) tables_kernel(TableSums<T> sum) {
  if (own_index() < sum.count()) sum(own_index());
}

}  // namespace

void run(const Rotary& problem, Stream& stream) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const Pairs<T> pairs{problem};
    stream.launch(rotate_kernel<T>, {ceil_div(pairs.count, kThreads), kThreads}, pairs);
  });
}

void run(const RotaryTablesGrad& problem, Stream& stream) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const TableSums<T> sum{problem};
    stream.launch(tables_kernel<T>, {ceil_div(sum.count(), kThreads), kThreads}, sum);
  });
}

}  // namespace ms_ops::rotary::cuda
