// Chooses a path, and finishes the gradients of the weights.

#include "integrated_conv/cuda/paths.cuh"

namespace ms_ops::integrated_conv::cuda {
namespace {

/// A block of small planes has a thread for each column of several neighbouring channels.
bool choose_small_planes(const ConvOperands& problem, int tensors, bool shares_dout = false) {
  constexpr int64_t kLeastBusyThreads = 48;
  const int64_t planes = shares_dout ? 0 : small_planes_per_block(problem, tensors);
  const int64_t busy_threads = min(planes, problem.layout.channels) * problem.layout.width;
  return choose_path(busy_threads >= kLeastBusyThreads, {{"tiles"}, {"small_planes", planes > 0}});
}

template <class C>
struct WeightGradients {
  C *dadd, *dmul;
  int64_t taps;

  __device__ __forceinline__ void operator()(int64_t channel, int64_t column, double sum) const {
    const bool is_add = column < taps;
    (is_add ? dadd : dmul)[channel * taps + column - (is_add ? 0 : taps)] = static_cast<C>(sum);
  }
};

}  // namespace

void run(const IntegratedConv& problem, Stream& stream) {
  if (problem.layout.is_empty()) return;
  choose_small_planes(problem, kForwardTensors) ? forward_by_small_planes(problem, stream)
                                                : forward_by_tiles(problem, stream);
}

void run(const IntegratedConvGrad& problem, Stream& stream) {
  const ConvLayout& layout = problem.layout;
  const WeightSums sums =
      layout.is_empty() ? WeightSums(layout, 0, stream)
      : choose_small_planes(problem, kBackwardTensors, !problem.dout.map.identity)
          ? backward_by_small_planes(problem, stream)
          : backward_by_tiles(problem, stream);
  dispatch(ComputeTypes{}, compute_type(problem.input.type), [&](auto tag) {
    using C = TypeOf<decltype(tag)>;
    const WeightGradients<C> write{problem.dadd.as<C>().data, problem.dmul.as<C>().data,
                                   layout.taps()};
    finish_sums(stream, sums.rows, {layout.all_channels(), sums.splits, 2 * layout.taps(), 1},
                write);
  });
  if (!layout.is_empty()) redo_by_formula(problem, stream);
}

}  // namespace ms_ops::integrated_conv::cuda
