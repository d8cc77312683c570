#include "common/entry.h"

#include "median/median.h"

namespace ms_ops::median {
namespace {

/// Bit i is set if axis i is reduced.
uint32_t reduced_axes(const Call& call) {
  const Shape& shape = call.shape(0);
  require(shape.rank() <= kMaxMedianRank, "input must have at most ", kMaxMedianRank,
          " axes, got shape ", shape);
  // A 0-d input is its own median along axis 0 or -1.
  const int rank = max(shape.rank(), 1);
  const int64_t from_front = call.option("axes"), from_back = call.option("negative_axes");
  uint32_t reduced = 0;
  for (int axis = -kMaxMedianRank; axis < kMaxMedianRank; ++axis) {
    if (!((axis < 0 ? from_back >> (-1 - axis) : from_front >> axis) & 1)) continue;
    require(-rank <= axis && axis < rank, "axis must be from ", -rank, " to ", rank - 1,
            " for input of shape ", shape, ", got ", axis);
    const uint32_t bit = 1u << (axis + rank) % rank;
    require(!(reduced & bit), "axis must name each axis once, got both ", axis, " and ",
            axis - rank);
    reduced |= bit;
  }
  return reduced ? reduced : ~0u;
}

Shape result_shape(const Call& call) {
  const Shape& shape = call.shape(0);
  const uint32_t reduced = reduced_axes(call);
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!(reduced >> axis & 1)) {
      result.push_back(shape[axis]);
      continue;
    }
    require(shape[axis] != 0, "input must not be empty along a reduced axis, got shape ", shape,
            " and axis ", axis);
    if (call.option<bool>("keepdims")) result.push_back(1);
  }
  return result;
}

Types derivative_types(const Types& inputs, const char* marks, DType type_of_marks) {
  const DType gradient = is_float(inputs[0]) ? inputs[0] : DType::kFloat32;
  require_type("the gradient", inputs[1], {gradient});
  for (size_t input = 2; input < inputs.size(); ++input) {
    require_type(marks, inputs[input], {type_of_marks});
  }
  return {gradient};
}

Shapes derivative_shapes(const Call& call, const char* marks, const Shape& from, const Shape& to) {
  require_shape("the gradient", call.shape(1), from);
  for (int input = 2; input < call.inputs(); ++input) {
    require_shape(marks, call.shape(input), result_shape(call));
  }
  return {to};
}

}  // namespace

void AxisRuns::add_outer_axis(int64_t axis_size, int64_t stride) {
  if (axis_size == 1) return;
  Run& outermost = runs[count - 1];
  if (size == 1) {
    outermost = {axis_size, stride};
  } else if (outermost.size * outermost.stride == stride) {
    outermost.size *= axis_size;
  } else {
    runs[count++] = {axis_size, stride};
  }
  size *= axis_size;
}

MedianLayout::MedianLayout(const Call& call, int64_t vmap_items) {
  const Shape& shape = call.shape(0);
  const uint32_t reduced = reduced_axes(call);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    (reduced >> axis & 1 ? positions : results).add_outer_axis(shape[axis], elements());
  }
  results.add_outer_axis(vmap_items, elements());
}

Types Median::types(const Types& inputs) { return {inputs[0], DType::kInt64}; }

Shapes Median::shapes(const Call& call) {
  if (call.option<MedianMethod>("method") == MedianMethod::kMidpoint) {
    require_type("with method 'midpoint', input", call.data_type(), FloatTypes{});
  }
  return Shapes(2, result_shape(call));
}

Median::Median(const Call& call)
    : layout(call, call.vmap_items()),
      rule{call.option<MedianMethod>("method"), call.option<bool>("ignore_nan")}, x(call.input(0)),
      values(call.output(0)), indices(call.output(1)) {}

MedianDerivative::MedianDerivative(const Call& call)
    : layout(call, 1), vmap_items(call.vmap_items()), sides(call.inputs() - 2), x(call.input(0)),
      gradient(call.input(1)), lower(call.input(2)), upper(call.input(call.inputs() - 1)),
      out(call.output(0)) {}

Types MedianScatter::types(const Types& inputs) {
  return derivative_types(inputs, "indices", DType::kInt64);
}

Shapes MedianScatter::shapes(const Call& call) {
  return derivative_shapes(call, "indices", result_shape(call), call.shape(0));
}

Types MedianGather::types(const Types& inputs) { return MedianScatter::types(inputs); }

Shapes MedianGather::shapes(const Call& call) {
  return derivative_shapes(call, "indices", call.shape(0), result_shape(call));
}

Types MedianSpread::types(const Types& inputs) { return derivative_types(inputs, "y", inputs[0]); }

Shapes MedianSpread::shapes(const Call& call) {
  return derivative_shapes(call, "y", result_shape(call), call.shape(0));
}

Types MedianAverage::types(const Types& inputs) { return MedianSpread::types(inputs); }

Shapes MedianAverage::shapes(const Call& call) {
  return derivative_shapes(call, "y", call.shape(0), result_shape(call));
}

}  // namespace ms_ops::median

MS_OPS_ENTRY_POINT(median, Median)
MS_OPS_ENTRY_POINT(median, MedianScatter)
MS_OPS_ENTRY_POINT(median, MedianGather)
MS_OPS_ENTRY_POINT(median, MedianSpread)
MS_OPS_ENTRY_POINT(median, MedianAverage)
