#include "common/entry.h"

#include "gelu/gelu.h"

namespace ms_ops::gelu {

Types Gelu::types(const InputTypes& inputs) {
  inputs.require("input", FloatTypes{});
  return {inputs["input"]};
}

Gelu::Gelu(const Call& call)
    : form(call.option<bool>("approximate") ? Activation::kGelu : Activation::kGeluErf),
      vmap_items(call.vmap_items()), x(call.input("input")), out(call.output(0)) {}

Types GeluGrad::types(const InputTypes& inputs) {
  inputs.require("dout", {inputs["input"]});
  return Gelu::types(inputs);
}

Shapes GeluGrad::shapes(const Call& call) {
  require(call.option("order") > 0, "the gradient needs an order of 1 or more");
  call.require_shape("dout", call.shape("input"));
  return {call.shape("input")};
}

GeluGrad::GeluGrad(const Call& call)
    : Gelu(call), order(call.option<int>("order")), dout(call.input("dout")) {}

}  // namespace ms_ops::gelu

MS_OPS_ENTRY_POINT(gelu, Gelu)
MS_OPS_ENTRY_POINT(gelu, GeluGrad)
