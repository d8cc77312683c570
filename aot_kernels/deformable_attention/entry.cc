#include "common/entry.h"

#include "deformable_attention/deformable_attention.h"

namespace ms_ops::deformable_attention {
namespace {

enum Position { kValue, kLocations, kWeights, kShapes, kStarts, kDout };

void check_types(const Types& inputs, size_t first_direction) {
  require_type("value", inputs[kValue], FloatTypes{});
  Types readable = {compute_type(inputs[kValue])};
  if (is_half(inputs[kValue])) readable.push_back(inputs[kValue]);
  require_type("sampling_locations", inputs[kLocations], readable);
  require_type("attention_weights", inputs[kWeights], readable);
  require_type("spatial_shapes", inputs[kShapes], {DType::kInt32, DType::kInt64});
  require_type("level_start", inputs[kStarts], {DType::kInt32, DType::kInt64});
  for (size_t index = first_direction; index < inputs.size(); ++index) {
    require_type("a direction", inputs[index], readable);
  }
}

/// Gives the result's shape.
Shape check_shapes(const Call& call, int first_direction) {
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
  require(call.inputs() - first_direction <= kMaxDirections,
          "derivatives beyond the fourth are not implemented");
  for (int index = first_direction; index < call.inputs(); ++index) {
    require_shape("a direction", call.shape(index), locations);
  }
  return {value[0], queries, value.elements(2, 4)};
}

}  // namespace

Attention::Attention(const Call& call, int first_direction)
    : vmap_items(call.vmap_items()), batch(call.shape(kValue)[0]), rows(call.shape(kValue)[1]),
      heads(call.shape(kValue)[2]), channels(call.shape(kValue)[3]),
      queries(call.shape(kLocations)[1]), points(call.shape(kLocations)[4]),
      samples(call.shape(kLocations).elements(3, 5)), value(call.input(kValue)),
      locations(call.input(kLocations)), weights(call.input(kWeights)),
      levels{call.input(kShapes), call.input(kStarts), call.option<Starts>("has_level_start"),
             call.shape(kLocations)[3], rows},
      direction_count(call.inputs() - first_direction) {
  for (int index = 0; index < direction_count; ++index)
    directions[index] = call.input(first_direction + index);
}

Types DeformableAttention::types(const Types& inputs) {
  check_types(inputs, kSignature.inputs);
  return {inputs[kValue]};
}

Shapes DeformableAttention::shapes(const Call& call) {
  return {check_shapes(call, kSignature.inputs)};
}

DeformableAttention::DeformableAttention(const Call& call)
    : attention(call, kSignature.inputs), out(call.output(0)) {}

Types DeformableAttentionGrad::types(const Types& inputs) {
  check_types(inputs, kSignature.inputs);
  require_type("dout", inputs[kDout], {inputs[kValue]});
  return {inputs[kValue], inputs[kLocations], inputs[kWeights]};
}

Shapes DeformableAttentionGrad::shapes(const Call& call) {
  require_shape("dout", call.shape(kDout), check_shapes(call, kSignature.inputs));
  return {call.shape(kValue), call.shape(kLocations), call.shape(kWeights)};
}

DeformableAttentionGrad::DeformableAttentionGrad(const Call& call)
    : attention(call, kSignature.inputs), deterministic(call.option<bool>("deterministic")),
      dout(call.input(kDout)), dvalue(call.output(0)), dlocations(call.output(1)),
      dweights(call.output(2)) {}

}  // namespace ms_ops::deformable_attention

MS_OPS_ENTRY_POINT(deformable_attention, DeformableAttention)
MS_OPS_ENTRY_POINT(deformable_attention, DeformableAttentionGrad)
