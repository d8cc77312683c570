// median's kernels, as both devices see them.
//
// The median is linear in x near any point, so each gradient convention is a linear map and its
// transpose, and the two close on each other for derivatives of every order.
#pragma once

#include "median/layout.h"
#include "median/order.h"

namespace ms_ops::median {

/// Bit i of `axes` names axis i, and bit i of `negative_axes` axis -1 - i. No bit means all axes.
inline constexpr Option kMedianOptions[] = {
    Option::number("axes", (1 << kMaxMedianRank) - 1),
    Option::number("negative_axes", (1 << kMaxMedianRank) - 1),
    Option::flag("keepdims"),
    Option::choice("method", "lower higher midpoint"),
    Option::flag("ignore_nan"),
};

/// (x) -> (values, indices)
struct Median {
  static constexpr auto kSignature = Signature("median", 1, 2).with_options(kMedianOptions);
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
  explicit Median(const Call& call);

  /// Of all items.
  MedianLayout layout;
  MedianRule rule;
  Input x;
  Output values, indices;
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
  MedianLayout layout;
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

}  // namespace ms_ops::median
