// A step of AdamW on many tensors in one call, as both devices see it.
#pragma once

#include "blocks/multi_tensor/multi_tensor.h"
#include "common/abi/call.h"
#include "common/math/square_root.h"

namespace ms_ops::adamw {

inline constexpr int kMostParameters = 256;

/// A parameter and its state have one type. Its gradient has that type or its compute type. Only
/// AMSGrad has the largest squares; without it their place repeats the squares.
enum List { kParameters, kGradients, kMeans, kSquares, kLargestSquares, kLists };
using Group = TensorGroup<kLists>;

/// What a step needs of the settings.
template <class C>
struct Coefficients {
  C sign, mean_step, square_step, square_kept, decay, step_size, root_scale, eps;

  template <class Narrow>
  MS_OPS_INLINE Coefficients<Narrow> as() const {
    return {Narrow(sign),  Narrow(mean_step), Narrow(square_step), Narrow(square_kept),
            Narrow(decay), Narrow(step_size), Narrow(root_scale),  Narrow(eps)};
  }

  /// Updates some elements, which `read(list)` gives and `write(list, values)` takes.
  template <class Read, class Write>
  MS_OPS_INLINE void update(bool keeps_largest, Read read, Write write) const {
    const auto gradient = read(kGradients) * sign, old_mean = read(kMeans),
               parameter = read(kParameters);
    const auto mean = old_mean + (gradient - old_mean) * mean_step;
    auto square = read(kSquares) * square_kept + gradient * gradient * square_step;
    write(kMeans, mean);
    write(kSquares, square);
    if (keeps_largest) write(kLargestSquares, square = max(square, read(kLargestSquares)));
    const auto step = mean * step_size / (square_root(square) * root_scale + eps);
    write(kParameters, parameter - (parameter * decay + step));
  }
};

/// Each is a float32 or float64 tensor of one element, so that a schedule may change it on the
/// device.
struct Settings {
  Input rate, weight_decay, beta1, beta2, eps;
  /// How many steps came before, which tells the moments' bias.
  Input earlier_steps;
  bool maximizes, corrects_bias;

  MS_OPS_INLINE Coefficients<double> coefficients() const {
    const double first = number(beta1), second = number(beta2);
    return {maximizes ? -1.0 : 1.0,
            1 - first,
            1 - second,
            second,
            number(rate) * number(weight_decay),
            number(rate) / bias_of(first),
            1 / square_root(bias_of(second)),
            number(eps)};
  }

 private:
  static MS_OPS_INLINE double number(const Input& given) {
    return given.type == DType::kFloat32 ? *static_cast<const float*>(given.data)
                                         : *static_cast<const double*>(given.data);
  }

  /// 1 - beta^steps, by repeated squaring.
  MS_OPS_INLINE double bias_of(double beta) const {
    if (!corrects_bias) return 1;
    const double earlier = number(earlier_steps);
    double power = beta;
    for (auto left = static_cast<int64_t>(earlier > 0 ? min(earlier, 1e18) : 0); left > 0;
         left /= 2) {
      if (left % 2) power *= beta;
      beta *= beta;
    }
    return 1 - power;
  }
};

inline constexpr Option kOptions[] = {Option::flag("maximize"), Option::flag("corrects_bias")};

constexpr Argument list(const char* name) { return Argument::list(name, 1, kMostParameters); }

/// MindSpore needs an output, and gets an empty one.
struct AdamW {
  static constexpr auto kSignature =
      Signature("AdamW",
                {list("params").written(), list("gradients"), list("means").written(),
                 list("squares").written(), "lr", "weight_decay", "beta1", "beta2", "eps",
                 "earlier_steps"},
                1)
          .with_options(kOptions);
  static Types types(const InputTypes& inputs) { return check_types(inputs, false); }
  static Shapes shapes(const Call& call) { return check_shapes(call, false); }
  explicit AdamW(const Call& call, bool is_amsgrad = false);

  bool keeps_largest;
  Stages<kLists> stages;
  Settings settings;

 protected:
  static Types check_types(const InputTypes& inputs, bool is_amsgrad);
  static Shapes check_shapes(const Call& call, bool is_amsgrad);
};

struct AmsGradW : AdamW {
  static constexpr auto kSignature =
      Signature("AdamW",
                {list("params").written(), list("gradients"), list("means").written(),
                 list("squares").written(), list("largest_squares").written(), "lr", "weight_decay",
                 "beta1", "beta2", "eps", "earlier_steps"},
                1)
          .with_options(kOptions);
  static Types types(const InputTypes& inputs) { return check_types(inputs, true); }
  static Shapes shapes(const Call& call) { return check_shapes(call, true); }
  explicit AmsGradW(const Call& call) : AdamW(call, true) {}
};

}  // namespace ms_ops::adamw
