// Conversion between float types, rounded once. The operators use it on their parameters and
// gradients: MindSpore's GPU target cannot cast bfloat16, and its CPU kernel takes half a
// millisecond to wake its threads.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::cast {

struct Cast {
  static constexpr auto kSignature = Signature("cast", {"input"}, 1);
  static Shapes shapes(const Call& call) { return {call.shape(0)}; }
  explicit Cast(const Call& call)
      : in(call.input(0)), out(call.output(0)), count(call.vmap_items() * in.item_size) {}

  Input in;
  Output out;
  /// With one operand, vmap's items are one flat array.
  int64_t count;
};

/// Each result type has its own entry point, since a type rule cannot read options.
template <class To>
struct CastTo : Cast {
  using Cast::Cast;

  static Types types(const InputTypes& inputs) {
    require_type("input", inputs[0], FloatTypes{});
    require<TypeError>(inputs[0] != kTypeOf<To>, "input is ", inputs[0], " already");
    return {kTypeOf<To>};
  }
};

using CastToFloat16 = CastTo<Half>;
using CastToBFloat16 = CastTo<BFloat16>;
using CastToFloat32 = CastTo<float>;
using CastToFloat64 = CastTo<double>;

/// Calls `body(from, to)` with pointers of the operands' types.
template <class To, class Body>
void dispatch_cast(const CastTo<To>& problem, Body body) {
  dispatch(FloatTypes{}, problem.in.type, [&](auto tag) {
    using From = TypeOf<decltype(tag)>;
    if constexpr (!std::is_same_v<From, To>) {
      body(static_cast<const From*>(problem.in.data), static_cast<To*>(problem.out.data));
    }
  });
}

}  // namespace ms_ops::cast
