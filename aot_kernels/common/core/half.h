// The 16-bit storage types. Arithmetic on them happens in float32: widen, compute, narrow once.
#pragma once

#include "common/core/portable.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace ms_ops {

struct Half {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

/// The type that arithmetic, parameters and scratch have when the data has type T.
template <class T>
using Compute = std::conditional_t<kIsHalf<std::remove_const_t<T>>, float, std::remove_const_t<T>>;

// In the next three, F is float and U is uint32_t, or both are vectors of those.

template <class F, class U>
MS_OPS_INLINE F half_bits_to_float(U half) {
  constexpr uint32_t kTopExponent = 31u << 23, kRebias = 112u << 23;
  const U magnitude = (half & 0x7fffu) << 13;
  const U exponent = magnitude & kTopExponent;
  const U normal = magnitude + kRebias;
  const U subnormal = bit_cast<U>(bit_cast<F>(normal + (1u << 23)) - 0x1p-14f);
  const U finite = exponent == 0u ? subnormal : normal;
  return bit_cast<F>((exponent == kTopExponent ? normal + kRebias : finite) | (half & 0x8000u)
                                                                                  << 16);
}

template <class U, class F>
MS_OPS_INLINE U float_to_half_bits(F value) {
  const U bits = bit_cast<U>(value);
  const U magnitude = bits & 0x7fffffffu;
  const U normal = (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1u)) >> 13;
  // At 0.5 a float's last place is a subnormal half's, so the addition does the rounding.
  const U subnormal = bit_cast<U>(bit_cast<F>(magnitude) + 0.5f) - (126u << 23);
  const U finite = magnitude < (113u << 23) ? subnormal : normal;
  const U special = magnitude > 0x7f800000u ? splat<U>(0x7e00) : splat<U>(0x7c00);
  return (magnitude < (143u << 23) ? finite : special) | (bits >> 16 & 0x8000u);
}

/// The result is in the upper 16 bits. NaN becomes all ones, which a vector does with one OR.
template <class U, class F>
MS_OPS_INLINE U round_to_bfloat16(F value) {
  const U bits = bit_cast<U>(value);
  const U nan = value != value ? ~U{} : U{};
  return (bits + 0x7fffu + (bits >> 16 & 1u)) | nan;
}

/// Exact conversion to the compute type.
template <class T>
MS_OPS_INLINE Compute<T> widen(T value) {
  if constexpr (std::is_same_v<T, Half>) {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(value.bits));
#else
    return half_bits_to_float<float>(uint32_t{value.bits});
#endif
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return bit_cast<float>(uint32_t{value.bits} << 16);
  } else {
    return value;
  }
}

/// Rounds to the nearest T, ties to even.
template <class T>
MS_OPS_INLINE T narrow(Compute<T> value) {
  if constexpr (std::is_same_v<T, Half>) {
#ifdef __CUDA_ARCH__
    return {__half_as_ushort(__float2half_rn(value))};
#else
    return {static_cast<uint16_t>(float_to_half_bits<uint32_t>(value))};
#endif
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {static_cast<uint16_t>(round_to_bfloat16<uint32_t>(value) >> 16)};
  } else {
    return value;
  }
}

/// To float32, with the last bit set if anything was lost. Rounding that to a half type gives what
/// rounding `value` itself would; rounding to nearest twice can land on a false tie.
MS_OPS_INLINE float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const bool went_outward = value > 0 ? nearest > value : nearest < value;
  const uint32_t toward_zero = bit_cast<uint32_t>(nearest) - went_outward;
  return bit_cast<float>(toward_zero | (nearest != value));
}

/// Between any two float types, with one rounding.
template <class To, class From>
MS_OPS_INLINE To convert(From value) {
  if constexpr (kIsHalf<To> && std::is_same_v<From, double>) {
    return narrow<To>(round_to_odd(value));
  } else {
    return narrow<To>(static_cast<Compute<To>>(widen(value)));
  }
}

}  // namespace ms_ops
