#include "common/entry.h"

#include "gelu/gelu.h"

namespace ms_ops::gelu {

Types Gelu::types(const Types& inputs) {
  require_type("input", inputs[0], FloatTypes{});
  return {inputs[0]};
}

Gelu::Gelu(const Call& call)
    : form(call.option<bool>("approximate") ? Activation::kGelu : Activation::kGeluErf),
      vmap_items(call.vmap_items()), x(call.input(0)), out(call.output(0)) {}

Types GeluGrad::types(const Types& inputs) {
  require_type("dout", inputs[1], {inputs[0]});
  return Gelu::types(inputs);
}

Shapes GeluGrad::shapes(const Call& call) {
  require(call.option("order") > 0, "the gradient needs an order of 1 or more");
  require_shape("dout", call.shape(1), call.shape(0));
  return {call.shape(0)};
}

GeluGrad::GeluGrad(const Call& call)
    : Gelu(call), order(call.option<int>("order")), dout(call.input(1)) {}

}  // namespace ms_ops::gelu

MS_OPS_ENTRY_POINT(gelu, Gelu)
MS_OPS_ENTRY_POINT(gelu, GeluGrad)
