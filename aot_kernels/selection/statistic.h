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
MS_OPS_INLINE int interpolation_points_of(Method method) {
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
  /// How far, relative to itself, rounding may have moved q from the fraction that was meant.
  float q_error = 0;

  MS_OPS_INLINE int interpolation_points() const { return interpolation_points_of(method); }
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
    return method == Method::kLinear ? as_meant(position) - round_down(position) : 0.5;
  }

  /// The result, from the two sides' elements. T is a float type.
  template <class T>
  MS_OPS_INLINE T value(T lower, T upper, int64_t non_nan) const {
    if (!is_valid()) return narrow<T>(NAN);
    if (method != Method::kLinear)
      return interpolation_points() == 1 ? lower : midpoint(lower, upper);
    const double a = widen(lower), b = widen(upper), step = b - a, t = fraction(non_nan);
    if (!(a < b) || t == 0) return lower;
    if (t == 1) return upper;
    // From the nearer end, unless the step overflows or an end is infinite.
    if (step - step != 0) return rounded_to<T>(a * (1 - t) + b * t);
    return rounded_to<T>(t < 0.5 ? a + step * t : b - step * (1 - t));
  }

 private:
  /// A position within q's rounding error of a rank is that rank. So is one of a tie between two.
  MS_OPS_INLINE double as_meant(double position) const {
    const double error = q_error * position, whole = round_even(position);
    if (abs(position - whole) <= error) return whole;
    const double tie = round_down(position) + 0.5;
    return method == Method::kNearest && abs(position - tie) <= error ? tie : position;
  }

  template <class Count>
  MS_OPS_INLINE Count rank_up_to(Count last, bool rounds_up) const {
    if (q == 0.5 && method != Method::kNearest) return (last + splat<Count>(rounds_up)) >> 1;
    if constexpr (std::is_integral_v<Count>) {
      double position = is_valid() ? q * static_cast<double>(last) : 0;
      // Interpolation keeps both neighbours, for its slope by q, and corrects their weights.
      if (method != Method::kLinear) position = as_meant(position);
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

/// Element `index` of an operand that has q's shape and type.
MS_OPS_INLINE double read_like_q(const Input& operand, int64_t vmap_item, int64_t index) {
  index += operand.map(vmap_item) * operand.item_size;
  const auto read = [&](auto tag) -> double {
    return widen(static_cast<const TypeOf<decltype(tag)>*>(operand.data)[index]);
  };
  if (operand.type == DType::kFloat64) return read(Tag<double>{});
  if (operand.type == DType::kFloat32) return read(Tag<float>{});
  return operand.type == DType::kFloat16 ? read(Tag<Half>{}) : read(Tag<BFloat16>{});
}

/// Relative to q: one rounding to a half type, two in float32 as in `35 * 0.01`, and in float64
/// also those of the position.
MS_OPS_INLINE float rounding_error_of(double q, DType type) {
  const auto is_whole = [](double number) { return number == round_down(number); };
  // Sixteenths, such as the median and the quartiles, are exact in every type.
  if (is_whole(16 * q)) return 0;
  const auto single = static_cast<float>(q);
  if (type == DType::kFloat16 || type == DType::kBFloat16) {
    const auto power_of_two = bit_cast<float>(bit_cast<uint32_t>(single) & 0x7F800000u);
    return (type == DType::kFloat16 ? 0x1p-11f * max(power_of_two, 0x1p-14f)
                                    : 0x1p-8f * power_of_two) /
           single;
  }
  // A graph computes Python's numbers in float32, which shows only in their digits. A short binary
  // fraction more likely is just that.
  const bool was_float32 = q == single && !is_whole(4096 * q);
  return type == DType::kFloat32 || was_float32 ? 0x1p-23f : 0x1p-51f;
}

/// All that a call wants of each slice. They differ only in q.
struct Statistics {
  Statistic common;
  int64_t count = 1;
  bool reads_q = false;
  Input q;

  MS_OPS_INLINE int interpolation_points() const { return common.interpolation_points(); }
  MS_OPS_INLINE Statistic of(int64_t vmap_item, int64_t number) const {
    Statistic statistic = common;
    if (!reads_q) return statistic;
    statistic.q = read_like_q(q, vmap_item, number);
    statistic.q_error = rounding_error_of(statistic.q, q.type);
    return statistic;
  }
};

}  // namespace ms_ops::selection
