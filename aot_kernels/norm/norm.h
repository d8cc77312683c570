// The kernels of layer_norm, rms_norm and group_norm, as both devices see them.
//
// A row is the elements that share a mean. The gradient works a row's moments out again, which
// costs little while it is in the cache, so nothing is saved but the input.
#pragma once

#include "blocks/rows/moments.h"
#include "common/abi/call.h"

namespace ms_ops::norm {

/// With `groups`, a row is a group of one sample's channels. Without, it is the last `axes` axes,
/// which must have `length` elements unless that is 0.
inline constexpr Option kOptions[] = {
    Option::choice("statistics", "variance mean_square none"),
    Option::number("groups", INT32_MAX),
    Option::number("axes", 64),
    Option::number("length", int64_t{1} << 44),
    Option::flag("has_weight"),
};
inline constexpr Argument kEps = Argument::number("eps"),
                          kWeight = Argument("weight").given_if("has_weight");

/// One vmap item as an array (samples, groups, channels in a group, plane). Each channel has a
/// weight.
struct Layout {
  int64_t samples, groups, channels, plane;

  MS_OPS_INLINE int64_t rows() const { return samples * groups; }
  MS_OPS_INLINE int64_t length() const { return channels * plane; }
  MS_OPS_INLINE int64_t parameters() const { return groups * channels; }
  MS_OPS_INLINE int64_t first_parameter(int64_t row) const { return row % groups * channels; }
};

struct Problem {
  explicit Problem(const Call& call);

  template <class Row, class T>
  MS_OPS_INLINE auto moments(int64_t vmap_item, const Row& row, const T* data) const {
    const double own_eps = static_cast<const double*>(eps.data)[eps.map(vmap_item)];
    return moments_of(row, data, statistics, own_eps);
  }

  Layout layout;
  Statistics statistics;
  int64_t vmap_items;
  Input x, eps;
};

/// out = normalized x * weight + bias
struct Norm : Problem {
  static constexpr auto kSignature =
      Signature("norm", {"input", kEps, kWeight, Argument::optional("bias")}, 1)
          .with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Norm(const Call& call);

  /// Their data is null if they are absent.
  Input weight, bias;
  Output out;
};

/// The gradients of the input, the weight and the bias.
struct NormGrad : Problem {
  static constexpr auto kSignature =
      Signature("norm", {"input", kEps, "dout", kWeight}, 3).with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit NormGrad(const Call& call);

  Input dout, weight;
  Output dx, dweight, dbias;
};

/// Fills each row with the mean of `values` there, over the input's deviation. With it, the three
/// kernels close on each other for derivatives of every order.
struct NormMean : Problem {
  static constexpr auto kSignature =
      Signature("norm", {"input", kEps, "values"}, 1).with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit NormMean(const Call& call);

  Input values;
  Output out;
};

template <class T>
struct FillWithMean {
  NormMean problem;
  Items<const T> x = problem.x.as<T>(), values = problem.values.as<T>();
  Items<T> out = problem.out.as<T>();

  template <class Row>
  MS_OPS_INLINE void operator()(int64_t item, const Row& row) const {
    const auto scale = problem.moments(item, row, x[item]).inverse_deviation;
    const auto mean = row.sum([&](auto at) { return row.read(values[item], at); }) / row.length;
    const auto result =
        splat<typename Row::V>(problem.statistics == Statistics::kNone ? 0 : mean * scale);
    row.for_each([&](auto at) { row.write(out[item], at, result); });
  }
};

/// A row's gradient is that of its normalized values, less what a change of the row's mean or
/// deviation would undo.
template <class C>
struct RowGradient {
  Moments<C> moments;
  C mean = 0, along_normalized = 0;

  RowGradient() = default;
  /// The sums are the row's, of dnormalized and of dnormalized * normalized.
  MS_OPS_INLINE RowGradient(const Problem& problem, const Moments<C>& own, Several<C, 2> sums)
      : moments(own) {
    const auto count = static_cast<C>(problem.layout.length());
    if (problem.statistics == Statistics::kVariance) mean = sums.of[0] / count;
    if (problem.statistics != Statistics::kNone) along_normalized = sums.of[1] / count;
  }

  template <class V>
  MS_OPS_INLINE V dx(V normalized, V dnormalized) const {
    return (dnormalized - mean - normalized * along_normalized) * moments.inverse_deviation;
  }
};

}  // namespace ms_ops::norm
