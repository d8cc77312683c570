// The kernels of median, quantile and kthvalue, as both devices see them.
//
// An order statistic is linear in x near any point, so each gradient convention is a linear map and
// its transpose, and the two close on each other for derivatives of every order.
#pragma once

#include "selection/layout.h"
#include "selection/statistic.h"

namespace ms_ops::selection {

/// Bit i of `axes` names axis i, and bit i of `negative_axes` axis -1 - i. No bit means all axes.
inline constexpr Option kAxes = Option::number("axes", (1 << kMaxRank) - 1),
                        kNegativeAxes = Option::number("negative_axes", (1 << kMaxRank) - 1),
                        kKeepdims = Option::flag("keepdims"),
                        kIgnoreNan = Option::flag("ignore_nan");
inline constexpr Option kMedianOptions[] = {
    kAxes, kNegativeAxes, kKeepdims, Option::choice("method", "lower higher midpoint"), kIgnoreNan};
inline constexpr Option kQuantileOptions[] = {
    kAxes, kNegativeAxes, kKeepdims,
    Option::choice("method", "lower higher midpoint linear nearest"), kIgnoreNan};
inline constexpr Option kKthValueOptions[] = {kAxes, kNegativeAxes, kKeepdims,
                                              Option::number("k", int64_t{1} << 48)};

/// What the forward kernels have in common. Slices are numbered through all vmap items.
struct Selection {
  Layout layout;
  int64_t results_per_item;
  Statistics statistics;
  Input x;
  /// All have one shape. `lower` and `upper` are the positions of the two sides.
  Output values;
  int64_t *lower, *upper = nullptr, *non_nan = nullptr;
  /// Whether vmap gives the items different q.
  bool q_is_mapped = false;

  Selection(const Call& call, const Statistics& wanted);

  MS_OPS_INLINE Statistic statistic(int64_t result, int64_t number) const {
    return statistics.of(q_is_mapped ? result / results_per_item : 0, number);
  }
  /// The outputs are (vmap items, statistics, an item's slices).
  MS_OPS_INLINE int64_t output_index(int64_t result, int64_t number) const {
    if (statistics.count == 1) return result;
    return result +
           (result / results_per_item * (statistics.count - 1) + number) * results_per_item;
  }
};

/// (x) -> (values, indices)
struct Median : Selection {
  static constexpr auto kSignature = Signature("median", 1, 2).with_options(kMedianOptions);
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
  explicit Median(const Call& call);
};

/// (x) -> (values, indices). Its derivatives are MedianScatter and MedianGather.
struct KthValue : Selection {
  static constexpr auto kSignature = Signature("kthvalue", 1, 2).with_options(kKthValueOptions);
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
  explicit KthValue(const Call& call);
};

/// (x, q) -> (values, lower, upper, non_nan). The last three are the marks, for the derivatives.
struct Quantile : Selection {
  static constexpr auto kSignature = Signature("quantile", 2, 4).with_options(kQuantileOptions);
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
  explicit Quantile(const Call& call);
};

/// (x, q, marks...[, dy][, direction]) -> out. With a direction, which is shaped like q, a kernel
/// works with the quantiles' derivative along it.
struct QuantileDerivative {
  QuantileDerivative(const Call& call, bool has_dy);

  /// Of one item.
  Layout layout;
  int64_t vmap_items;
  Statistics statistics;
  bool has_direction;
  Input x, lower, upper, non_nan, dy, direction;
  Output out;
};

/// The gradient by x, of which it reads only the shape.
struct QuantileScatter : QuantileDerivative {
  static constexpr auto kSignature =
      Signature("quantile", 6, 1).with_options(kQuantileOptions).with_extra_inputs(1);
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
  explicit QuantileScatter(const Call& call) : QuantileDerivative(call, true) {}
};

/// The transpose of QuantileScatter, applied to x. It takes no dy.
struct QuantileGather : QuantileDerivative {
  static constexpr auto kSignature =
      Signature("quantile", 5, 1).with_options(kQuantileOptions).with_extra_inputs(1);
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
  explicit QuantileGather(const Call& call) : QuantileDerivative(call, false) {}
};

/// The gradient by q.
struct QuantileSlope : QuantileDerivative {
  static constexpr auto kSignature = Signature("quantile", 6, 1).with_options(kQuantileOptions);
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
  explicit QuantileSlope(const Call& call) : QuantileDerivative(call, true) {}
};

/// The type of the gradient by a T.
template <class T>
using GradientOf = std::conditional_t<std::is_integral_v<T>, float, T>;

/// (x, gradient, marks[, a midpoint's upper marks]) -> out. Marks, one for each median, say which
/// elements it came from; with two sets of them, each has half the weight.
struct MedianDerivative {
  static constexpr auto kSignature =
      Signature("median", 3, 1).with_options(kMedianOptions).with_extra_inputs(1);
  explicit MedianDerivative(const Call& call);

  /// Of one item.
  Layout layout;
  int64_t vmap_items;
  int sides;
  /// With one side, `upper` is `lower`.
  Input x, gradient, lower, upper;
  Output out;
};

/// Marks are indices: out is dy there and 0 elsewhere. An index out of range makes its slice NaN.
struct MedianScatter : MedianDerivative {
  using MedianDerivative::MedianDerivative;
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
};

/// The transpose of MedianScatter.
struct MedianGather : MedianDerivative {
  using MedianDerivative::MedianDerivative;
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
};

/// Marks are values: out is dy split evenly among the elements that equal them.
struct MedianSpread : MedianDerivative {
  using MedianDerivative::MedianDerivative;
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
};

/// The transpose of MedianSpread.
struct MedianAverage : MedianDerivative {
  using MedianDerivative::MedianDerivative;
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
};

}  // namespace ms_ops::selection
