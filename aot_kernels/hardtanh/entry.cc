#include "common/entry.h"

#include "hardtanh/hardtanh.h"

namespace ms_ops::hardtanh {

Types Hardtanh::types(const InputTypes& inputs) {
  inputs.require("input", ComputeTypes{});
  inputs.require("dout", {inputs["input"]});
  return {inputs["input"]};
}

Shapes Hardtanh::shapes(const Call& call) {
  if (call.has("dout")) call.require_shape("dout", call.shape("input"));
  return {call.shape("input")};
}

Hardtanh::Hardtanh(const Call& call)
    : vmap_items(call.vmap_items()), x(call.input("input")), low(call.input("min_val")),
      high(call.input("max_val")), dout(call.input("dout")), out(call.output(0)) {}

}  // namespace ms_ops::hardtanh

MS_OPS_ENTRY_POINT(hardtanh, Hardtanh)
