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

template <class T>
struct Forward {
  Softmax problem;
  Items<const T> inputs = problem.x.as<T>();
  Items<T> outputs = problem.out.as<T>();

  template <class Walker>
  MS_OPS_INLINE void operator()(int64_t item, const Walker& slice) const {
    const Exponentials powers(slice, inputs[item], problem.hidden_is_zero);
    T* out = outputs[item];
    const auto sum = slice.sum([&](auto at) MS_OPS_LAMBDA {
      slice.prefetch_next(out, at);
      return powers.compute(at);
    });
    if (problem.form == Form::kSoftmax) {
      const auto inverse = powers.inverse_of(sum);
      slice.for_each([&](auto at)
                         MS_OPS_LAMBDA { slice.write(out, at, powers.recall(at) * inverse); });
    } else {
      using C = Compute<T>;
      const C largest = !problem.hidden_is_zero ? INFINITY : C(sizeof(C) == 4 ? FLT_MAX : DBL_MAX);
      const auto log = sum == 0 ? sum : logarithm(sum);
      slice.for_each([&](auto at) MS_OPS_LAMBDA {
        const auto surprise = powers.gap(at) + log;
        slice.write(out, at, -(surprise > largest ? splat<typename Walker::V>(largest) : surprise));
      });
    }
  }
};

template <class T>
struct Backward {
  SoftmaxGrad problem;
  Items<const T> inputs = problem.x.as<T>(), dout = problem.dout.as<T>();
  Items<T> outputs = problem.out.as<T>();

  template <class Walker>
  MS_OPS_INLINE void operator()(int64_t item, const Walker& slice) const {
    const Exponentials powers(slice, inputs[item], problem.hidden_is_zero);
    const Form form = problem.form;
    const T* dy = dout[item];
    T* dx = outputs[item];
    const auto sums = slice.template sums<2>([&](auto at) MS_OPS_LAMBDA {
      slice.prefetch_next(dy, at);
      slice.prefetch_next(dx, at);
      const auto power = powers.compute(at), gradient = slice.read(dy, at);
      return several(power, form == Form::kLogSoftmax ? gradient : power * gradient);
    });
    const auto inverse = powers.inverse_of(sums.of[0]), mean = sums.of[1] * inverse;
    slice.for_each([&](auto at) MS_OPS_LAMBDA {
      const auto gradient = slice.read(dy, at);
      slice.write(dx, at,
                  form == Form::kSoftmax      ? powers.recall(at) * inverse * (gradient - mean)
                  : form == Form::kLogSoftmax ? gradient - powers.recall(at) * mean
                                              : gradient - mean);
    });
  }
};

}  // namespace ms_ops::softmax
