// Sampling and the grid's gradient. Both read the image through the cache, where neighbouring
// points meet, and reduce the stencil one axis at a time, which needs few registers.

#include "grid_sample/cuda/general.cuh"

namespace ms_ops::grid_sample::cuda {
namespace {

// Second derivatives have variants of their own (kDirected), since their loop over terms would cost
// the others a third of their registers.

/// The channels whose loads a thread has in flight together.
template <int kRank, int kTaps, bool kDirected>
constexpr int kChannelTile =
    kDirected ? 1 : clamp(16 / power(kTaps, kRank), 1, kLargestChannelTile);

/// The channels of the image that a thread reads.
template <class T>
struct Pixels {
  const T* plane;
  int64_t stride;
  int channels;

  __device__ __forceinline__ Compute<T> at(int channel, uint32_t offset) const {
    return channel < channels && offset != kOutside ? widen(plane[channel * stride + offset]) : 0;
  }
};

template <class T>
struct Image {
  Items<const T> data;
  Items<const double> fill;

  explicit Image(const Sampling& sampling)
      : data(sampling.image.as<T>()), fill(sampling.fill.as<double>()) {}

  __device__ __forceinline__ Pixels<T> pixels(const Points<Compute<T>>& work,
                                              const Place& at) const {
    return {data[at.vmap_item] + work.plane_offset(at), work.pixels, at.channels};
  }

  __device__ __forceinline__ Compute<T> fill_value(const Place& at) const {
    return static_cast<Compute<T>>(*fill[at.vmap_item]);
  }
};

/// A weighted sum over some axes, and its derivatives by the first kSlopes of them.
template <class C, int kSlopes>
struct Jet {
  C value, slopes[kSlopes + 1];
};

/// Reduces axes kAxis down to 0 of the stencil, whose taps `read(offset)` gives.
template <int kAxis, int kSlopes, class C, int kRank, int kTaps, class Read>
__device__ __forceinline__ Jet<C, kSlopes> reduce_stencil(const AxisTaps<C, kTaps> (&axes)[kRank],
                                                          const C (&weights)[kRank][kTaps],
                                                          const C (&slopes)[kRank][kTaps],
                                                          Read read, uint32_t offset = 0,
                                                          uint32_t outside = 0) {
  Jet<C, kSlopes> sum{};
  if constexpr (kAxis < 0) {
    sum.value = read(offset | outside);
  } else {
    const auto add_tap = [&](int tap) {
      const auto inner = reduce_stencil<kAxis - 1, kSlopes>(
          axes, weights, slopes, read, offset + pick(axes[kAxis].offset, tap),
          outside | pick(axes[kAxis].outside, tap));
      const C weight = pick(weights[kAxis], tap);
      sum.value = mul_add(weight, inner.value, sum.value);
      if constexpr (kSlopes > 0) {
        sum.slopes[kAxis] = mul_add(pick(slopes[kAxis], tap), inner.value, sum.slopes[kAxis]);
        MS_OPS_UNROLL
        for (int axis = 0; axis < kAxis; ++axis) {
          sum.slopes[axis] = mul_add(weight, inner.slopes[axis], sum.slopes[axis]);
        }
      }
    };
    // The addresses of a cubic volume's 64 taps would not fit the registers.
    if constexpr (kTaps == kCubic && kAxis == 2) {
      MS_OPS_NO_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) add_tap(tap);
    } else {
      MS_OPS_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) add_tap(tap);
    }
  }
  return sum;
}

/// The fill value's weight along all the directions, and further by the coordinate `by_axis`.
template <bool kDirected, class C, int kRank, int kTaps>
__device__ __forceinline__ C directed_fill_weight(const Points<C>& work, const Place& at,
                                                  const AxisTaps<C, kTaps> (&axes)[kRank],
                                                  int by_axis = -1) {
  C sum = 0;
  MS_OPS_NO_UNROLL
  for (int number = 0; number < (kDirected ? work.terms : 1); ++number) {
    const DerivativeTerm<C, kRank> term = work.template term<kRank, kDirected>(at, number);
    sum += term.scale *
           fill_weight(axes, [&](int axis) { return term.orders[axis] + (axis == by_axis); });
  }
  return sum;
}

template <class T, int kRank, int kTaps, bool kDirected>
__global__ void __launch_bounds__(kPointThreads, kLeastBlocks<Compute<T>, kTaps>)
    sample_kernel(Points<Compute<T>> work, Image<T> image, Items<T> out) {
  using C = Compute<T>;
  constexpr int kTile = kChannelTile<kRank, kTaps, kDirected>;
  if (thread_number() >= work.threads) return;
  const Place at = work.place();
  AxisTaps<C, kTaps> axes[kRank];
  work.find_taps(at, axes);
  const Pixels<T> pixels = image.pixels(work, at);
  const int terms = kDirected ? work.terms : 1;
  T* values = out.data + at.vmap_item * out.item_size + work.value_offset(at);

  C fill_term = 0;
  if (image.fill.data) {
    fill_term =
        weighted_fill(directed_fill_weight<kDirected>(work, at, axes), image.fill_value(at));
  }

  C weights[kRank][kTaps];
  if (!kDirected) term_weights(axes, work.template term<kRank, false>(at, 0), 0, weights);
  MS_OPS_NO_UNROLL
  for (int first = 0; first < at.channels; first += kTile) {
    C sums[kTile] = {};
    MS_OPS_NO_UNROLL
    for (int term = 0; term < terms; ++term) {
      if (kDirected) term_weights(axes, work.template term<kRank, true>(at, term), 0, weights);
      MS_OPS_UNROLL
      for (int i = 0; i < kTile; ++i) {
        const auto read = [&](uint32_t offset) { return pixels.at(first + i, offset); };
        sums[i] += reduce_stencil<kRank - 1, 0>(axes, weights, weights, read).value;
      }
    }
    MS_OPS_UNROLL
    for (int i = 0; i < kTile; ++i) {
      if (first + i >= at.channels) continue;
      values[(first + i) * work.points.value()] = narrow<T>(sums[i] + fill_term);
    }
  }
}

/// Writes an array (samples, groups, points, kRank).
template <class T, int kRank, int kTaps, bool kDirected>
__global__ void __launch_bounds__(kPointThreads, kLeastBlocks<Compute<T>, kTaps>)
    grid_gradient_kernel(Points<Compute<T>> work, Image<T> image, Items<const T> dout,
                         Output sums) {
  using C = Compute<T>;
  constexpr int kTile = kChannelTile<kRank, kTaps, kDirected>;
  if (thread_number() >= work.threads) return;
  const Place at = work.place();
  AxisTaps<C, kTaps> axes[kRank];
  work.find_taps(at, axes);
  const Pixels<T> pixels = image.pixels(work, at);
  const int terms = kDirected ? work.terms : 1;
  const T* gradients = dout[at.vmap_item] + work.value_offset(at);

  uint32_t first_tap = 0, first_outside = 0;
  MS_OPS_UNROLL
  for (const auto& axis : axes) first_tap += axis.offset[0], first_outside |= axis.outside[0];
  first_tap |= first_outside;

  C totals[kRank] = {};
  if (image.fill.data) {
    C total = 0;
    MS_OPS_NO_UNROLL
    for (int i = 0; i < at.channels; ++i) total += widen(gradients[i * work.points.value()]);
    MS_OPS_UNROLL
    for (int axis = 0; axis < kRank; ++axis) {
      const C weight = directed_fill_weight<kDirected>(work, at, axes, axis);
      totals[axis] += weighted_fill(weight, total * image.fill_value(at));
    }
  }
  MS_OPS_NO_UNROLL
  for (int number = 0; number < terms; ++number) {
    const DerivativeTerm<C, kRank> term = work.template term<kRank, kDirected>(at, number);
    C weights[kRank][kTaps], slopes[kRank][kTaps];
    term_weights(axes, term, 0, weights);
    term_weights(axes, term, 1, slopes);
    MS_OPS_NO_UNROLL
    for (int first = 0; first < at.channels; first += kTile) {
      // The weights' derivatives sum to 0, so taking the first tap from every tap changes nothing
      // but the digits that an image's offset would cost.
      C factors[kTile], references[kTile];
      MS_OPS_UNROLL
      for (int i = 0; i < kTile; ++i) {
        factors[i] =
            first + i < at.channels ? widen(gradients[(first + i) * work.points.value()]) : 0;
        references[i] = pixels.at(first + i, first_tap);
      }
      // Summing over channels first leaves one reduction for the whole tile.
      const auto jet =
          reduce_stencil<kRank - 1, kRank>(axes, weights, slopes, [&](uint32_t offset) {
            C dot = 0;
            MS_OPS_UNROLL
            for (int i = 0; i < kTile; ++i)
              dot = mul_add(factors[i], pixels.at(first + i, offset) - references[i], dot);
            return dot;
          });
      MS_OPS_UNROLL
      for (int axis = 0; axis < kRank; ++axis) totals[axis] += jet.slopes[axis];
    }
  }
  MS_OPS_UNROLL
  for (int axis = 0; axis < kRank; ++axis) {
    store_as(sums.data, sums.type, thread_number() * kRank + axis, totals[axis]);
  }
}

/// Sums an array (samples, groups, size) over its groups.
template <class C>
__global__ void __launch_bounds__(kPointThreads)
    sum_groups_kernel(const C* __restrict__ partials, int64_t groups, Divisor<int64_t> size,
                      int64_t count, Output dgrid) {
  if (thread_number() >= count) return;
  const auto [sample, element] = size.divide(thread_number());
  Total<C> sum = 0;
  for (int64_t group = 0; group < groups; ++group) {
    sum += partials[(sample * groups + group) * size.value() + element];
  }
  store_as(dgrid.data, dgrid.type, thread_number(), static_cast<C>(sum));
}

/// As dispatch_stencil, with a third constant that says whether there are directions.
template <int... kTaps, class Body>
void dispatch_variant(const Sampling& sampling, Body body) {
  dispatch_stencil<kTaps...>(sampling, [&](auto rank, auto taps) {
    dispatch_value<false, true>(sampling.direction_count > 0,
                                [&](auto directed) { body(rank, taps, directed); });
  });
}

}  // namespace

void sample_in_general(const GridSample& problem, Stream& stream) {
  const Sampling& sampling = problem.sampling;
  dispatch(FloatTypes{}, sampling.image.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const Points<Compute<T>> work(sampling);
    dispatch_variant<kNearest, kLinear, kCubic>(sampling, [&](auto rank, auto taps, auto directed) {
      stream.launch(
          sample_kernel<T, decltype(rank)::value, decltype(taps)::value, decltype(directed)::value>,
          threads_for(work.threads), work, Image<T>(sampling), problem.out.as<T>());
    });
  });
}

void grid_gradient_in_general(const Backward& problem, Stream& stream) {
  const Sampling& sampling = problem.sampling;
  const int64_t size = sampling.points * sampling.rank, count = sampling.samples() * size;
  dispatch(FloatTypes{}, sampling.image.type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using C = Compute<T>;
    const Points<C> work(sampling);
    const int64_t groups = work.groups.value();
    const Output partials{stream.scratch<C>(groups > 1 ? groups * count : 0), kTypeOf<C>, 0, {}};
    dispatch_variant<kLinear, kCubic>(sampling, [&](auto rank, auto taps, auto directed) {
      stream.launch(grid_gradient_kernel<T, decltype(rank)::value, decltype(taps)::value,
                                         decltype(directed)::value>,
                    threads_for(work.threads), work, Image<T>(sampling), problem.dout.as<T>(),
                    groups > 1 ? partials : *problem.dgrid);
    });
    if (groups > 1) sum_groups(partials, groups, size, count, *problem.dgrid, stream);
  });
}

void sum_groups(const Output& partials, int64_t groups, int64_t size, int64_t count,
                const Output& dgrid, Stream& stream) {
  dispatch(ComputeTypes{}, partials.type, [&](auto tag) {
    using C = TypeOf<decltype(tag)>;
    stream.launch(sum_groups_kernel<C>, threads_for(count), partials.as<C>().data, groups,
                  Divisor<int64_t>(size), count, dgrid);
  });
}

}  // namespace ms_ops::grid_sample::cuda
