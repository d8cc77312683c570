// The input's gradient: every tap adds to its pixel atomically.

#include "grid_sample/cuda/general.cuh"

namespace ms_ops::grid_sample::cuda {
namespace {

template <class C, int kRank, int kTaps, class Summation>
__global__ void __launch_bounds__(kPointThreads, kLeastBlocks<C, kTaps>)
    scatter_kernel(Points<C> work, Input dout, int64_t image_item_size, Summation sums) {
  constexpr int kTile = kLargestChannelTile;
  if (thread_number() >= work.threads) return;
  const Place at = work.place();
  AxisTaps<C, kTaps> axes[kRank];
  work.find_taps(at, axes);
  const int64_t first_value = dout.map(at.vmap_item) * dout.item_size + work.value_offset(at);
  const int64_t first_plane = at.vmap_item * image_item_size + work.plane_offset(at);

  MS_OPS_NO_UNROLL
  for (int term = 0; term < work.terms; ++term) {
    C weights[kRank][kTaps];
    term_weights(axes, work.template term<kRank>(at, term), 0, weights);
    MS_OPS_NO_UNROLL
    for (int first = 0; first < at.channels; first += kTile) {
      C gradients[kTile];
      MS_OPS_UNROLL
      for (int i = 0; i < kTile; ++i) {
        const int64_t index = first_value + (first + i) * work.points.value();
        gradients[i] = first + i < at.channels ? load_as<C>(dout.data, dout.type, index) : 0;
      }
      for_each_tap(axes, weights, [&](uint32_t offset, C weight) {
        MS_OPS_UNROLL
        for (int i = 0; i < kTile; ++i) {
          if (first + i >= at.channels) break;
          sums.add(first_plane + (first + i) * work.pixels + offset, weight * gradients[i]);
        }
      });
    }
  }
}

}  // namespace

void input_gradient_in_general(const Backward& problem, Sums kind, Stream& stream) {
  const Sampling& sampling = problem.sampling;
  const int64_t item_size = problem.dimage->item_size;
  dispatch(ComputeTypes{}, compute_type(problem.dout.type), [&](auto tag) {
    using C = TypeOf<decltype(tag)>;
    const Points<C> work(sampling);
    // All of a plane's terms may fall on one pixel.
    scatter<C>(
        stream, kind, *problem.dimage, sampling.vmap_items * item_size, sampling.terms_per_plane(),
        [&](auto sums) {
          dispatch_stencil<kNearest, kLinear, kCubic>(sampling, [&](auto rank, auto taps) {
            stream.launch(
                scatter_kernel<C, decltype(rank)::value, decltype(taps)::value, decltype(sums)>,
                threads_for(work.threads), work, problem.dout, item_size, sums);
          });
        });
  });
}

void round_sums(float* sums, int64_t count, const Output& dimage, Stream& stream) {
  round_totals(stream, FloatSums<float>{sums, nullptr}, count, dimage);
}

}  // namespace ms_ops::grid_sample::cuda
