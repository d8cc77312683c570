// A float32 sum of many terms drifts, and only the device can see where the points crowd. So after
// the input's gradient has been summed in float32, each pixel's taps are counted, and the pixels
// with too many are summed again in float64. Counting just each point's first tap usually shows
// that there are none, and the later kernels then end at once.

#include "grid_sample/cuda/general.cuh"

namespace ms_ops::grid_sample::cuda {
namespace {

/// Pixels are numbered through all the images. Each crowded one has a slot of float64 sums, one for
/// each channel.
struct CrowdedPixels {
  unsigned most_taps;
  /// A pixel's taps belong to points whose first tap is one of a stencil's worth of pixels. So
  /// while no pixel has more first taps than this, none is crowded. Padding can fold a cubic
  /// stencil onto one pixel, which leaves no such bound.
  unsigned most_first_taps;
  int64_t channels, most_slots;
  /// By pixel. Only a crowded one's slot is written.
  unsigned *taps, *slot_of;
  unsigned *is_possible, *slots_taken;
  /// By slot.
  int64_t* pixel_of;
  double* sums;

  CrowdedPixels(const Sampling& sampling, Stream& stream)
      : most_taps(kLongestNarrowSum / sampling.terms()),
        most_first_taps(sampling.taps == kCubic ? 0 : most_taps / sampling.stencil_size()),
        channels(sampling.channels) {
    const int64_t pixels = sampling.images() * sampling.pixels;
    most_slots = sampling.images() * min(sampling.pixels, sampling.terms_per_plane() /
                                                              sampling.terms() / (most_taps + 1));
    taps = stream.scratch<unsigned>(pixels + 2);
    is_possible = taps ? taps + pixels : nullptr;
    slots_taken = taps ? is_possible + 1 : nullptr;
    slot_of = stream.scratch<unsigned>(pixels);
    pixel_of = stream.scratch<int64_t>(most_slots);
    sums = stream.scratch<double>(most_slots * channels);
    stream.zero(taps, pixels + 2);
  }

  /// Returns how many the pixel had before.
  __device__ __forceinline__ unsigned count_tap(int64_t pixel) const {
    const unsigned earlier = atomicAdd(taps + pixel, 1u);
    if (earlier != most_taps) return earlier;
    const unsigned slot = atomicAdd(slots_taken, 1u);
    slot_of[pixel] = slot;
    pixel_of[slot] = pixel;
    MS_OPS_NO_UNROLL
    for (int64_t channel = 0; channel < channels; ++channel) sums[slot * channels + channel] = 0;
    return earlier;
  }
};

/// A launch that usually has nothing to do should have few blocks. Each thread then loops.
Grid few_threads_for(int64_t count) {
  return threads_for(min(count, kBlocksToFillDevice * kPointThreads));
}

__device__ __forceinline__ int64_t threads_in_grid() { return int64_t{gridDim.x} * blockDim.x; }

/// Calls `visit(place, axes)` for this thread's share of a launch on `few_threads_for`.
template <int kRank, int kTaps, class Visit>
__device__ __forceinline__ void for_each_point(const Points<float>& work, Visit visit) {
  MS_OPS_NO_UNROLL
  for (int64_t thread = thread_number(); thread < work.threads; thread += threads_in_grid()) {
    const Place at = work.place(thread);
    AxisTaps<float, kTaps> axes[kRank];
    work.find_taps(at, axes);
    visit(at, axes);
  }
}

/// A thread for each point.
template <int kRank, int kTaps>
__global__ void __launch_bounds__(kPointThreads, (kLeastBlocks<float, kTaps>))
    count_first_taps_kernel(Points<float> work, CrowdedPixels crowded) {
  if (thread_number() >= work.threads) return;
  const Place at = work.place();
  AxisTaps<float, kTaps> axes[kRank];
  work.find_taps(at, axes);
  uint32_t offset = 0;
  MS_OPS_UNROLL
  for (int axis = 0; axis < kRank; ++axis) {
    uint32_t first = kOutside;
    MS_OPS_UNROLL
    for (int tap = kTaps - 1; tap >= 0; --tap)
      first = axes[axis].outside[tap] ? first : axes[axis].offset[tap];
    if (first == kOutside) return;
    offset += first;
  }
  if (crowded.count_tap(at.sample * work.pixels + offset) == crowded.most_first_taps)
    atomicOr(crowded.is_possible, 1u);
}

template <int kRank, int kTaps>
__global__ void __launch_bounds__(kPointThreads, (kLeastBlocks<float, kTaps>))
    count_other_taps_kernel(Points<float> work, CrowdedPixels crowded) {
  if (!*crowded.is_possible) return;
  for_each_point<kRank, kTaps>(work, [&](const Place& at, const auto& axes) {
    const float no_weights[kRank][kTaps] = {};
    bool is_first = true;
    for_each_tap(axes, no_weights, [&](uint32_t offset, float) {
      if (!is_first) crowded.count_tap(at.sample * work.pixels + offset);
      is_first = false;
    });
  });
}

template <int kRank, int kTaps>
__global__ void __launch_bounds__(kPointThreads, (kLeastBlocks<float, kTaps>))
    sum_crowded_kernel(Points<float> work, Input dout, CrowdedPixels crowded) {
  if (*crowded.slots_taken == 0) return;
  for_each_point<kRank, kTaps>(work, [&](const Place& at, const auto& axes) {
    const int64_t first_value = dout.map(at.vmap_item) * dout.item_size + work.value_offset(at);
    MS_OPS_NO_UNROLL
    for (int term = 0; term < work.terms; ++term) {
      float weights[kRank][kTaps];
      term_weights(axes, work.template term<kRank>(at, term), 0, weights);
      for_each_tap(axes, weights, [&](uint32_t offset, float weight) {
        const int64_t pixel = at.sample * work.pixels + offset;
        if (crowded.taps[pixel] <= crowded.most_taps) return;
        double* sums = crowded.sums + crowded.slot_of[pixel] * work.channels + at.first_channel;
        MS_OPS_NO_UNROLL
        for (int i = 0; i < at.channels; ++i) {
          const int64_t index = first_value + i * work.points.value();
          atomicAdd(sums + i, double{weight} * load_as<float>(dout.data, dout.type, index));
        }
      });
    }
  });
}

__global__ void __launch_bounds__(kPointThreads)
    store_crowded_kernel(CrowdedPixels crowded, Divisor<int64_t> channels, Divisor<int64_t> pixels,
                         Output dimage) {
  const int64_t count = *crowded.slots_taken * channels.value();
  MS_OPS_NO_UNROLL
  for (int64_t index = thread_number(); index < count; index += threads_in_grid()) {
    const auto [slot, channel] = channels.divide(index);
    const auto [image, pixel] = pixels.divide(crowded.pixel_of[slot]);
    store_as(dimage.data, dimage.type,
             (image * channels.value() + channel) * pixels.value() + pixel,
             static_cast<float>(crowded.sums[index]));
  }
}

}  // namespace

void sum_crowded_pixels_again(const Backward& problem, Stream& stream) {
  const Sampling& sampling = problem.sampling;
  if (!sampling.can_crowd()) return;
  Sampling one_channel = sampling;
  one_channel.channels = 1;
  const Points<float> by_point(one_channel), by_group(sampling);
  const CrowdedPixels crowded(sampling, stream);
  dispatch_stencil<kNearest, kLinear, kCubic>(sampling, [&](auto rank, auto taps) {
    constexpr int kRank = decltype(rank)::value, kTaps = decltype(taps)::value;
    stream.launch(count_first_taps_kernel<kRank, kTaps>, threads_for(by_point.threads), by_point,
                  crowded);
    if constexpr (kTaps != kNearest) {
      stream.launch(count_other_taps_kernel<kRank, kTaps>, few_threads_for(by_point.threads),
                    by_point, crowded);
    }
    stream.launch(sum_crowded_kernel<kRank, kTaps>, few_threads_for(by_group.threads), by_group,
                  problem.dout, crowded);
  });
  stream.launch(store_crowded_kernel, few_threads_for(crowded.most_slots * sampling.channels),
                crowded, Divisor<int64_t>(sampling.channels), Divisor<int64_t>(sampling.pixels),
                *problem.dimage);
}

}  // namespace ms_ops::grid_sample::cuda
