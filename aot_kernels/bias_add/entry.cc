#include "common/entry.h"

#include "bias_add/bias_add.h"

namespace ms_ops::bias_add {
namespace {

int channel_axis(const Call& call, const char* argument) {
  const Shape& data = call.shape(0);
  require(data.rank() >= 2, argument, " must have 2 or more axes, got shape ", data);
  return call.option<ChannelAxis>("data_format") == ChannelAxis::kFirst ? 1 : data.rank() - 1;
}

void check_bias_shape(const Call& call) {
  call.require_shape("bias", {call.shape(0)[channel_axis(call, "input_x")]});
}

}  // namespace

BiasLayout::BiasLayout(const Call& call) : vmap_items(call.vmap_items()) {
  const Shape& data = call.shape(0);
  const int axis = channel_axis(call, "input_x");
  outer = data.elements(0, axis);
  channels = data[axis];
  inner = data.elements(axis + 1, data.rank());
}

Types BiasAdd::types(const InputTypes& inputs) {
  inputs.require("input_x", BiasAddTypes{});
  inputs.require("bias", {compute_type(inputs[0])});
  return {inputs[0]};
}

Shapes BiasAdd::shapes(const Call& call) {
  if (call.option<Activation>("activation") != Activation::kNone) {
    require_type("with an activation, input_x", call.data_type(), FloatTypes{});
  }
  check_bias_shape(call);
  return {call.shape(0)};
}

BiasAdd::BiasAdd(const Call& call)
    : layout(call), activation(call.option<Activation>("activation")), x(call.input("input_x")),
      bias(call.input("bias")), out(call.output(0)) {}

Types BiasAddGrad::types(const InputTypes& inputs) {
  inputs.require("dout", BiasAddTypes{});
  return {compute_type(inputs[0])};
}

Shapes BiasAddGrad::shapes(const Call& call) {
  return {Shape{call.shape(0)[channel_axis(call, "dout")]}};
}

BiasAddGrad::BiasAddGrad(const Call& call)
    : layout(call), dout(call.input("dout")), dbias(call.output(0)) {}

Types BiasActivationGrad::types(const InputTypes& inputs) {
  inputs.require("input_x", FloatTypes{});
  inputs.require("dout", {inputs[0]});
  return {BiasAdd::types(inputs)[0], inputs[1]};
}

Shapes BiasActivationGrad::shapes(const Call& call) {
  require(call.option("order") > 0 && call.option<Activation>("activation") != Activation::kNone,
          "the gradient of an activation needs an activation and an order of 1 or more");
  check_bias_shape(call);
  call.require_shape("dout", call.shape(0));
  return {call.shape(0), call.shape(1)};
}

BiasActivationGrad::BiasActivationGrad(const Call& call)
    : layout(call), activation(call.option<Activation>("activation")),
      order(call.option<int>("order")), x(call.input("input_x")), bias(call.input("bias")),
      dout(call.input("dout")), dx(call.output(0)), dbias(call.output(1)) {}

}  // namespace ms_ops::bias_add

MS_OPS_ENTRY_POINT(bias_add, BiasAdd)
MS_OPS_ENTRY_POINT(bias_add, BiasAddGrad)
MS_OPS_ENTRY_POINT(bias_add, BiasActivationGrad)
