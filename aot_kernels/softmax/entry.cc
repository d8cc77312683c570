#include "common/entry.h"

#include "softmax/softmax.h"

namespace ms_ops::softmax {
namespace {

enum class Counted { kFromFirst, kFromLast, kAsClasses };

/// A tensor without axes counts as having one.
int axis_of(const Call& call) {
  const int rank = max(call.shape("input").rank(), 1), given = call.option<int>("axis");
  const auto counted = call.option<Counted>("counted");
  if (counted == Counted::kAsClasses) return rank > 1;
  const bool from_last = counted == Counted::kFromLast;
  require(given < rank, "axis must be from ", -rank, " to ", rank - 1, ", got ",
          from_last ? -1 - given : given);
  return from_last ? rank - 1 - given : given;
}

Slices slices_of(const Call& call) {
  const Shape& x = call.shape("input");
  const int axis = axis_of(call);
  if (x.empty()) return {1, 1, 1};
  return {x.elements(0, axis), x[axis], x.elements(axis + 1, x.rank())};
}

}  // namespace

Types Softmax::types(const InputTypes& inputs) {
  inputs.require("input", FloatTypes{});
  return {inputs["input"]};
}

Shapes Softmax::shapes(const Call& call) {
  axis_of(call);
  return {call.shape("input")};
}

Softmax::Softmax(const Call& call)
    : slices(slices_of(call)), form(call.option<Form>("form")),
      hidden_is_zero(call.option<bool>("hidden_is_zero")), vmap_items(call.vmap_items()),
      x(call.input("input")), out(call.output(0)) {}

Types SoftmaxGrad::types(const InputTypes& inputs) {
  inputs.require("dout", Softmax::types(inputs));
  return {inputs["input"]};
}

Shapes SoftmaxGrad::shapes(const Call& call) {
  call.require_shape("dout", call.shape("input"));
  return Softmax::shapes(call);
}

}  // namespace ms_ops::softmax

MS_OPS_ENTRY_POINT(softmax, Softmax)
MS_OPS_ENTRY_POINT(softmax, SoftmaxGrad)
