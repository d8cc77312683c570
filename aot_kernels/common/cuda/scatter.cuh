// Sums whose terms arrive from any thread in any order, through atomics: in floating point or, for
// the same bits on every run, in fixed point. Half types are summed in scratch and rounded once.
#pragma once

#include <limits>

#include "common/core/operand.h"
#include "common/cuda/any_type.cuh"
#include "common/cuda/stream.cuh"
#include "common/math/math.h"

namespace ms_ops {

#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
#define MS_OPS_HAS_VECTOR_ATOMICS 1
#else
#define MS_OPS_HAS_VECTOR_ATOMICS 0
#endif

/// A team of kTeam neighbouring lanes adds to kTeamSums neighbouring sums, kQuad for each lane.
inline constexpr int kTeam = 8, kQuad = 4, kTeamSums = kTeam * kQuad;

/// Which of the team's sums this lane's term number `i` is for. Either way, each atomic instruction
/// of the team fills whole sectors.
__device__ __forceinline__ int team_sum(int i) {
  const int member = threadIdx.x % kTeam;
#if MS_OPS_HAS_VECTOR_ATOMICS
  return member * kQuad + i;
#else
  // A warp's four teams start at different sectors, so that they can read their terms from
  // different banks of shared memory.
  return (i + threadIdx.x / kTeam) % kQuad * kTeam + member;
#endif
}

/// A lane's part of adding to the first `available` of its team's sums, in global memory.
__device__ __forceinline__ void add_as_team(float* sums, const float (&terms)[kQuad],
                                            int available) {
#if MS_OPS_HAS_VECTOR_ATOMICS
  if (team_sum(kQuad - 1) < available && reinterpret_cast<uintptr_t>(sums) % 16 == 0) {
    atomicAdd(reinterpret_cast<float4*>(sums + team_sum(0)),
              make_float4(terms[0], terms[1], terms[2], terms[3]));
    return;
  }
#endif
  MS_OPS_UNROLL
  for (int i = 0; i < kQuad; ++i) {
    if (team_sum(i) < available) atomicAdd(sums + team_sum(i), terms[i]);
  }
}

enum class Sums { kFloat32, kFloat64, kFixedPoint };

/// `may_drift` says whether an element of this type may get too many terms for a float32 sum.
inline Sums choose_sums(bool deterministic, DType type, bool may_drift) {
  if (deterministic) return Sums::kFixedPoint;
  if (type == DType::kFloat64) return Sums::kFloat64;
  return choose_path(may_drift ? Sums::kFloat64 : Sums::kFloat32,
                     {{"float32_sums", !may_drift}, {"float64_sums"}});
}

template <class Summation, class C>
__device__ __forceinline__ void add_each(const Summation& sums, int64_t index,
                                         const C (&terms)[kQuad], int available) {
  MS_OPS_UNROLL
  for (int i = 0; i < kQuad; ++i) {
    if (team_sum(i) < available) sums.add(index + team_sum(i), terms[i]);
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

  /// As add_as_team, to the sums from `index` on.
  __device__ __forceinline__ void add(int64_t index, const C (&terms)[kQuad], int available) const {
    if constexpr (std::is_same_v<C, float>) {
      if (!wide) return add_as_team(narrow + index, terms, available);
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

  __device__ __forceinline__ void add(int64_t index, const C (&terms)[kQuad], int available) const {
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

template <class T>
T* scratch_of_zeros(Stream& stream, int64_t count) {
  T* data = stream.scratch<T>(count);
  stream.zero(data, count);
  return data;
}

/// Fills the `count` elements of `result`, whose compute type is C. `add_terms(sums)` launches a
/// kernel that calls `sums.add` for every term, of which one element has at most `most_terms`. It
/// is called twice.
template <class C, class AddTerms>
void scatter_in_fixed_point(Stream& stream, const Output& result, int64_t count, int64_t most_terms,
                            AddTerms add_terms) {
  using Summation = FixedPointSums<C>;
  Summation sums{scratch_of_zeros<int>(stream, count),
                 scratch_of_zeros<typename Summation::Word>(stream, count * Summation::kWords),
                 __builtin_clzll(most_terms | 1) - 2, true};
  add_terms(sums);
  sums.is_first_pass = false;
  add_terms(sums);
  round_totals(stream, sums, count, result);
}

/// The same with any kind of sums.
template <class C, class AddTerms>
void scatter(Stream& stream, Sums kind, const Output& result, int64_t count, int64_t most_terms,
             AddTerms add_terms) {
  if (kind == Sums::kFixedPoint)
    return scatter_in_fixed_point<C>(stream, result, count, most_terms, add_terms);
  if constexpr (std::is_same_v<C, float>) {
    const bool is_wide = kind == Sums::kFloat64;
    if (is_wide || is_half(result.type)) {
      const FloatSums<C> sums{is_wide ? nullptr : scratch_of_zeros<C>(stream, count),
                              is_wide ? scratch_of_zeros<double>(stream, count) : nullptr};
      add_terms(sums);
      return round_totals(stream, sums, count, result);
    }
  }
  stream.zero(result.as<C>().data, count);
  add_terms(FloatSums<C>{result.as<C>().data, nullptr});
}

}  // namespace
}  // namespace ms_ops
