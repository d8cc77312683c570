// Which ranks of a stable sort make a median, a quantile or a k-th value, and how.
#pragma once

#include "common/core/operand.h"
#include "common/math/math.h"
#include "common/math/order.h"

namespace ms_ops::selection {

/// What a position between two ranks gives.
enum class Method { kLower, kHigher, kMidpoint, kLinear, kNearest };

enum class Nans { kPropagate, kIgnore, kSortLast };

/// How many elements make one result: side 0, and where the method interpolates side 1.
MS_OPS_INLINE int sides_of(Method method) {
  return method == Method::kMidpoint || method == Method::kLinear ? 2 : 1;
}

/// (a + b) / 2, even where the sum overflows.
template <class T>
MS_OPS_INLINE T midpoint(T lower, T upper) {
  const Compute<T> a = widen(lower), b = widen(upper), sum = a + b;
  return narrow<T>(sum - sum == 0 ? sum / 2 : a / 2 + b / 2);
}

template <class T>
MS_OPS_INLINE T rounded_to(double value) {
  return narrow<T>(static_cast<Compute<T>>(value));
}

/// One statistic of a slice that has `length` elements, of which `non_nan` are not NaN.
struct Statistic {
  Method method;
  Nans nans;
  /// Outside [0, 1] the result is NaN.
  double q;
  /// With Nans::kSortLast, this is the rank and q is not read.
  int64_t fixed_rank;

  MS_OPS_INLINE int sides() const { return sides_of(method); }
  MS_OPS_INLINE bool is_valid() const { return 0 <= q && q <= 1; }

  /// A result that is NaN has the rank `non_nan`: the first NaN's. Counts may be vectors.
  template <class Count>
  MS_OPS_INLINE Count rank(int side, Count non_nan, Count length) const {
    if (nans == Nans::kSortLast) return splat<Count>(fixed_rank);
    const Count one = splat<Count>(1);
    const Count found = rank_up_to(max(non_nan, one) - one, side == 1 || method == Method::kHigher);
    return non_nan < (nans == Nans::kIgnore ? one : length) ? non_nan : found;
  }

  /// The weight of side 1, where that is another element than side 0.
  MS_OPS_INLINE double fraction(int64_t non_nan) const {
    const double position = q * static_cast<double>(non_nan - 1);
    return method == Method::kLinear ? position - round_down(position) : 0.5;
  }

  /// The result, from the two sides' elements. T is a float type.
  template <class T>
  MS_OPS_INLINE T value(T lower, T upper, int64_t non_nan) const {
    if (!is_valid()) return narrow<T>(NAN);
    if (method != Method::kLinear) return sides() == 1 ? lower : midpoint(lower, upper);
    const double a = widen(lower), b = widen(upper), step = b - a, t = fraction(non_nan);
    if (!(a < b)) return lower;
    // From the nearer end, unless the step overflows or an end is infinite.
    if (step - step != 0) return rounded_to<T>(a * (1 - t) + b * t);
    return rounded_to<T>(t < 0.5 ? a + step * t : b - step * (1 - t));
  }

 private:
  template <class Count>
  MS_OPS_INLINE Count rank_up_to(Count last, bool rounds_up) const {
    if (q == 0.5 && method != Method::kNearest) return (last + splat<Count>(rounds_up)) >> 1;
    if constexpr (std::is_integral_v<Count>) {
      const double position = is_valid() ? q * static_cast<double>(last) : 0;
      return static_cast<Count>(method == Method::kNearest ? round_even(position)
                                : rounds_up                ? -round_down(-position)
                                                           : round_down(position));
    } else {
      for (unsigned lane = 0; lane < sizeof last / sizeof last[0]; ++lane) {
        last[lane] = rank_up_to(last[lane], rounds_up);
      }
      return last;
    }
  }
};

/// Element `index` of an operand that is shaped like q, and so float32 or float64.
MS_OPS_INLINE double read_like_q(const Input& operand, int64_t vmap_item, int64_t index) {
  index += operand.map(vmap_item) * operand.item_size;
  return operand.type == DType::kFloat64 ? static_cast<const double*>(operand.data)[index]
                                         : static_cast<const float*>(operand.data)[index];
}

/// All that a call wants of each slice. They differ only in q.
struct Statistics {
  Statistic common;
  int64_t count = 1;
  bool reads_q = false;
  Input q;

  MS_OPS_INLINE int sides() const { return common.sides(); }
  MS_OPS_INLINE Statistic of(int64_t vmap_item, int64_t number) const {
    Statistic statistic = common;
    if (reads_q) statistic.q = read_like_q(q, vmap_item, number);
    return statistic;
  }
};

}  // namespace ms_ops::selection
