// The arithmetic of quantile's derivatives. Near any point a quantile is a weighted sum of the two
// elements that it read, and the weights are linear in q.
#pragma once

#include "selection/selection.h"

namespace ms_ops::selection {

/// A quantile's elements, as offsets in their slice, and their weights. Where the two are one, side
/// 0 has all the weight. Indices that are out of range read position 0 with the weight NaN.
struct Terms {
  int64_t offsets[2];
  double weights[2];

  /// With `along_q`, the weights' derivatives.
  MS_OPS_INLINE Terms(const QuantileDerivative& problem, int64_t vmap_item, int64_t number,
                      int64_t result, bool along_q) {
    const auto read = [&](const Input& saved) {
      return static_cast<const int64_t*>(saved.data)[saved.map(vmap_item) * saved.item_size +
                                                     number * problem.layout.results.size + result];
    };
    const int64_t lower = read(problem.lower), upper = read(problem.upper);
    const int64_t length = problem.layout.length();
    const int64_t non_nan = clamp<int64_t>(read(problem.non_nan), 0, length);
    const Statistic statistic = problem.statistics.of(vmap_item, number);
    const bool is_valid =
        statistic.is_valid() && max<uint64_t>(lower, upper) < static_cast<uint64_t>(length);
    offsets[0] = is_valid ? problem.layout.positions.offset(lower) : 0;
    offsets[1] = is_valid ? problem.layout.positions.offset(upper) : 0;
    const double slope = statistic.method == Method::kLinear ? non_nan - 1 : 0;
    weights[1] = lower == upper ? 0 : along_q ? slope : statistic.fraction(non_nan);
    weights[0] = !is_valid ? NAN : !along_q - weights[1];
  }

  /// Those of the call's own map, which with a direction is the derivative along it.
  static MS_OPS_INLINE Terms of(const QuantileDerivative& problem, int64_t vmap_item,
                                int64_t number, int64_t result) {
    Terms terms(problem, vmap_item, number, result, problem.has_direction);
    if (problem.has_direction) {
      const double scale = read_like_q(problem.direction, vmap_item, number);
      terms.weights[0] *= scale;
      terms.weights[1] *= scale;
    }
    return terms;
  }

  MS_OPS_INLINE bool has_two() const { return offsets[0] != offsets[1]; }

  template <class T>
  MS_OPS_INLINE double applied_to(const T* slice) const {
    const double first = weights[0] == 0 ? 0 : weights[0] * widen(slice[offsets[0]]);
    return weights[1] == 0 || !has_two() ? first : first + weights[1] * widen(slice[offsets[1]]);
  }
};

/// A derivative's tensors, with their type. Slices are numbered through all vmap items.
template <class T>
struct QuantileMaps {
  QuantileDerivative problem;
  Items<const T> x, dy;
  Items<T> out;

  explicit QuantileMaps(const QuantileDerivative& call)
      : problem(call), x(call.x.as<T>()), dy(call.dy.as<T>()), out(call.out.as<T>()) {}

  MS_OPS_INLINE int64_t results() const { return problem.layout.results.size; }
  MS_OPS_INLINE int64_t slices() const { return problem.vmap_items * results(); }

  /// Up to here, the shares of a half type that meet in one element are found by comparing them
  /// all.
  static constexpr int64_t kFewQuantiles = 8;

  /// How many float64 sums `scatter` needs: one for each element of dx, or none. With many
  /// quantiles, a narrower sum of the shares that meet in one element would drift.
  int64_t sums_size() const {
    const bool needs_sums = sizeof(T) < 8 && problem.statistics.count >
                                                 (kIsHalf<T> ? kFewQuantiles : kLongestNarrowSum);
    return needs_sums ? problem.vmap_items * out.item_size : 0;
  }

  /// Adds every quantile's share of dy to a slice of zeros. `sums` is uninitialised, or null.
  MS_OPS_INLINE void scatter(int64_t slice, double* sums) const {
    const int64_t result = slice % results();
    scatter(slice / results(), result, problem.layout.results.offset(result), sums);
  }

  /// For a caller that knows the slice's offset in its item, and so need not divide.
  MS_OPS_INLINE void scatter(int64_t vmap_item, int64_t result, int64_t offset_in_item,
                             double* sums) const {
    const int64_t start = vmap_item * out.item_size + offset_in_item;
    T* dx = out.data + start;
    if (sums) {
      sums += start;
      for_each_share(vmap_item, result, [&](int64_t offset, double) { sums[offset] = 0; });
      return for_each_share(vmap_item, result, [&](int64_t offset, double share) {
        dx[offset] = rounded_to<T>(sums[offset] += share);
      });
    }
    for_each_share(vmap_item, result, [&](int64_t offset, double share) {
      if constexpr (kIsHalf<T>) {
        // Rounded once, however many quantiles read the element.
        if (widen(dx[offset]) != 0) return;
        share = 0;
        for_each_share(vmap_item, result,
                       [&](int64_t other, double part) { share += other == offset ? part : 0; });
      }
      dx[offset] = rounded_to<T>(widen(dx[offset]) + share);
    });
  }

  MS_OPS_INLINE void gather(int64_t slice, int64_t number) const {
    const int64_t vmap_item = slice / results(), result = slice % results();
    const T* from = x[vmap_item] + problem.layout.results.offset(result);
    out[vmap_item][number * results() + result] =
        rounded_to<T>(Terms::of(problem, vmap_item, number, result).applied_to(from));
  }

  /// Calls `take(offset in the slice, share of dy)` for the one or two elements of one quantile.
  template <class Take>
  MS_OPS_INLINE void take_shares(int64_t vmap_item, int64_t result, int64_t number,
                                 Take take) const {
    const Terms terms = Terms::of(problem, vmap_item, number, result);
    const double gradient = widen(dy[vmap_item][number * results() + result]);
    const int sides = 1 + terms.has_two();
    MS_OPS_NO_UNROLL
    for (int side = 0; side < sides; ++side) {
      take(side ? terms.offsets[1] : terms.offsets[0],
           (side ? terms.weights[1] : terms.weights[0]) * gradient);
    }
  }

  /// The sum over every `step`th result from `first` on, for element `index` of the gradient by q.
  MS_OPS_INLINE double slope(int64_t index, int64_t first, int64_t step) const {
    const int64_t vmap_item = index / problem.statistics.count,
                  number = index % problem.statistics.count;
    double sum = 0;
    for (int64_t result = first; result < results(); result += step) {
      sum += widen(dy[vmap_item][number * results() + result]) *
             Terms(problem, vmap_item, number, result, true)
                 .applied_to(x[vmap_item] + problem.layout.results.offset(result));
    }
    return sum;
  }

  MS_OPS_INLINE void store_slope(int64_t index, double sum) const {
    if (problem.out.type == DType::kFloat64) {
      static_cast<double*>(problem.out.data)[index] = sum;
    } else {
      static_cast<float*>(problem.out.data)[index] = static_cast<float>(sum);
    }
  }

 private:
  template <class Take>
  MS_OPS_INLINE void for_each_share(int64_t vmap_item, int64_t result, Take take) const {
    MS_OPS_NO_UNROLL
    for (int64_t number = 0; number < problem.statistics.count; ++number) {
      take_shares(vmap_item, result, number, take);
    }
  }
};

/// Calls `body(maps)` with the QuantileMaps for the problem's type.
template <class Body>
void dispatch_maps(const QuantileDerivative& problem, Body body) {
  dispatch(FloatTypes{}, problem.x.type,
           [&](auto tag) { body(QuantileMaps<TypeOf<decltype(tag)>>(problem)); });
}

}  // namespace ms_ops::selection
