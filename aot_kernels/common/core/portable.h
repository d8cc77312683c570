// The few definitions that let one function serve a CUDA thread, a scalar and a CPU vector.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __CUDACC__
#define MS_OPS_INLINE __host__ __device__ __forceinline__
#define MS_OPS_LAMBDA
#else
#define MS_OPS_INLINE inline __attribute__((always_inline))
/// Forces a lambda to be inlined: `[&](auto count) MS_OPS_LAMBDA {...}`.
#define MS_OPS_LAMBDA __attribute__((always_inline))
#endif

#if defined(__CUDA_ARCH__)
#define MS_OPS_UNROLL _Pragma("unroll")
#define MS_OPS_NO_UNROLL _Pragma("unroll 1")
#define MS_OPS_PRAGMA(text) _Pragma(#text)
#define MS_OPS_UNROLL_BY(count) MS_OPS_PRAGMA(unroll count)
#elif defined(MS_OPS_ISA) && !defined(__SANITIZE_ADDRESS__)  // instrumenting copies takes minutes
#define MS_OPS_UNROLL _Pragma("GCC unroll 64")
#define MS_OPS_NO_UNROLL _Pragma("GCC unroll 1")
#define MS_OPS_UNROLL_BY(count)
#else
#define MS_OPS_UNROLL
#define MS_OPS_NO_UNROLL
#define MS_OPS_UNROLL_BY(count)
#endif

namespace ms_ops {

using std::int16_t;
using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

/// Hands a type to a generic lambda: `using T = TypeOf<decltype(tag)>`.
template <class T>
struct Tag {
  using type = T;
};
template <class Tagged>
using TypeOf = typename Tagged::type;

/// Hands a compile-time value to a generic lambda.
template <auto kValue>
using Constant = std::integral_constant<decltype(kValue), kValue>;

template <class V, class = void>
struct LaneOf : Tag<V> {};
template <class V>
struct LaneOf<V, std::void_t<decltype(std::declval<V>()[0])>>
    : Tag<std::decay_t<decltype(std::declval<V>()[0])>> {};

/// The element type of a vector, or a scalar's own type.
template <class V>
using Lane = typename LaneOf<V>::type;

/// `value` in every lane of V, which may be a scalar.
template <class V, class S>
MS_OPS_INLINE V splat(S value) {
  // Subtracting zero keeps -0.0, so the compiler may drop it; adding zero would not.
  return static_cast<Lane<V>>(value) - V{};
}

template <class To, class From>
MS_OPS_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// Lane by lane. Like std::min, gives `a` when either is NaN.
template <class V>
MS_OPS_INLINE constexpr V min(V a, V b) {
  return b < a ? b : a;
}

/// Lane by lane. Like std::max, gives `a` when either is NaN.
template <class V>
MS_OPS_INLINE constexpr V max(V a, V b) {
  return a < b ? b : a;
}

/// Lane by lane; NaN stays NaN.
template <class V>
MS_OPS_INLINE constexpr V clamp(V value, V low, V high) {
  return min(max(value, low), high);
}

template <class I, class J>
MS_OPS_INLINE constexpr I ceil_div(I count, J step) {
  return (count + step - 1) / step;
}

template <class I, class J>
MS_OPS_INLINE constexpr I round_up(I count, J step) {
  return ceil_div(count, step) * step;
}

/// The step that cuts `count` into as few parts as `most` does, but evened out, so that the last
/// part is not nearly empty.
template <class I, class J>
MS_OPS_INLINE constexpr I balanced_step(I count, J most) {
  return ceil_div(count, ceil_div(count, most));
}

}  // namespace ms_ops
