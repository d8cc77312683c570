// Between (N, C, *) and (N, *, C), for the adapters of ConvNeXt's layers.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::move_channels {

inline constexpr Option kOptions[] = {Option::flag("to_last")};

/// Transposes `matrices` matrices, counted through the vmap items.
struct MoveChannels {
  static constexpr auto kSignature =
      Signature("move_channels", {"input"}, 1).with_options(kOptions);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit MoveChannels(const Call& call);

  /// Of the input.
  int64_t matrices, rows, columns;
  Input x;
  Output out;
};

}  // namespace ms_ops::move_channels
