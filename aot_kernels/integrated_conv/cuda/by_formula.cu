#include "integrated_conv/by_formula.h"
#include "integrated_conv/cuda/paths.cuh"

namespace ms_ops::integrated_conv::cuda {
namespace {

constexpr int kThreads = 256;

/// `parts` blocks share a channel's taps and its pixels.
template <class T>
__global__ void __launch_bounds__(kThreads, 1)
    redo_kernel(GradientsByFormula<T> all, unsigned parts) {
  GradientsByFormula<T> own = all;
  own.select(blockIdx.x / parts);
  const int64_t part = blockIdx.x % parts, taps = own.layout.taps();
  bool has_bad_mul = false, has_bad_tap = false;
  for (int64_t tap = threadIdx.x; tap < taps; tap += kThreads) {
    has_bad_mul = has_bad_mul || !own.has_finite_mul(tap);
    has_bad_tap = has_bad_tap || (tap % parts == part && own.must_redo_tap(tap));
  }
  if (__syncthreads_or(has_bad_mul))
    own.store_input_gradient(part * kThreads + threadIdx.x, parts * kThreads);
  if (!__syncthreads_or(has_bad_tap)) return;

  const auto redo = [&](bool by_mul, int64_t tap) {
    const double sum = block_sum(own.weight_gradient(by_mul, tap, threadIdx.x, kThreads));
    if (threadIdx.x == 0)
      own.weight(by_mul ? own.dmul : own.dadd, tap) = static_cast<Compute<T>>(sum);
  };
  MS_OPS_NO_UNROLL
  for (int64_t tap = part; tap < taps; tap += parts) {
    if (!own.must_redo_tap(tap)) continue;
    redo(true, tap);
    if (!own.has_finite_mul(tap)) redo(false, tap);
  }
}

}  // namespace

void redo_by_formula(const IntegratedConvGrad& problem, Stream& stream) {
  const int64_t channels = problem.layout.all_channels();
  const int64_t parts = min(problem.layout.taps(), ceil_div(kMultiprocessors, channels));
  dispatch(FloatTypes{}, problem.input.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    stream.launch(redo_kernel<T>, {channels * parts, kThreads}, GradientsByFormula<T>(problem),
                  parts);
  });
}

}  // namespace ms_ops::integrated_conv::cuda
