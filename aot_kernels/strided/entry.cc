#include "common/entry.h"

#include "strided/strided.h"

namespace ms_ops::strided {
namespace {

Shape given_sizes(const Call& call) {
  const Shape& sizes = call.shape("sizes");
  require(sizes.rank() > 0, "sizes must have an axis before the result's");
  return sizes.slice(1, sizes.rank());
}

Shape with_rank(const Shape& shape, int rank) { return Shape(rank - shape.rank(), 1) + shape; }

Shape broadcast_shape(const Shape& a, const Shape& b) {
  const int rank = max(a.rank(), b.rank());
  Shape shape = with_rank(a, rank);
  const Shape other = with_rank(b, rank);
  for (int axis = 0; axis < rank; ++axis) {
    shape[axis] = broadcast_size("an axis", shape[axis], other[axis]);
  }
  return shape;
}

Axes fewest_axes(const Call& call, const Shape& shape, const Shape& from, const Shape& other) {
  require(call.vmap_items() == 1, "vmap is not supported");
  Axes axes;
  if (shape.elements() == 0) return axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Axis next{shape[axis], shape.elements(axis + 1, shape.rank()), from[axis], other[axis]};
    if (next.size == 1) continue;
    if (!axes.empty() && axes.back().from_stride == next.size * next.from_stride &&
        axes.back().other_stride == next.size * next.other_stride) {
      axes.back() = next.with_size(axes.back().size * next.size);
    } else {
      axes.push_back(next);
    }
  }
  while (axes.size() < 2) axes.insert(axes.begin(), {1, 0, 0, 0});
  return axes;
}

}  // namespace

Types StridedCopy::types(const InputTypes& inputs) {
  inputs.require("sizes", FloatTypes{});
  inputs.require("storage", {DType::kUInt8});
  inputs.require("strides", {DType::kInt64});
  return {inputs["sizes"]};
}

Shapes StridedCopy::shapes(const Call& call) {
  const Shape shape = given_sizes(call);
  call.require_shape("strides", {shape.rank()});
  return {shape};
}

StridedCopy::StridedCopy(const Call& call) : storage(call.input("storage")), out(call.output(0)) {
  const Shape shape = given_sizes(call);
  const int64_t* given = call.input("strides").as<int64_t>().data;
  Shape strides(given, given + shape.rank());
  // How many elements the storage has after the furthest one so far.
  int64_t room = storage.item_size / element_bytes(out.type) - 1;
  for (int axis = 0; axis < shape.rank() && room >= 0; ++axis) {
    const int64_t steps = shape[axis] - 1, stride = strides[axis];
    if (steps > 0) room = stride >= 0 && stride <= room / steps ? room - steps * stride : -1;
  }
  require(room >= 0 || shape.elements() == 0, "the view must lie inside its storage");
  axes = fewest_axes(call, shape, strides, strides);
}

Types Arithmetic::types(const InputTypes& inputs) {
  inputs.require("input", ComputeTypes{});
  inputs.require("other", {inputs["input"]});
  return {inputs["input"]};
}

Shapes Arithmetic::shapes(const Call& call) {
  return {broadcast_shape(call.shape("input"), call.shape("other"))};
}

Arithmetic::Arithmetic(const Call& call)
    : operation(call.option<Operation>("operation")), x(call.input("input")),
      other(call.input("other")), out(call.output(0)) {
  const Shape shape = shapes(call)[0];
  axes = fewest_axes(call, shape, broadcast_strides(call.shape("input"), shape.rank()),
                     broadcast_strides(call.shape("other"), shape.rank()));
}

Types SumToShape::types(const InputTypes& inputs) {
  inputs.require("input", ComputeTypes{});
  inputs.require("sizes", {inputs["input"]});
  return {inputs["input"]};
}

Shapes SumToShape::shapes(const Call& call) {
  const Shape shape = given_sizes(call);
  call.require_shape("input", broadcast_shape(call.shape("input"), shape));
  return {shape};
}

SumToShape::SumToShape(const Call& call) : x(call.input("input")), out(call.output(0)) {
  const Shape& shape = call.shape("input");
  const Shape strides = broadcast_strides(given_sizes(call), shape.rank());
  axes = fewest_axes(call, shape, strides, strides);
}

}  // namespace ms_ops::strided

MS_OPS_ENTRY_POINT(strided, StridedCopy)
MS_OPS_ENTRY_POINT(strided, Arithmetic)
MS_OPS_ENTRY_POINT(strided, SumToShape)
