// The input's gradient: every tap adds to its pixel atomically, in floating point or, for the same
// bits on every run, in fixed point. Half types are summed in scratch and rounded once.

#include "grid_sample/cuda/general.cuh"

namespace ms_ops::grid_sample::cuda {
namespace {

/// Summation in the compute type or, where they are long enough to drift, in float64.
template <class C>
struct FloatSums {
  C* narrow;
  double* wide;

  __device__ __forceinline__ void add(int64_t index, C term) const {
    if (wide) {
      atomicAdd(wide + index, double{term});
    } else {
      atomicAdd(narrow + index, term);
    }
  }

  __device__ __forceinline__ C total(int64_t index) const {
    return wide ? static_cast<C>(wide[index]) : narrow[index];
  }
};

/// Integer sums, which do not depend on their order. A first pass finds the largest exponent among
/// each pixel's terms, and the second scales them by it, so no pixel loses digits to another's
/// size.
template <class C>
struct FixedPointSums {
  using Word = unsigned long long;
  using Limits = std::numeric_limits<C>;
  /// One word has too few digits for float64.
  static constexpr int kWords = sizeof(C) / sizeof(float);
  static constexpr int kNotFinite = 2 * Limits::max_exponent - 1;
  /// In the word of a pixel with terms that are not finite. NaN is both.
  static constexpr Word kPlusInfinity = 1, kMinusInfinity = 2;

  int* exponents;
  Word* words;
  /// The bits of a word that one term may fill.
  int digits;
  bool is_first_pass;

  __device__ __forceinline__ void add(int64_t index, C term) const {
    using Bits = std::conditional_t<kWords == 1, uint32_t, uint64_t>;
    const auto own = static_cast<int>(bit_cast<Bits>(abs(term)) >> (Limits::digits - 1));
    if (is_first_pass) {
      atomicMax(exponents + index, own);
    } else if (own == kNotFinite) {
      atomicOr(words + index * kWords,
               (term < 0 ? 0 : kPlusInfinity) | (term > 0 ? 0 : kMinusInfinity));
    } else if (const int largest = exponents[index]; largest != kNotFinite) {
      double scaled = std::ldexp(double{term}, shift(largest));
      MS_OPS_UNROLL
      for (int word = 0; word < kWords; ++word) {
        const double whole = round_even(scaled);
        atomicAdd(words + index * kWords + word, static_cast<Word>(static_cast<int64_t>(whole)));
        scaled = (scaled - whole) * one();
      }
    }
  }

  __device__ __forceinline__ C total(int64_t index) const {
    const Word* own = words + index * kWords;
    if (exponents[index] == kNotFinite) {
      return (*own & kPlusInfinity ? Limits::infinity() : 0) -
             (*own & kMinusInfinity ? Limits::infinity() : 0);
    }
    double sum = 0;
    MS_OPS_UNROLL
    for (int word = kWords - 1; word >= 0; --word) {
      sum = sum / one() + static_cast<double>(static_cast<int64_t>(own[word]));
    }
    return static_cast<C>(std::ldexp(sum, -shift(exponents[index])));
  }

 private:
  /// A unit of one word, in units of the next.
  __device__ __forceinline__ double one() const {
    return static_cast<double>(int64_t{1} << digits);
  }

  /// Brings terms with this biased exponent just under 2^digits.
  __device__ __forceinline__ int shift(int exponent) const {
    return digits - (exponent - Limits::max_exponent + 2);
  }
};

template <class C, int kRank, int kTaps, class Summation>
__global__ void __launch_bounds__(kPointThreads, kLeastBlocks<C, kTaps>)
    scatter_kernel(Points<C> work, Input dout, int64_t image_item_size, Summation sums) {
  constexpr int kTile = kLargestChannelTile, kStencilSize = power(kTaps, kRank);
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
      // The atomics set the pace, so this loop need not be unrolled.
      MS_OPS_NO_UNROLL
      for (int tap = 0; tap < kStencilSize; ++tap) {
        uint32_t offset = 0, outside = 0;
        C weight = 1;
        MS_OPS_UNROLL
        for (int axis = 0, rest = tap; axis < kRank; ++axis, rest /= kTaps) {
          offset += pick(axes[axis].offset, rest % kTaps);
          outside |= pick(axes[axis].outside, rest % kTaps);
          weight *= pick(weights[axis], rest % kTaps);
        }
        if (outside) continue;
        MS_OPS_UNROLL
        for (int i = 0; i < kTile; ++i) {
          if (first + i >= at.channels) break;
          sums.add(first_plane + (first + i) * work.pixels + offset, weight * gradients[i]);
        }
      }
    }
  }
}

template <class Summation>
__global__ void __launch_bounds__(kPointThreads)
    round_totals_kernel(Summation sums, int64_t count, Output dimage) {
  const int64_t index = thread_number();
  if (index < count) store_as(dimage.data, dimage.type, index, sums.total(index));
}

template <class C>
class Scatter {
 public:
  Scatter(const Backward& problem, Stream& stream)
      : problem_(problem), sampling_(problem.sampling), stream_(stream),
        count_(sampling_.vmap_items * problem.dimage->item_size) {}

  void in_floating_point([[maybe_unused]] bool drifts) {
    if constexpr (std::is_same_v<C, float>) {
      if (drifts || is_half(sampling_.image.type)) {
        const FloatSums<C> sums{drifts ? nullptr : zeros<C>(count_),
                                drifts ? zeros<double>(count_) : nullptr};
        add_terms(sums);
        return round_totals(sums);
      }
    }
    C* dimage = problem_.dimage->as<C>().data;
    stream_.zero(dimage, count_);
    add_terms(FloatSums<C>{dimage, nullptr});
  }

  void in_fixed_point() {
    using Summation = FixedPointSums<C>;
    // All of a plane's terms may fall on one pixel.
    const int digits = __builtin_clzll(sampling_.terms_per_plane()) - 2;
    Summation sums{zeros<int>(count_), zeros<typename Summation::Word>(count_ * Summation::kWords),
                   digits, true};
    add_terms(sums);
    sums.is_first_pass = false;
    add_terms(sums);
    round_totals(sums);
  }

 private:
  template <class Element>
  Element* zeros(int64_t count) {
    Element* data = stream_.scratch<Element>(count);
    stream_.zero(data, count);
    return data;
  }

  template <class Summation>
  void add_terms(const Summation& sums) {
    const Points<C> work(sampling_);
    dispatch_stencil<kNearest, kLinear, kCubic>(sampling_, [&](auto rank, auto taps) {
      stream_.launch(scatter_kernel<C, decltype(rank)::value, decltype(taps)::value, Summation>,
                     threads_for(work.threads), work, problem_.dout, problem_.dimage->item_size,
                     sums);
    });
  }

  template <class Summation>
  void round_totals(const Summation& sums) {
    stream_.launch(round_totals_kernel<Summation>, threads_for(count_), sums, count_,
                   *problem_.dimage);
  }

  const Backward& problem_;
  const Sampling& sampling_;
  Stream& stream_;
  const int64_t count_;
};

}  // namespace

void input_gradient_in_general(const Backward& problem, Sums sums, Stream& stream) {
  dispatch(TypeList<float, double>{}, compute_type(problem.dout.type), [&](auto tag) {
    Scatter<TypeOf<decltype(tag)>> scatter(problem, stream);
    if (sums == Sums::kFixedPoint) return scatter.in_fixed_point();
    scatter.in_floating_point(sums == Sums::kFloat64);
  });
}

void round_sums(float* sums, int64_t count, const Output& dimage, Stream& stream) {
  stream.launch(round_totals_kernel<FloatSums<float>>, threads_for(count), {sums, nullptr}, count,
                dimage);
}

}  // namespace ms_ops::grid_sample::cuda
