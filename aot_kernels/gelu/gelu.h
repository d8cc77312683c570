// gelu's kernels, as both devices see them. The math is in common/math/activation.h.
#pragma once

#include "common/abi/call.h"
#include "common/math/activation.h"

namespace ms_ops::gelu {

inline constexpr Option kGeluOptions[] = {
    Option::choice("approximate", "none tanh"),
    Option::number("order", kMaxActivationOrder),
};

/// out = gelu(x)
struct Gelu {
  static constexpr auto kSignature = Signature("gelu", {"input"}, 1).with_options(kGeluOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call) { return {call.shape(0)}; }
  explicit Gelu(const Call& call);

  Activation form;
  int64_t vmap_items;
  Input x;
  Output out;
};

/// out = dout * (derivative number `order` of gelu)(x)
struct GeluGrad : Gelu {
  static constexpr auto kSignature =
      Signature("gelu", {"input", "dout"}, 1).with_options(kGeluOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit GeluGrad(const Call& call);

  int order;
  Input dout;
};

/// Calls `body(Tag<T>{}, Constant<form>{})`.
template <class Body>
void dispatch_form(const Gelu& problem, Body body) {
  dispatch(FloatTypes{}, problem.x.type, [&](auto tag) {
    dispatch_value<Activation::kGeluErf, Activation::kGelu>(problem.form,
                                                            [&](auto form) { body(tag, form); });
  });
}

}  // namespace ms_ops::gelu
