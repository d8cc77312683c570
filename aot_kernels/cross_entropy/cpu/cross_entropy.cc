#include "cross_entropy/cross_entropy.h"

#include <numeric>

#include "blocks/rows/cpu/walkers.h"

namespace ms_ops::cross_entropy::MS_OPS_ISA {
namespace {

/// By vmap item, what the sum of the losses is divided by. Throws for a class that is out of range.
std::vector<double> divisors_of(const CrossEntropy& problem) {
  std::vector<double> divisors;
  for (int64_t item = 0; item < problem.vmap_items; ++item) {
    int64_t counted = 0;
    for (int64_t sample = 0; sample < problem.samples.count(); ++sample) {
      const int64_t found = problem.class_of(item, sample);
      if (found == CrossEntropy::kOutOfRange) {
        throw ValueError(concatenate("target must hold classes from 0 to ",
                                     problem.samples.length - 1, " or ignore_index, got ",
                                     problem.label(item, sample)));
      }
      counted += found >= 0;
    }
    divisors.push_back(problem.reduction == Reduction::kMean ? counted : 1);
  }
  return divisors;
}

}  // namespace

void run(const CrossEntropy& problem) {
  const std::vector<double> divisors = divisors_of(problem);
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using C = Compute<T>;
    const bool reduces = problem.reduction != Reduction::kNone;
    const int64_t count = problem.samples.count();
    const Buffer<C> scratch(reduces ? problem.vmap_items * count : 0);
    C *const out = problem.out.as<C>().data, *const losses = reduces ? scratch.data() : out;
    for_each_slice<C>(problem.vmap_items, problem.samples, Losses<T>{problem, losses});
    for (int64_t item = 0; reduces && item < problem.vmap_items; ++item) {
      out[item] = std::reduce(losses + item * count, losses + (item + 1) * count, 0.0,
                              std::plus<double>()) /
                  divisors[item];
    }
  });
}

void run(const CrossEntropyGrad& problem) {
  const std::vector<double> divisors = divisors_of(problem);
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_slice<Compute<T>>(problem.vmap_items, problem.samples,
                               Gradients<T>{problem, divisors.data()});
  });
}

}  // namespace ms_ops::cross_entropy::MS_OPS_ISA
