// The kernels of softmax and log_softmax, with their math for both devices.
//
// The gradient reads the input and not the result, whose rounding to a half type would show.
#pragma once

#include <cfloat>

#include "blocks/rows/exponentials.h"
#include "common/abi/call.h"

namespace ms_ops::softmax {

/// `axis` counts from the first axis or from the last, which is then 0. Or it is that of
/// cross_entropy's classes. With `hidden_is_zero`, a slice of nothing but -inf gives zeros, and
/// the log of zero is the lowest finite number.
inline constexpr Option kOptions[] = {
    Option::number("axis", 1 << 16),
    Option::choice("counted", "from_first from_last as_classes"),
    Option::choice("form", "softmax log_softmax centred"),
    Option::flag("hidden_is_zero"),
};

/// With p the softmax, the gradient kernel maps v to p (v - p.v), to v - p sum(v), or to v - p.v.
/// The last is the transpose of the second, and with it the three close on each other.
enum class Form { kSoftmax, kLogSoftmax, kCentred };

struct Softmax {
  static constexpr auto kSignature = Signature("softmax", {"input"}, 1).with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Softmax(const Call& call);

  Slices slices;
  Form form;
  bool hidden_is_zero;
  int64_t vmap_items;
  Input x;
  Output out;
};

struct SoftmaxGrad : Softmax {
  static constexpr auto kSignature =
      Signature("softmax", {"input", "dout"}, 1).with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit SoftmaxGrad(const Call& call) : Softmax(call), dout(call.input("dout")) {}

  Input dout;
};

// Both kernels find a slice's largest element, add up its `terms`, turn those sums into `factors`,
// and `write` with them. Forward and Backward are these steps for one vmap item.

template <class T>
struct Forward {
  using Problem = Softmax;
  static constexpr int kSums = 1;

  Form form;
  bool hidden_is_zero;
  const T* x;
  T* out;

  MS_OPS_INLINE Forward(const Softmax& problem, int64_t item)
      : form(problem.form), hidden_is_zero(problem.hidden_is_zero), x(problem.x.as<T>()[item]),
        out(problem.out.as<T>()[item]) {}

  template <class Walker, class At>
  MS_OPS_INLINE auto terms(const Walker& slice, const Exponentials<Walker, T>& powers,
                           At at) const {
    slice.prefetch_next(out, at);
    return several(powers.compute(at));
  }

  /// The sum's inverse, or its log.
  template <class Value>
  MS_OPS_INLINE Several<Value, kSums> factors(Several<Value, kSums> sums) const {
    const Value sum = sums.of[0];
    return {{form == Form::kSoftmax ? inverse_of_powers(sum) : sum == 0 ? sum : logarithm(sum)}};
  }

  template <class Walker, class Factors, class At>
  MS_OPS_INLINE void write(const Walker& slice, const Exponentials<Walker, T>& powers,
                           Factors factors, At at) const {
    if (form == Form::kSoftmax) return slice.write(out, at, powers.recall(at) * factors.of[0]);
    using C = Compute<T>;
    const C largest = !hidden_is_zero ? INFINITY : C(sizeof(C) == 4 ? FLT_MAX : DBL_MAX);
    const auto surprise = powers.gap(at) + factors.of[0];
    slice.write(out, at, -(surprise > largest ? splat<typename Walker::V>(largest) : surprise));
  }
};

template <class T>
struct Backward {
  using Problem = SoftmaxGrad;
  static constexpr int kSums = 2;

  Form form;
  const T *x, *dy;
  T* dx;

  MS_OPS_INLINE Backward(const SoftmaxGrad& problem, int64_t item)
      : form(problem.form), x(problem.x.as<T>()[item]), dy(problem.dout.as<T>()[item]),
        dx(problem.out.as<T>()[item]) {}

  template <class Walker, class At>
  MS_OPS_INLINE auto terms(const Walker& slice, const Exponentials<Walker, T>& powers,
                           At at) const {
    slice.prefetch_next(dy, at);
    slice.prefetch_next(dx, at);
    const auto power = powers.compute(at), gradient = slice.read(dy, at);
    return several(power, form == Form::kLogSoftmax ? gradient : power * gradient);
  }

  template <class Value>
  MS_OPS_INLINE Several<Value, kSums> factors(Several<Value, kSums> sums) const {
    const Value inverse = inverse_of_powers(sums.of[0]);
    return several(inverse, sums.of[1] * inverse);
  }

  template <class Walker, class Factors, class At>
  MS_OPS_INLINE void write(const Walker& slice, const Exponentials<Walker, T>& powers,
                           Factors factors, At at) const {
    const auto inverse = factors.of[0], mean = factors.of[1];
    const auto gradient = slice.read(dy, at);
    slice.write(dx, at,
                form == Form::kSoftmax      ? powers.recall(at) * inverse * (gradient - mean)
                : form == Form::kLogSoftmax ? gradient - powers.recall(at) * mean
                                            : gradient - mean);
  }
};

/// Takes a slice through the Steps, a pass for each.
template <class Steps>
struct InPasses {
  typename Steps::Problem problem;

  template <class Walker>
  MS_OPS_INLINE void operator()(int64_t item, const Walker& slice) const {
    const Steps steps(problem, item);
    const Exponentials powers(slice, steps.x, problem.hidden_is_zero);
    const auto factors = steps.factors(slice.template sums<Steps::kSums>(
        [&](auto at) MS_OPS_LAMBDA { return steps.terms(slice, powers, at); }));
    slice.for_each([&](auto at) MS_OPS_LAMBDA { steps.write(slice, powers, factors, at); });
  }
};

}  // namespace ms_ops::softmax
