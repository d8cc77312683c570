// A kernel cannot raise, so a class that is out of range makes its sample's results NaN.

#include "blocks/rows/cuda/walker.cuh"
#include "cross_entropy/cross_entropy.h"

namespace ms_ops::cross_entropy::cuda {
namespace {

constexpr int kThreads = 256;

/// A block for each vmap item.
__global__ void __launch_bounds__(kThreads) divisor_kernel(CrossEntropy problem, double* divisors) {
  const Labels labels = problem.labels(blockIdx.x);
  long long counted = 0;
  const bool is_mean = problem.reduction == Reduction::kMean;
  for (int64_t sample = threadIdx.x; is_mean && sample < problem.samples.count();
       sample += kThreads) {
    counted += labels.class_of(sample) != Labels::kIsIgnored;
  }
  counted = block_sum(counted);
  if (threadIdx.x == 0) divisors[blockIdx.x] = is_mean ? counted : 1;
}

/// By vmap item, what the sum of the losses is divided by.
const double* divisors_of(const CrossEntropy& problem, Stream& stream) {
  double* divisors = stream.scratch<double>(problem.vmap_items);
  stream.launch(divisor_kernel, {problem.vmap_items, kThreads}, problem, divisors);
  return divisors;
}

template <class C>
struct Divide {
  const double* divisors;
  C* out;

  __device__ __forceinline__ void operator()(int64_t item, int64_t, double sum) const {
    out[item] = static_cast<C>(sum / divisors[item]);
  }
};

}  // namespace

void run(const CrossEntropy& problem, Stream& stream) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using C = Compute<T>;
    const bool reduces = problem.reduction != Reduction::kNone;
    const PartialSums layout{problem.vmap_items, 1, 1, problem.samples.count()};
    require(!reduces || layout.inner <= INT32_MAX,
            "on a GPU, at most 2^31 - 1 samples are reduced");
    C *const out = problem.out.as<C>().data, *const losses =
                                                 reduces ? stream.scratch<C>(layout.count()) : out;
    for_each_slice<C>(stream, problem.vmap_items, problem.samples, Losses<T>{problem, losses});
    if (reduces) finish_sums(stream, losses, layout, Divide<C>{divisors_of(problem, stream), out});
  });
}

void run(const CrossEntropyGrad& problem, Stream& stream) {
  const double* divisors = divisors_of(problem, stream);
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for_each_slice<Compute<T>>(stream, problem.vmap_items, problem.samples,
                               Gradients<T>{problem, divisors});
  });
}

}  // namespace ms_ops::cross_entropy::cuda
