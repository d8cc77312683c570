// The order that medians and other order statistics are taken in.
//
// Every element becomes a signed integer key that compares as the element does, with -0.0 equal to
// 0.0 and every NaN last. Selection then needs two variants, for 32 and 64 bits, not one per type.
#pragma once

#include <limits>

#include "common/core/half.h"

namespace ms_ops {

/// The signed integer with T's size.
template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, int8_t, int16_t>,
                       std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>;

template <class T>
using KeyOf = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

template <class Key>
inline constexpr Key kLowest = std::numeric_limits<Key>::min();
template <class Key>
inline constexpr Key kHighest = std::numeric_limits<Key>::max();

/// How the bits of a type become keys, which stay within the range of BitsOf that type. One formula
/// without a branch serves every type, so that a CUDA kernel can take the format as an argument.
struct KeyFormat {
  /// The largest key, which for floats is NaN's.
  int64_t top;
  /// The bits that are kept, and those then inverted to move unsigned integers into the signed
  /// range.
  int64_t mask, flip;
  /// Bits below `signed_below` are a sign and a magnitude; magnitudes above `infinity` are NaN.
  int64_t signed_below, infinity;

  template <class T>
  static constexpr KeyFormat of() {
    constexpr int64_t kTop = kHighest<BitsOf<T>>;
    if (std::is_integral_v<T>) {
      return {kTop, -1, std::is_unsigned_v<T> ? ~kTop : 0, kLowest<BitsOf<T>>, kTop};
    }
    constexpr int kFractionBits = std::is_same_v<T, Half>       ? 10
                                  : std::is_same_v<T, BFloat16> ? 7
                                  : std::is_same_v<T, float>    ? 23
                                                                : 52;
    return {kTop, kTop, 0, 0, kTop >> kFractionBits << kFractionBits};
  }

  MS_OPS_INLINE constexpr bool has_nan() const { return infinity < top; }

  /// From sign-extended bits, one key or a vector of them.
  template <class K>
  MS_OPS_INLINE K key(K bits) const {
    using Key = Lane<K>;
    const K magnitude = (bits & static_cast<Key>(mask)) ^ static_cast<Key>(flip);
    const K ordered =
        bits < static_cast<Key>(signed_below) ? -(bits & static_cast<Key>(top)) : magnitude;
    return magnitude > static_cast<Key>(infinity) ? splat<K>(top) : ordered;
  }

  /// The reverse. Every zero comes back as 0.0, and every NaN as the same one.
  template <class K>
  MS_OPS_INLINE K bits(K ordered) const {
    using Key = Lane<K>;
    return ordered < static_cast<Key>(signed_below) ? -(ordered & static_cast<Key>(top))
                                                    : ordered ^ static_cast<Key>(flip);
  }
};

template <class T>
MS_OPS_INLINE KeyOf<T> key_of(T element) {
  constexpr KeyFormat kFormat = KeyFormat::of<T>();
  return kFormat.key(KeyOf<T>{bit_cast<BitsOf<T>>(element)});
}

}  // namespace ms_ops
