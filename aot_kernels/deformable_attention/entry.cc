#include "common/entry.h"

#include "deformable_attention/deformable_attention.h"

namespace ms_ops::deformable_attention {
namespace {

enum Position { kValue, kLocations, kWeights, kShapes, kStarts };

/// Gives the result's shape.
Shape check_shapes(const Call& call) {
  const Shape &value = call.shape(kValue), &locations = call.shape(kLocations);
  require(value.rank() == 4, "value must have shape (N, S, heads, C), got ", value);
  require(value[1] <= INT32_MAX, "value may have at most 2^31 - 1 rows, got shape ", value);
  require(locations.rank() == 6, "sampling_locations must have shape (N, Q, heads, L, P, 2), got ",
          locations);
  const int64_t queries = locations[1], levels = locations[3];
  require_shape("sampling_locations", locations,
                {value[0], queries, value[2], levels, locations[4], 2});
  require_shape("attention_weights", call.shape(kWeights), locations.slice(0, 5));
  require_shape("spatial_shapes", call.shape(kShapes), {levels, 2});
  if (call.option<Starts>("has_level_start") == Starts::kGiven)
    require_shape("level_start", call.shape(kStarts), {levels});
  require(call.count("directions") <= kMaxDirections,
          "derivatives beyond the fourth are not implemented");
  call.require_shape("directions", locations);
  return {value[0], queries, value.elements(2, 4)};
}

}  // namespace

Attention::Attention(const Call& call)
    : vmap_items(call.vmap_items()), batch(call.shape(kValue)[0]), rows(call.shape(kValue)[1]),
      heads(call.shape(kValue)[2]), channels(call.shape(kValue)[3]),
      queries(call.shape(kLocations)[1]), points(call.shape(kLocations)[4]),
      samples(call.shape(kLocations).elements(3, 5)), value(call.input(kValue)),
      locations(call.input(kLocations)), weights(call.input(kWeights)),
      levels{call.input(kShapes), call.input(kStarts), call.option<Starts>("has_level_start"),
             call.shape(kLocations)[3], rows},
      direction_count(call.count("directions")) {
  for (int i = 0; i < direction_count; ++i) directions[i] = call.input("directions", i);
}

Types DeformableAttention::types(const InputTypes& inputs) {
  const DType data = inputs[kValue];
  inputs.require("value", FloatTypes{});
  const Types readable = is_half(data) ? Types{DType::kFloat32, data} : Types{data};
  for (const char* name : {"sampling_locations", "attention_weights", "directions"})
    inputs.require(name, readable);
  for (const char* name : {"spatial_shapes", "level_start"})
    inputs.require(name, {DType::kInt32, DType::kInt64});
  return {data};
}

Shapes DeformableAttention::shapes(const Call& call) { return {check_shapes(call)}; }

DeformableAttention::DeformableAttention(const Call& call) : attention(call), out(call.output(0)) {}

Types DeformableAttentionGrad::types(const InputTypes& inputs) {
  inputs.require("dout", DeformableAttention::types(inputs));
  return {inputs[kValue], inputs[kLocations], inputs[kWeights]};
}

Shapes DeformableAttentionGrad::shapes(const Call& call) {
  call.require_shape("dout", check_shapes(call));
  return {call.shape(kValue), call.shape(kLocations), call.shape(kWeights)};
}

DeformableAttentionGrad::DeformableAttentionGrad(const Call& call)
    : attention(call), deterministic(call.option<bool>("deterministic")), dout(call.input("dout")),
      dvalue(call.output(0)), dlocations(call.output(1)), dweights(call.output(2)) {}

}  // namespace ms_ops::deformable_attention

MS_OPS_ENTRY_POINT(deformable_attention, DeformableAttention)
MS_OPS_ENTRY_POINT(deformable_attention, DeformableAttentionGrad)
