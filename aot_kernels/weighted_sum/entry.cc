#include "common/entry.h"

#include <algorithm>

#include "weighted_sum/weighted_sum.h"

namespace ms_ops::weighted_sum {
namespace {

/// Every input before the weights is a term.
int count_terms(const Binding& binding) { return binding.index("weights"); }

void check_types(const InputTypes& operands) {
  require_type("inputs[0]", operands[0], FloatTypes{});
  // The first half type met settles which one may join float32.
  int leader = 0;
  for (int term = 1; term < count_terms(operands); ++term) {
    const DType type = operands[term], leading = operands[leader];
    const bool rival_halves = is_half(type) && is_half(leading) && type != leading;
    require<TypeError>(compute_type(type) == compute_type(leading) && !rival_halves,
                       "inputs must have one type, or float32 and one half type, got ", leading,
                       " in inputs[", leader, "] and ", type, " in inputs[", term, "]");
    if (is_half(type) && !is_half(leading)) leader = term;
  }
  operands.require("weights", {compute_type(operands[0])});
}

/// The inputs' shape, with every size that any of them knows.
Shape common_shape(const Call& call) {
  const int count = count_terms(call);
  Shape shape = call.shape(0);
  for (int term = 1; term < count; ++term) {
    const Shape& own = call.shape(term);
    require(agree(own, shape), "inputs[", term, "] must have the other inputs' shape ", shape,
            ", got ", own);
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::max(shape[axis], own[axis]);
  }
  call.require_shape("weights", {count});
  return shape;
}

}  // namespace

Terms::Terms(const Call& call)
    : count(count_terms(call)), vmap_items(call.vmap_items()), size(call.shape(0).elements()),
      weights(call.input("weights")), inputs() {
  for (int term = 0; term < count; ++term) {
    const Input input = call.input(term);
    inputs[term] = {input.data, input.map, input.type};
  }
}

DType Terms::narrowest_type() const {
  const Term* half =
      std::find_if(inputs, inputs + count, [](const Term& term) { return is_half(term.type); });
  return half == inputs + count ? result_type() : half->type;
}

bool Terms::is_mixed() const {
  return std::any_of(inputs, inputs + count,
                     [&](const Term& term) { return term.type != result_type(); });
}

Types WeightedSum::types(const InputTypes& inputs) {
  check_types(inputs);
  return {inputs[0]};
}

Shapes WeightedSum::shapes(const Call& call) { return {common_shape(call)}; }

WeightedSum::WeightedSum(const Call& call, const Output& destination)
    : terms(call), out(destination) {}

Shapes WeightedSumInPlace::shapes(const Call& call) {
  common_shape(call);
  return {Shape{0}};
}

Types WeightedSumGrad::types(const InputTypes& inputs) {
  check_types(inputs);
  inputs.require("dout", {inputs[0]});
  Types gradients = inputs.of("inputs");
  gradients.push_back(inputs["weights"]);
  return gradients;
}

Shapes WeightedSumGrad::shapes(const Call& call) {
  const int count = count_terms(call);
  Shapes gradients(count, common_shape(call));
  call.require_shape("dout", gradients[0]);
  gradients.push_back({count});
  return gradients;
}

WeightedSumGrad::WeightedSumGrad(const Call& call)
    : terms(call), grad_on_w(call.option<bool>("grad_on_w")), dout(call.input("dout")),
      dweights(call.output(terms.count)) {
  for (int term = 0; term < terms.count; ++term) dinputs[term] = call.output(term).data;
}

}  // namespace ms_ops::weighted_sum

MS_OPS_ENTRY_POINT(weighted_sum, WeightedSum)
MS_OPS_ENTRY_POINT(weighted_sum, WeightedSumInPlace)
MS_OPS_ENTRY_POINT(weighted_sum, WeightedSumGrad)
