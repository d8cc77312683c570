// The kernels that read or write all the scores. A task is one head.

#include "attention/cpu/head.h"

namespace ms_ops::attention::MS_OPS_ISA {
namespace {

/// Calls `body(Tag<T>{}, task, products)` for `heads` heads of each sample of each vmap item.
template <class Body>
void for_each_head(const Problem& problem, int64_t heads, int64_t longest_k, Body body) {
  dispatch(ComputeTypes{}, problem.query.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    parallel_for(
        problem.vmap_items * problem.samples * heads, cost_of_products(problem, 1),
        [&] { return Products<T>(longest_k); },
        [&](int64_t task, Products<T>& multiply) { body(tag, task, multiply); });
  });
}

int64_t scores_size(const Problem& problem) { return problem.queries.length * problem.keys.length; }

}  // namespace

void run(const AttentionScores& problem) {
  if (scores_size(problem) == 0) return;
  const int64_t keys = problem.keys.length;
  for_each_head(problem, problem.queries.count, problem.keys.width,
                [&](auto tag, int64_t task, auto& multiply) MS_OPS_FLATTEN {
                  using T = TypeOf<decltype(tag)>;
                  Head<T>(problem, task)
                      .scores(multiply, {0, problem.queries.length}, {0, keys},
                              problem.out.as<T>().data + task * scores_size(problem), keys,
                              [](int64_t, const Row<T>&) {});
                });
}

void run(const AttentionMixKeys& problem) {
  const Heads result = problem.queries.with_width(problem.keys.width);
  const int64_t keys = problem.keys.length;
  for_each_head(problem, result.count, keys, [&](auto tag, int64_t task, auto& multiply) {
    using T = TypeOf<decltype(tag)>;
    const Head<T> head(problem, task);
    const T* weights = problem.weights.as<T>()[head.item] + head.matrix() * scores_size(problem);
    multiply(result.length, result.width, keys, {weights, keys},
             transposed(head.by_key(problem.key, result.width)),
             problem.out.as<T>()[head.item] + result.offset(head.sample, head.number),
             result.row_stride(), problem.scale_for(head.item, result.width));
  });
}

void run(const AttentionMixQueries& problem) {
  const Heads result = problem.keys.with_width(problem.queries.width);
  const int64_t queries = problem.queries.length, group = problem.group();
  if (group == 0) {
    std::fill_n(static_cast<char*>(problem.out.data),
                problem.vmap_items * problem.out.item_size * element_bytes(problem.out.type), 0);
  }
  for_each_head(problem, result.count, queries, [&](auto tag, int64_t task, auto& multiply) {
    using T = TypeOf<decltype(tag)>;
    for (int64_t member = 0; member < group; ++member) {
      const Head<T> head(problem, task * group + member);
      const T* weights = problem.weights.as<T>()[head.item] + head.matrix() * scores_size(problem);
      multiply(result.length, result.width, queries, {weights, 1, result.length},
               transposed(head.by_query(problem.query, result.width)),
               problem.out.as<T>()[head.item] + result.offset(head.sample, head.key_number),
               result.row_stride(), problem.scale_for(head.item, result.width), member > 0);
    }
  });
}

void run(const AttentionMaskGrad& problem) {
  const Mask& mask = problem.mask;
  const int64_t size = problem.out.item_size, matrices = problem.samples * problem.queries.count;
  dispatch(ComputeTypes{}, problem.query.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    parallel_for(problem.vmap_items, cost_of_products(problem, 1), [&](int64_t item) {
      std::vector<double> sums(size);
      const T* dscores = problem.dscores.as<T>()[item];
      for (int64_t matrix = 0; matrix < matrices; ++matrix) {
        double* own = sums.data() + mask.offset(matrix);
        for (int64_t i = 0; i < problem.queries.length; ++i, own += mask.row_stride) {
          for (int64_t j = 0; j < problem.keys.length; ++j)
            own[j * mask.column_stride] += *dscores++;
        }
      }
      std::copy(sums.begin(), sums.end(), problem.out.as<T>()[item]);
    });
  });
}

}  // namespace ms_ops::attention::MS_OPS_ISA
