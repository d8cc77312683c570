#include "common/entry.h"

#include "cross_entropy/cross_entropy.h"

namespace ms_ops::cross_entropy {
namespace {

int class_axis(const Shape& input) {
  require(input.rank() >= 1, "input must have 1 or more axes, got 0");
  return input.rank() > 1;
}

Slices samples_of(const Shape& input) {
  const int axis = class_axis(input);
  return {input.elements(0, axis), input[axis], input.elements(axis + 1, input.rank())};
}

}  // namespace

Types CrossEntropy::types(const InputTypes& inputs) {
  inputs.require("input", FloatTypes{});
  const DType type = inputs["input"];
  inputs.require("target", {DType::kInt32, DType::kInt64, type});
  inputs.require("weight", {compute_type(type)});
  return {compute_type(type)};
}

Shapes CrossEntropy::shapes(const Call& call) {
  const Shape& x = call.shape("input");
  const int axis = class_axis(x);
  require(x[axis] <= INT32_MAX, "input may have at most 2^31 - 1 classes, got ", x[axis]);
  const Shape samples = x.slice(0, axis) + x.slice(axis + 1, x.rank());
  call.require_shape("target", call.option<bool>("has_probabilities") ? x : samples);
  call.require_shape("weight", {x[axis]});
  return {call.option<Reduction>("reduction") == Reduction::kNone ? samples : Shape{}};
}

CrossEntropy::CrossEntropy(const Call& call)
    : samples(samples_of(call.shape("input"))), reduction(call.option<Reduction>("reduction")),
      holds(call.option<Holds>("holds")), has_probabilities(call.option<bool>("has_probabilities")),
      vmap_items(call.vmap_items()), x(call.input("input")), target(call.input("target")),
      weight(call.input("weight")), smoothing(call.input("label_smoothing").as<double>()),
      ignore_index(call.input("ignore_index").as<double>()), out(call.output(0)) {
  // A dry run has no data, and does not know the target's type.
  require<TypeError>(!target.data || is_float(target.type) == has_probabilities,
                     "target must hold ", has_probabilities ? "probabilities" : "classes", ", got ",
                     target.type);
}

Types CrossEntropyGrad::types(const InputTypes& inputs) {
  inputs.require("dout", CrossEntropy::types(inputs));
  return {inputs["input"]};
}

Shapes CrossEntropyGrad::shapes(const Call& call) {
  call.require_shape("dout", CrossEntropy::shapes(call)[0]);
  return {call.shape("input")};
}

}  // namespace ms_ops::cross_entropy

MS_OPS_ENTRY_POINT(cross_entropy, CrossEntropy)
MS_OPS_ENTRY_POINT(cross_entropy, CrossEntropyGrad)
