#include "cross_entropy/cross_entropy.h"

#include "blocks/rows/cpu/for_each_slice.h"

namespace ms_ops::cross_entropy::MS_OPS_ISA {
namespace {

/// By vmap item, what the sum of the losses is divided by. Throws for a class that is out of range.
std::vector<double> divisors_of(const CrossEntropy& problem) {
  constexpr int64_t kSamplesPerTask = 8192, kCostPerSample = 64;
  const int64_t count = problem.samples.count();
  std::vector<double> divisors;
  for (int64_t item = 0; item < problem.vmap_items; ++item) {
    const Labels labels = problem.labels(item);
    std::atomic<int64_t> counted{0};
    std::atomic<bool> is_in_range{true};
    parallel_for(ceil_div(count, kSamplesPerTask), count * kCostPerSample, [&](int64_t task) {
      int64_t own_count = 0, lowest = 0;
      const int64_t begin = task * kSamplesPerTask, size = min(kSamplesPerTask, count - begin);
      labels.with_lookup([&](auto class_of) {
        const auto survey = [&](int64_t samples) MS_OPS_LAMBDA {
          for (int64_t i = 0; i < samples; ++i) {
            const int64_t found = class_of(begin + i);
            own_count += found >= 0;
            lowest = min(lowest, found);
          }
        };
        // The compiler vectorises only a loop of constant length.
        size == kSamplesPerTask ? survey(kSamplesPerTask) : survey(size);
      });
      counted += own_count;
      if (lowest == Labels::kOutOfRange) is_in_range = false;
    });
    for (int64_t sample = 0; !is_in_range; ++sample) {
      require(labels.class_of(sample) != Labels::kOutOfRange, "target must hold classes from 0 to ",
              problem.samples.length - 1, " or ignore_index, got ", labels.as_given(sample));
    }
    divisors.push_back(problem.reduction == Reduction::kMean ? counted.load() : 1);
  }
  return divisors;
}

template <class T>
Walked<T> tensors_of(const CrossEntropy& problem, Items<T> out) {
  return {problem.x.as<T>(), problem.has_probabilities ? problem.target.as<T>() : Items<const T>{},
          out};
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
    for_each_slice(problem.vmap_items, problem.samples, tensors_of<T>(problem, {}),
                   Losses<T>{problem, losses});
    for (int64_t item = 0; reduces && item < problem.vmap_items; ++item) {
      const Row<C> own{item, item * count, count};
      out[item] = own.sum([&](auto at) { return own.read(losses, at); }) / divisors[item];
    }
  });
}

void run(const CrossEntropyGrad& problem) {
  const std::vector<double> divisors = divisors_of(problem);
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_slice(problem.vmap_items, problem.samples, tensors_of(problem, problem.out.as<T>()),
                   Gradients<T>{problem, divisors.data()});
  });
}

}  // namespace ms_ops::cross_entropy::MS_OPS_ISA
