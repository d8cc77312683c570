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
  /// All have one shape. `lower` and `upper` are the positions of the two interpolation points.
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

/// Gives the values and their indices.
struct Median : Selection {
  static constexpr auto kSignature = Signature("median", {"input"}, 2).with_options(kMedianOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Median(const Call& call);
};

/// As Median. Its derivatives too are MedianScatter and MedianGather.
struct KthValue : Selection {
  static constexpr auto kSignature =
      Signature("kthvalue", {"input"}, 2).with_options(kKthValueOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit KthValue(const Call& call);
};

/// Gives the values, then `lower`, `upper` and `non_nan`, which are saved for the derivatives.
struct Quantile : Selection {
  static constexpr auto kSignature =
      Signature("quantile", {"input", "q"}, 4).with_options(kQuantileOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Quantile(const Call& call);
};

/// With a direction, which is shaped like q, a kernel works with the quantiles' derivative along
/// it.
inline constexpr Argument kDirection = Argument::optional("direction");

struct QuantileDerivative {
  QuantileDerivative(const Call& call, bool takes_dout, bool takes_direction);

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
      Signature("quantile", {"input", "q", "lower", "upper", "non_nan", "dout", kDirection}, 1)
          .with_options(kQuantileOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit QuantileScatter(const Call& call) : QuantileDerivative(call, true, true) {}
};

/// The transpose of QuantileScatter, applied to x.
struct QuantileGather : QuantileDerivative {
  static constexpr auto kSignature =
      Signature("quantile", {"input", "q", "lower", "upper", "non_nan", kDirection}, 1)
          .with_options(kQuantileOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit QuantileGather(const Call& call) : QuantileDerivative(call, false, true) {}
};

/// The gradient by q.
struct QuantileSlope : QuantileDerivative {
  static constexpr auto kSignature =
      Signature("quantile", {"input", "q", "lower", "upper", "non_nan", "dout"}, 1)
          .with_options(kQuantileOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit QuantileSlope(const Call& call) : QuantileDerivative(call, true, false) {}
};

/// The type of the gradient by a T.
template <class T>
using GradientOf = std::conditional_t<std::is_integral_v<T>, float, T>;

/// `lower` is saved from the forward pass, and says which elements each median came from. A
/// midpoint has `upper` too, and then each has half the weight.
struct MedianDerivative {
  static constexpr auto kSignature =
      Signature("median", {"input", "gradient", "lower", Argument::optional("upper")}, 1)
          .with_options(kMedianOptions);
  static Types map_types(const InputTypes& inputs, bool by_index);
  static Shapes map_shapes(const Call& call, bool by_index, bool is_transpose);
  explicit MedianDerivative(const Call& call);

  /// Of one item.
  Layout layout;
  int64_t vmap_items;
  int interpolation_points;
  /// With one point, `upper` is `lower`.
  Input x, gradient, lower, upper;
  Output out;
};

/// The map from the medians' gradient to the input's, or with kIsTranspose the other way.
template <bool kByIndex, bool kIsTranspose>
struct MedianMap : MedianDerivative {
  using MedianDerivative::MedianDerivative;
  static Types types(const InputTypes& inputs) { return map_types(inputs, kByIndex); }
  static Shapes shapes(const Call& call) { return map_shapes(call, kByIndex, kIsTranspose); }
};

/// Indices were saved: out is dy there and 0 elsewhere. An index out of range makes its slice NaN.
using MedianScatter = MedianMap<true, false>;
using MedianGather = MedianMap<true, true>;
/// Values were saved: out is dy split evenly among the elements that equal them.
using MedianSpread = MedianMap<false, false>;
using MedianAverage = MedianMap<false, true>;

}  // namespace ms_ops::selection
