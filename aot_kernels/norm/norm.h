// The kernels of layer_norm, rms_norm, group_norm and batch_norm, as both devices see them.
//
// A row is the elements that share a mean. The gradient works a row's moments out again, which
// costs little while it is in the cache, so nothing is saved but the input.
#pragma once

#include "blocks/rows/moments.h"
#include "common/abi/call.h"

namespace ms_ops::norm {

/// With `groups`, a row is a group of one sample's channels, or for a "batch_variance" one channel
/// of all samples. Without, it is the last `axes` axes, which must have `length` elements unless
/// that is 0.
inline constexpr Option kOptions[] = {
    Option::choice("statistics", "variance mean_square none batch_variance"),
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
  /// Then each channel is a group, and its row has a plane in every sample.
  bool spans_batch;

  MS_OPS_INLINE int64_t rows() const { return spans_batch ? groups : samples * groups; }
  MS_OPS_INLINE int64_t planes_in_row() const { return spans_batch ? samples : channels; }
  MS_OPS_INLINE int64_t length() const { return planes_in_row() * plane; }
  /// Where a row's plane number `index` stands among all planes.
  MS_OPS_INLINE int64_t plane_number(int64_t row, int64_t index) const {
    return row * channels + index * (spans_batch ? groups : 1);
  }
  MS_OPS_INLINE int64_t parameters() const { return groups * channels; }
  MS_OPS_INLINE int64_t first_parameter(int64_t row) const { return row % groups * channels; }
  /// From the weight of one plane of a row to that of the next.
  MS_OPS_INLINE int64_t parameter_step() const { return spans_batch ? 0 : 1; }
};

struct Problem {
  explicit Problem(const Call& call);

  template <class Row, class T>
  MS_OPS_INLINE auto moments(int64_t vmap_item, const Row& row, const T* data) const {
    return moments_of(row, data, statistics, eps_of(vmap_item));
  }
  MS_OPS_INLINE double eps_of(int64_t vmap_item) const {
    return static_cast<const double*>(eps.data)[eps.map(vmap_item)];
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

  /// The running ones, if there are those.
  template <class Row, class T>
  MS_OPS_INLINE auto moments(int64_t item, const Row& row, const T* data) const {
    using C = Compute<T>;
    if (!running_mean.data) return Problem::moments(item, row, data);
    const auto of_row = [&](const Input& given) {
      return static_cast<const C*>(given.data)[given.map(item) * given.item_size + row.number];
    };
    return Moments<C>::of(of_row(running_mean), 0, of_row(running_variance), eps_of(item));
  }

  /// Writes a row's `mean` and `variance`, if there are those. An empty row's are 0.
  template <class C>
  MS_OPS_INLINE void report(int64_t item, int64_t row, const Moments<C>& moments) const {
    if (!mean.data) return;
    const int64_t place = item * layout.rows() + row;
    const auto count = static_cast<C>(layout.length());
    static_cast<C*>(mean.data)[place] = count == 0 ? 0 : moments.rough_mean + moments.rest_of_mean;
    static_cast<C*>(variance.data)[place] =
        count == 0 ? 0 : moments.variance * (count / (count - 1));
  }

  /// Their data is null if they are absent.
  Input weight, bias, running_mean{}, running_variance{};
  Output out, mean{}, variance{};
};

/// Also gives each channel's mean and unbiased variance, which the running statistics follow.
struct BatchNorm : Norm {
  static constexpr auto kSignature =
      Signature("norm", {"input", kEps, kWeight, Argument::optional("bias")}, 3)
          .with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit BatchNorm(const Call& call);
};

/// A batch norm in evaluation, where each channel's mean and variance are given.
struct FrozenNorm : Norm {
  static constexpr auto kSignature =
      Signature("norm",
                {"input", kEps, "running_mean", "running_var", kWeight, Argument::optional("bias")},
                1)
          .with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit FrozenNorm(const Call& call);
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
    // Without statistics, an infinite element must not give 0 * inf.
    const V undone = along_normalized == 0 ? V{} : normalized * along_normalized;
    return (dnormalized - mean - undone) * moments.inverse_deviation;
  }
};

}  // namespace ms_ops::norm
