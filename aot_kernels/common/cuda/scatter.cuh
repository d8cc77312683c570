// Sums whose terms arrive from any thread in any order, through atomics: in floating point or, for
// the same bits on every run, in fixed point. Half types are summed in scratch and rounded once.
#pragma once

#include <limits>

#include "common/core/operand.h"
#include "common/cuda/any_type.cuh"
#include "common/cuda/stream.cuh"
#include "common/math/math.h"

namespace ms_ops {

/// To aligned global memory, in one instruction where the card and the toolkit have it.
__device__ __forceinline__ void atomic_add_16_bytes(float* to, const float (&terms)[4]) {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  atomicAdd(reinterpret_cast<float4*>(to), make_float4(terms[0], terms[1], terms[2], terms[3]));
#else
  MS_OPS_UNROLL
  for (int i = 0; i < 4; ++i) atomicAdd(to + i, terms[i]);
#endif
}

enum class Sums { kFloat32, kFloat64, kFixedPoint };

/// `may_drift` says whether an element of this type may get too many terms for a float32 sum.
inline Sums choose_sums(bool deterministic, DType type, bool may_drift) {
  if (deterministic) return Sums::kFixedPoint;
  if (type == DType::kFloat64) return Sums::kFloat64;
  return choose_path(may_drift ? Sums::kFloat64 : Sums::kFloat32,
                     {{"float32_sums", !may_drift}, {"float64_sums"}});
}

template <class Summation, class C, int kCount>
__device__ __forceinline__ void add_each(const Summation& sums, int64_t index,
                                         const C (&terms)[kCount], int available) {
  MS_OPS_UNROLL
  for (int i = 0; i < kCount; ++i) {
    if (i < available) sums.add(index + i, terms[i]);
  }
}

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

  /// The first `available` of the terms, to neighbouring sums.
  template <int kCount>
  __device__ __forceinline__ void add(int64_t index, const C (&terms)[kCount],
                                      int available) const {
    if constexpr (std::is_same_v<C, float> && kCount == 4) {
      if (!wide && available >= kCount && reinterpret_cast<uintptr_t>(narrow + index) % 16 == 0) {
        return atomic_add_16_bytes(narrow + index, terms);
      }
    }
    add_each(*this, index, terms, available);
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

  template <int kCount>
  __device__ __forceinline__ void add(int64_t index, const C (&terms)[kCount],
                                      int available) const {
    add_each(*this, index, terms, available);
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

namespace {

constexpr int kRoundingThreads = 128;

template <class Summation>
__global__ void __launch_bounds__(kRoundingThreads)
    round_totals_kernel(Summation sums, int64_t count, Output result) {
  const int64_t index = int64_t{blockIdx.x} * kRoundingThreads + threadIdx.x;
  if (index < count) store_as(result.data, result.type, index, sums.total(index));
}

template <class Summation>
void round_totals(Stream& stream, const Summation& sums, int64_t count, const Output& result) {
  stream.launch(round_totals_kernel<Summation>,
                {ceil_div(count, kRoundingThreads), kRoundingThreads}, sums, count, result);
}

/// Fills the `count` elements of `result`, whose compute type is C. `add_terms(sums)` launches a
/// kernel that calls `sums.add` for every term, of which one element has at most `most_terms`. It
/// may be called twice.
template <class C, class AddTerms>
void scatter(Stream& stream, Sums kind, const Output& result, int64_t count, int64_t most_terms,
             AddTerms add_terms) {
  const auto zeros = [&](auto tag, int64_t size) {
    auto* data = stream.scratch<TypeOf<decltype(tag)>>(size);
    stream.zero(data, size);
    return data;
  };
  if (kind == Sums::kFixedPoint) {
    using Summation = FixedPointSums<C>;
    Summation sums{zeros(Tag<int>{}, count),
                   zeros(Tag<typename Summation::Word>{}, count * Summation::kWords),
                   __builtin_clzll(most_terms | 1) - 2, true};
    add_terms(sums);
    sums.is_first_pass = false;
    add_terms(sums);
    return round_totals(stream, sums, count, result);
  }
  if constexpr (std::is_same_v<C, float>) {
    const bool is_wide = kind == Sums::kFloat64;
    if (is_wide || is_half(result.type)) {
      const FloatSums<C> sums{is_wide ? nullptr : zeros(Tag<C>{}, count),
                              is_wide ? zeros(Tag<double>{}, count) : nullptr};
      add_terms(sums);
      return round_totals(stream, sums, count, result);
    }
  }
  stream.zero(result.as<C>().data, count);
  add_terms(FloatSums<C>{result.as<C>().data, nullptr});
}

}  // namespace
}  // namespace ms_ops
