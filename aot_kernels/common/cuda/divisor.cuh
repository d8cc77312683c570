// Division by a number that the host knows, as a multiplication (Granlund and Montgomery, 1994).
// A GPU has no divider: `/` costs some 20 instructions on 32 bits and a subroutine on 64.
#pragma once

#include "common/core/portable.h"

namespace ms_ops {

/// Index is int32_t or int64_t; dividends must not be negative.
template <class Index>
class Divisor {
  using Unsigned = std::make_unsigned_t<Index>;

 public:
  struct Result {
    Index quotient, remainder;
  };

  /// A divisor of 0 belongs to an empty tensor, where nothing is divided, and is taken as 1.
  explicit Divisor(int64_t divisor = 1) : value_(static_cast<Index>(max<int64_t>(divisor, 1))) {
    while ((Unsigned{1} << shift_) < static_cast<Unsigned>(value_)) ++shift_;
    const __uint128_t excess = (__uint128_t{1} << shift_) - value_;
    magic_ = static_cast<Unsigned>((excess << 8 * sizeof(Index)) / value_ + 1);
  }

  MS_OPS_INLINE Index value() const { return value_; }

  __device__ __forceinline__ Result divide(Index dividend) const {
    const auto n = static_cast<Unsigned>(dividend);
    Unsigned high;
    if constexpr (sizeof(Index) == 4) {
      high = __umulhi(n, magic_);
    } else {
      high = __umul64hi(n, magic_);
    }
    const auto quotient = static_cast<Index>((high + n) >> shift_);
    return {quotient, dividend - quotient * value_};
  }

 private:
  Index value_;
  Unsigned magic_;
  int shift_ = 0;
};

}  // namespace ms_ops
