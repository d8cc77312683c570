// Float32 sums that do not drift, however many terms fall on one pixel.
#pragma once

#include "common/cuda/divisor.cuh"
#include "common/cuda/scatter.cuh"

namespace ms_ops::deformable_attention::cuda {

/// Terms are added with float32 vector atomics, and counted by pixel. Every so many terms a pixel
/// settles: its sums move into float64, and start again from 0. A pixel's channels lie side by
/// side.
class SettlingSums {
 public:
  /// For the `count` elements of `result`, which `finish` completes.
  SettlingSums(const Output& result, int64_t count, int64_t channels, Stream& stream)
      : recent_{is_half(result.type) ? stream.scratch<float>(count) : result.as<float>().data,
                nullptr},
        settled_(stream.scratch<double>(count)), terms_(stream.scratch<unsigned>(count / channels)),
        channels_(channels) {
    stream.zero(recent_.narrow, count);
    stream.zero(settled_, count);
    stream.zero(terms_, count / channels);
  }

  __device__ __forceinline__ int64_t pixel_of(int64_t index) const {
    return channels_.divide(index).quotient;
  }

  /// Whether the term that is counted must `settle` all of the pixel's channels.
  __device__ __forceinline__ bool count_term(int64_t pixel) const {
    return (atomicAdd(terms_ + pixel, 1u) + 1) % kTermsBeforeSettling == 0;
  }

  __device__ __forceinline__ void add(int64_t index, const float (&terms)[kQuad],
                                      int available) const {
    recent_.add(index, terms, available);
  }

  /// This lane's part of the first `available` of its team's sums from `first` on.
  __device__ __forceinline__ void settle(int64_t first, int available) const {
    MS_OPS_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      const int64_t index = first + team_sum(i);
      if (team_sum(i) < available)
        atomicAdd(settled_ + index, double{atomicExch(recent_.narrow + index, 0.0f)});
    }
  }

  /// A float32 result is its own recent sum, so it is complete already unless it has settled.
  __device__ __forceinline__ void finish(int64_t index, const Output& result) const {
    const bool has_settled = terms_[pixel_of(index)] >= kTermsBeforeSettling;
    if (!has_settled && result.type == DType::kFloat32) return;
    const double total = (has_settled ? settled_[index] : 0) + recent_.narrow[index];
    store_as(result.data, result.type, index, static_cast<float>(total));
  }

 private:
  /// Half the limit, since terms arrive in another order than they were counted in.
  static constexpr unsigned kTermsBeforeSettling = kLongestNarrowSum / 2;

  FloatSums<float> recent_;
  double* settled_;
  unsigned* terms_;
  Divisor<int64_t> channels_;
};

}  // namespace ms_ops::deformable_attention::cuda
