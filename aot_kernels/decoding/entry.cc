#include "common/entry.h"

#include "decoding/decoding.h"

namespace ms_ops::decoding {
namespace {

/// The input's width. These kernels serve eager calls, so every size must be known.
int64_t checked_width(const Call& call) {
  require(call.sizes_are_known() && call.vmap_axes().empty(), "needs static shapes, outside vmap");
  const Shape& x = call.shape("input");
  require(x.rank() == 3 && x[1] == 1, "input must have shape (batch, 1, width), got ", x);
  require_shape("the norm's weight", call.shape("weights", 0), {x[2]});
  return x[2];
}

/// The number of outputs of a weight that has so many inputs.
int64_t outputs_of(const Call& call, int weight, int64_t inputs) {
  require_shape("a weight", call.shape("weights", weight), {kUnknownSize, inputs});
  return call.shape("weights", weight)[0];
}

}  // namespace

Residual::Residual(const Call& call)
    : batch(call.shape("input")[0]), width(call.shape("input")[2]), x(call.input("input")),
      eps(call.input("eps")), out(call.output(0)) {
  for (int i = 0; i < call.count("weights"); ++i) weights.push_back(call.input("weights", i));
}

Types DecodeGatedMlp::types(const InputTypes& inputs) {
  inputs.require("input", FloatTypes{});
  inputs.require("weights", {inputs["input"]});
  return {inputs["input"]};
}

Shapes DecodeGatedMlp::shapes(const Call& call) {
  const int64_t width = checked_width(call), hidden = outputs_of(call, kGate, width);
  require_shape("the up projection", call.shape("weights", kUp), {hidden, width});
  require_shape("the down projection", call.shape("weights", kDown), {width, hidden});
  return {call.shape("input")};
}

Types DecodeAttention::types(const InputTypes& inputs) {
  const Types data = DecodeGatedMlp::types(inputs);
  for (const char* name : {"cos", "sin", "keys", "values", "mask"}) inputs.require(name, data);
  return Types(3, data[0]);
}

Shapes DecodeAttention::shapes(const Call& call) {
  const int64_t width = checked_width(call), batch = call.shape("input")[0];
  call.require_shape("keys", {batch, kUnknownSize, kUnknownSize, kUnknownSize});
  Shape keys = call.shape("keys");
  call.require_shape("values", keys);
  const int64_t head_width = keys[3], shared = keys[1] * head_width;
  const int64_t queries = outputs_of(call, kQuery, width);
  require(shared > 0 && head_width % 2 == 0 && queries > 0 && queries % shared == 0,
          "keys of shape ", keys, " do not fit ", queries, " features of queries");
  for (int i : {kKey, kValue}) require_shape("a weight", call.shape("weights", i), {shared, width});
  require_shape("the output projection", call.shape("weights", kOutput), {width, queries});
  const int count = call.count("weights");
  require(count == kBiases || count == kWeights, "the biases must be all three or none");
  for (int i = kBiases; i < count; ++i) {
    require_shape("a bias", call.shape("weights", i), {i == kBiases ? queries : shared});
  }
  const auto batch_of = [&](const char* name) {
    return !call.shape(name).empty() && call.shape(name)[0] == 1 ? 1 : batch;
  };
  for (const char* name : {"cos", "sin"})
    call.require_shape(name, {batch_of("cos"), 1, head_width});
  call.require_shape("mask", {batch_of("mask"), 1, 1, kUnknownSize});
  ++keys[2];
  require(call.shape("mask")[3] >= keys[2], "mask must cover ", keys[2], " keys, got shape ",
          call.shape("mask"));
  return {call.shape("input"), keys, keys};
}

DecodeAttention::DecodeAttention(const Call& call)
    : Residual(call), key_heads(call.shape("keys")[1]), past(call.shape("keys")[2]),
      head_width(call.shape("keys")[3]), table_stride(call.shape("cos")[0] == 1 ? 0 : head_width),
      mask_stride(call.shape("mask")[0] == 1 ? 0 : call.shape("mask")[3]),
      scale(call.input("scale")), cos(call.input("cos")), sin(call.input("sin")),
      keys(call.input("keys")), values(call.input("values")), mask(call.input("mask")),
      new_keys(call.output(1)), new_values(call.output(2)) {
  heads = call.shape("weights", kQuery)[0] / head_width;
}

}  // namespace ms_ops::decoding

MS_OPS_ENTRY_POINT(decoding, DecodeGatedMlp)
MS_OPS_ENTRY_POINT(decoding, DecodeAttention)
