// bias_add's kernels, as both devices see them.
#pragma once

#include <numeric>

#include "common/abi/call.h"
#include "common/math/activation.h"

namespace ms_ops::bias_add {

enum class ChannelAxis { kFirst, kLast };

inline constexpr Option kBiasAddOptions[] = {
    Option::choice("data_format", "NCHW|NCDHW NHWC"),
    Option::choice("activation", "None relu gelu silu gelu_erf"),
    Option::number("order", kMaxActivationOrder),
};

using BiasAddTypes = TypeList<Half, BFloat16, float, double, int32_t, int64_t>;

/// One item of the data as an array (outer, channels, inner).
struct BiasLayout {
  int64_t vmap_items, outer, channels, inner;

  explicit BiasLayout(const Call& call);
  MS_OPS_INLINE int64_t period() const { return channels * inner; }
  MS_OPS_INLINE int64_t item_size() const { return outer * period(); }
  /// The fewest rows, of `period` elements each, that hold a multiple of `width` elements.
  int64_t rows_to_fill(int64_t width) const { return width / std::gcd(period(), width); }
};

/// out = activation(x + bias)
struct BiasAdd {
  static constexpr auto kSignature =
      Signature("bias_add", {"input_x", "bias"}, 1).with_options(kBiasAddOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit BiasAdd(const Call& call);

  BiasLayout layout;
  Activation activation;
  Input x, bias;
  Output out;
};

/// dbias = dout summed over every axis but the channels
struct BiasAddGrad {
  static constexpr auto kSignature =
      Signature("bias_add", {"dout"}, 1).with_options(kBiasAddOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit BiasAddGrad(const Call& call);

  BiasLayout layout;
  Input dout;
  Output dbias;
};

/// dx = dout * (derivative number `order` of the activation)(x + bias); dbias = dx summed
struct BiasActivationGrad {
  static constexpr auto kSignature =
      Signature("bias_add", {"input_x", "bias", "dout"}, 2).with_options(kBiasAddOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit BiasActivationGrad(const Call& call);

  BiasLayout layout;
  Activation activation;
  int order;
  Input x, bias, dout;
  Output dx, dbias;
};

/// Calls `body(Tag<T>{}, Constant<activation>{})` for float data and an activation other than none.
template <class Body>
void dispatch_activation(DType type, Activation activation, Body body) {
  dispatch(FloatTypes{}, type, [&](auto tag) {
    dispatch_value<Activation::kRelu, Activation::kGelu, Activation::kSilu, Activation::kGeluErf>(
        activation, [&](auto constant) { body(tag, constant); });
  });
}

/// Calls `body(Tag<T>{})` for any of BiasAddTypes. Integers come as unsigned, so that sums wrap.
template <class Body>
void dispatch_addable(DType type, Body body) {
  dispatch(BiasAddTypes{}, type, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    body(Tag<TypeOf<std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, Tag<T>>>>{});
  });
}

/// As dispatch_activation, for every type and activation that BiasAdd takes.
template <class Body>
void dispatch_forward(const BiasAdd& problem, Body body) {
  if (problem.activation != Activation::kNone) {
    return dispatch_activation(problem.x.type, problem.activation, body);
  }
  dispatch_addable(problem.x.type, [&](auto tag) { body(tag, Constant<Activation::kNone>{}); });
}

}  // namespace ms_ops::bias_add
