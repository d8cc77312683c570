#include "common/entry.h"

#include "rotary/rotary.h"

namespace ms_ops::rotary {

Types Rotary::types(const InputTypes& inputs) {
  inputs.require("input", FloatTypes{});
  for (const char* name : {"cos", "sin"}) inputs.require(name, {inputs["input"]});
  return {inputs["input"]};
}

Shapes Rotary::shapes(const Call& call) {
  const Shape &x = call.shape("input"), &table = call.shape("cos");
  require(x.rank() == 3 && table.rank() == 3, "input and cos must have 3 axes, got shapes ", x,
          " and ", table);
  const int64_t width = table[2];
  call.require_shape("cos", {table[0] == 1 ? 1 : x[0], x[1], width});
  call.require_shape("sin", table);
  const bool is_unknown = width == kUnknownSize || x[2] == kUnknownSize;
  require(is_unknown || (width > 0 && width % 2 == 0 && x[2] % width == 0),
          "the width of cos must be even and divide input's ", x[2], ", got ", width);
  return {x};
}

Rotary::Rotary(const Call& call)
    : vmap_items(call.vmap_items()), rows(call.shape("input").elements(0, 2)),
      table_rows(call.shape("cos").elements(0, 2)),
      heads(call.shape("input")[2] / call.shape("cos")[2]), half(call.shape("cos")[2] / 2),
      is_transposed(call.option<bool>("is_transposed")), x(call.input("input")),
      cos(call.input("cos")), sin(call.input("sin")), out(call.output(0)) {}

Types RotaryTablesGrad::types(const InputTypes& inputs) {
  inputs.require("dout", Rotary::types(inputs));
  return Types(2, inputs["input"]);
}

Shapes RotaryTablesGrad::shapes(const Call& call) {
  call.require_shape("dout", Rotary::shapes(call)[0]);
  return Shapes(2, call.shape("cos"));
}

}  // namespace ms_ops::rotary

MS_OPS_ENTRY_POINT(rotary, Rotary)
MS_OPS_ENTRY_POINT(rotary, RotaryTablesGrad)
