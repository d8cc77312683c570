// A row's mean and variance, as a norm needs them.
#pragma once

#include "blocks/rows/slices.h"

namespace ms_ops {

/// What a norm divides by. With kNone it only scales and shifts.
enum class Statistics { kVariance, kMeanSquare, kNone };

template <class C>
struct Moments {
  /// The mean is their sum. One number would lack the digits of a small spread round a large mean.
  C rough_mean = 0, rest_of_mean = 0;
  C variance = 1, inverse_deviation = 1;

  static MS_OPS_INLINE Moments of(C rough, C rest, C own_variance, double eps) {
    return {rough, rest, own_variance, 1 / std::sqrt(own_variance + static_cast<C>(eps))};
  }

  template <class V>
  MS_OPS_INLINE V normalized(V x) const {
    return (x - rough_mean - rest_of_mean) * inverse_deviation;
  }
};

/// Both are of the values less `rough_mean`.
template <class Row, class T, class C>
MS_OPS_INLINE Several<C, 2> mean_and_mean_square(const Row& row, const T* x, C rough_mean) {
  const auto sums = row.template sums<2>([&](auto at) {
    row.prefetch_next(x, at);
    const auto centred = row.read(x, at) - rough_mean;
    return several(centred, centred * centred);
  });
  const auto count = static_cast<C>(row.length);
  return several(sums.of[0] / count, sums.of[1] / count);
}

/// The variance is the mean square less the mean's square. Where those would cancel, or overflow, a
/// second pass takes them of the centred values.
template <class Row, class T>
MS_OPS_INLINE Moments<Compute<T>> moments_of(const Row& row, const T* x, Statistics statistics,
                                             double eps) {
  using C = Compute<T>;
  if (statistics == Statistics::kNone) return {};
  C rough = 0, rest = 0;
  auto means = mean_and_mean_square(row, x, rough);
  if (statistics == Statistics::kVariance) {
    if (!(4 * means.of[0] * means.of[0] <= means.of[1] && means.of[1] < INFINITY)) {
      rough = means.of[0];
      means = mean_and_mean_square(row, x, rough);
    }
    rest = means.of[0];
  }
  return Moments<C>::of(rough, rest, relu(means.of[1] - rest * rest), eps);
}

}  // namespace ms_ops
