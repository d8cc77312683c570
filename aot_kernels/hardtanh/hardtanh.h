// hardtanh and relu6, on CPU. MindSpore's relu6 and clamp turn NaN into a limit.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::hardtanh {

/// Clamps the input. With `dout` it gives the gradient, which is 0 at the limits too.
struct Hardtanh {
  static constexpr auto kSignature =
      Signature("hardtanh",
                {"input", Argument::number("min_val"), Argument::number("max_val"),
                 Argument::optional("dout")},
                1);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Hardtanh(const Call& call);

  int64_t vmap_items;
  Input x, low, high, dout;
  Output out;
};

}  // namespace ms_ops::hardtanh
