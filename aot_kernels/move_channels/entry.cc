#include "common/entry.h"

#include "move_channels/move_channels.h"

namespace ms_ops::move_channels {
namespace {

/// The axes from this one on move in front of the others, but for the batch.
int first_moved_axis(const Call& call) {
  const Shape& x = call.shape("input");
  require(x.rank() >= 2, "input must have 2 or more axes, got shape ", x);
  return call.option<bool>("to_last") ? 2 : x.rank() - 1;
}

}  // namespace

Types MoveChannels::types(const InputTypes& inputs) {
  inputs.require("input", FloatTypes{});
  return {inputs["input"]};
}

Shapes MoveChannels::shapes(const Call& call) {
  const Shape& x = call.shape("input");
  const int moved = first_moved_axis(call);
  return {x.slice(0, 1) + x.slice(moved, x.rank()) + x.slice(1, moved)};
}

MoveChannels::MoveChannels(const Call& call) : x(call.input("input")), out(call.output(0)) {
  const Shape& shape = call.shape("input");
  const int moved = first_moved_axis(call);
  matrices = call.vmap_items() * shape[0];
  rows = shape.elements(1, moved);
  columns = shape.elements(moved, shape.rank());
}

}  // namespace ms_ops::move_channels

MS_OPS_ENTRY_POINT(move_channels, MoveChannels)
