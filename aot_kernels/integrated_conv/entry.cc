#include "common/entry.h"

#include "integrated_conv/integrated_conv.h"

namespace ms_ops::integrated_conv {
namespace {

void check_window(const char* argument, const Shape& weights, const Shape& input,
                  int64_t channels) {
  require(weights.rank() == input.rank() - 1 && agree(weights[0], channels), argument,
          " must have shape ", input.rank() == 3 ? "(C, kW)" : "(C, kH, kW)",
          ", where 2C is axis 1 of the input's shape ", input, ", got ", weights);
  for (int axis = 1; axis < weights.rank(); ++axis) {
    require(weights[axis] % 2 != 0, argument, " must have odd window sizes, got shape ", weights);
  }
}

/// Checks what both kernels take, and gives the shape of the convolution's result.
Shape checked_out_shape(const Call& call) {
  const Shape& input = call.shape(0);
  require(input.rank() == 3 || input.rank() == 4,
          "input must have shape (N, 2C, W) or (N, 2C, H, W), got ", input);
  require(input[1] == kUnknownSize || input[1] % 2 == 0,
          "input must have an even number of channels, src then dest, got shape ", input);
  Shape out = input;
  out[1] = input[1] == kUnknownSize ? kUnknownSize : input[1] / 2;
  check_window("pos_add", call.shape(1), input, out[1]);
  check_window("pos_mul", call.shape(2), input, out[1]);
  require_shape("pos_mul", call.shape(2), call.shape(1));
  call.require_shape("mask_input", input);
  call.require_shape("mask_add", call.shape("pos_add"));
  if (out[1] == kUnknownSize) out[1] = call.shape(1)[0];
  return out;
}

}  // namespace

ConvLayout::ConvLayout(const Call& call) : vmap_items(call.vmap_items()) {
  const Shape &input = call.shape(0), &window = call.shape(1);
  batch = input[0];
  channels = window[0];
  height = input.rank() == 4 ? input[2] : 1;
  width = input.back();
  window_height = input.rank() == 4 ? window[1] : 1;
  window_width = window.back();
  // A column is a row in memory, and kernels are at their best along rows.
  if (width == 1 && window_width == 1) {
    std::swap(height, width);
    std::swap(window_height, window_width);
  }
}

ConvOperands::ConvOperands(const Call& call)
    : layout(call), has_mask(call.has("mask_input")), input(call.input("input")),
      pos_add(call.input("pos_add")), pos_mul(call.input("pos_mul")),
      mask_input(has_mask ? call.input("mask_input") : input),
      mask_add(has_mask ? call.input("mask_add") : pos_add) {}

Types IntegratedConv::types(const InputTypes& inputs) {
  const DType data = inputs["input"];
  inputs.require("input", FloatTypes{});
  for (const char* name : {"pos_add", "pos_mul", "mask_add"})
    inputs.require(name, {compute_type(data)});
  require(inputs.has("mask_input") == inputs.has("mask_add"),
          "mask_input and mask_add must be given together");
  inputs.require("mask_input", {data});
  return {data};
}

Shapes IntegratedConv::shapes(const Call& call) { return {checked_out_shape(call)}; }

IntegratedConv::IntegratedConv(const Call& call) : ConvOperands(call), out(call.output(0)) {}

Types IntegratedConvGrad::types(const InputTypes& inputs) {
  inputs.require("dout", IntegratedConv::types(inputs));
  return {inputs[0], inputs[1], inputs[2]};
}

Shapes IntegratedConvGrad::shapes(const Call& call) {
  call.require_shape("dout", checked_out_shape(call));
  return {call.shape(0), call.shape(1), call.shape(2)};
}

IntegratedConvGrad::IntegratedConvGrad(const Call& call)
    : ConvOperands(call), dout(call.input("dout")), dinput(call.output(0)), dadd(call.output(1)),
      dmul(call.output(2)) {}

}  // namespace ms_ops::integrated_conv

MS_OPS_ENTRY_POINT(integrated_conv, IntegratedConv)
MS_OPS_ENTRY_POINT(integrated_conv, IntegratedConvGrad)
