#include "common/entry.h"

#include "selection/selection.h"

namespace ms_ops::selection {
namespace {

/// Bit i is set if axis i is reduced.
uint32_t reduced_axes(const Call& call) {
  const Shape& shape = call.shape(0);
  require(shape.rank() <= kMaxRank, "input must have at most ", kMaxRank, " axes, got shape ",
          shape);
  // A 0-d input is its own median along axis 0 or -1.
  const int rank = max(shape.rank(), 1);
  const int64_t from_front = call.option("axes"), from_back = call.option("negative_axes");
  uint32_t reduced = 0;
  for (int axis = -kMaxRank; axis < kMaxRank; ++axis) {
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

void check_method(const Call& call) {
  const auto method = call.option<Method>("method");
  if (sides_of(method) == 1) return;
  require_type(
      method == Method::kLinear ? "with method 'linear', input" : "with method 'midpoint', input",
      call.data_type(), FloatTypes{});
}

Statistics median_of(const Call& call) {
  const Nans nans = call.option<bool>("ignore_nan") ? Nans::kIgnore : Nans::kPropagate;
  return {{call.option<Method>("method"), nans, 0.5, 0}, 1, false, {}};
}

/// The operands of quantile's kernels.
enum Position { kX, kQ, kLower, kUpper, kNonNan, kDy };

Statistics quantiles_of(const Call& call) {
  return {median_of(call).common, call.shape(kQ).elements(), true, call.input(kQ)};
}

Shape quantile_shape(const Call& call) {
  require(call.shape(kQ).rank() <= 1, "q must have at most one axis, got shape ", call.shape(kQ));
  return call.shape(kQ) + result_shape(call);
}

void check_derivative(const Types& inputs, bool has_dy) {
  require_type("input", inputs[kX], FloatTypes{});
  Quantile::types(inputs);
  for (int input : {kLower, kUpper, kNonNan})
    require_type("a mark", inputs[input], {DType::kInt64});
  if (has_dy) require_type("the gradient", inputs[kDy], {inputs[kX]});
  if (inputs.size() > size_t{kDy} + has_dy)
    require_type("the direction", inputs.back(), {inputs[kQ]});
}

void check_derivative(const Call& call, bool has_dy) {
  for (int input = kLower; input < call.inputs(); ++input) {
    require_shape(input < kDy ? "a mark" : "a gradient", call.shape(input),
                  input < kDy + has_dy ? quantile_shape(call) : call.shape(kQ));
  }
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
  if (size == 1 && stride != 0) {
    outermost = {axis_size, stride};
  } else if (outermost.size * outermost.stride == stride) {
    outermost.size *= axis_size;
  } else {
    runs[count++] = {axis_size, stride};
  }
  size *= axis_size;
}

Layout::Layout(const Call& call) {
  const Shape& shape = call.shape(0);
  const uint32_t reduced = reduced_axes(call);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    (reduced >> axis & 1 ? positions : results).add_outer_axis(shape[axis], elements());
  }
  stored = elements();
}

Layout Layout::of_all_items(const Call& call) {
  Layout layout(call);
  const Shape& axes = call.vmap_axes();
  for (int axis = axes.rank() - 1; axis >= 0; --axis) {
    const bool is_shared =
        axes[axis] > 1 && call.input(0).map(axes.elements(axis + 1, axes.rank())) == 0;
    layout.results.add_outer_axis(axes[axis], is_shared ? 0 : layout.stored);
    if (!is_shared) layout.stored *= axes[axis];
  }
  return layout;
}

Selection::Selection(const Call& call, const Statistics& wanted)
    : layout(Layout::of_all_items(call)), results_per_item(Layout(call).results.size),
      statistics(wanted), x(call.input(0)), values(call.output(0)),
      lower(call.output(1).as<int64_t>().data) {}

Types Median::types(const Types& inputs) { return {inputs[0], DType::kInt64}; }

Shapes Median::shapes(const Call& call) {
  check_method(call);
  return Shapes(2, result_shape(call));
}

Median::Median(const Call& call) : Selection(call, median_of(call)) {}

Types KthValue::types(const Types& inputs) { return Median::types(inputs); }

Shapes KthValue::shapes(const Call& call) {
  const Shape result = result_shape(call);
  const int64_t k = call.option("k");
  require(k > 0, "k must be at least 1, got 0");
  Shape reduced;
  for (int axis = 0; axis < call.shape(0).rank(); ++axis) {
    if (reduced_axes(call) >> axis & 1) reduced.push_back(call.shape(0)[axis]);
  }
  require(!reduced.is_known() || k <= reduced.elements(), "k must be from 1 to the axis's length ",
          reduced.elements(), ", got ", k);
  return Shapes(2, result);
}

KthValue::KthValue(const Call& call)
    : Selection(call, {{Method::kLower, Nans::kSortLast, 0, call.option("k") - 1}, 1, false, {}}) {}

Types Quantile::types(const Types& inputs) {
  require_type("q", inputs[kQ], FloatTypes{});
  return {inputs[kX], DType::kInt64, DType::kInt64, DType::kInt64};
}

Shapes Quantile::shapes(const Call& call) {
  check_method(call);
  return Shapes(4, quantile_shape(call));
}

Quantile::Quantile(const Call& call) : Selection(call, quantiles_of(call)) {
  upper = call.output(2).as<int64_t>().data;
  non_nan = call.output(3).as<int64_t>().data;
  q_is_mapped = statistics.q.map(call.vmap_items() - 1) != 0;
}

QuantileDerivative::QuantileDerivative(const Call& call, bool has_dy)
    : layout(call), vmap_items(call.vmap_items()), statistics(quantiles_of(call)),
      has_direction(call.inputs() > kDy + has_dy), x(call.input(kX)), lower(call.input(kLower)),
      upper(call.input(kUpper)), non_nan(call.input(kNonNan)), dy(call.input(has_dy ? kDy : kX)),
      direction(call.input(call.inputs() - 1)), out(call.output(0)) {}

Types QuantileScatter::types(const Types& inputs) {
  check_derivative(inputs, true);
  return {inputs[kX]};
}

Shapes QuantileScatter::shapes(const Call& call) {
  check_derivative(call, true);
  return {call.shape(kX)};
}

Types QuantileGather::types(const Types& inputs) {
  check_derivative(inputs, false);
  return {inputs[kX]};
}

Shapes QuantileGather::shapes(const Call& call) {
  check_derivative(call, false);
  return {quantile_shape(call)};
}

Types QuantileSlope::types(const Types& inputs) {
  check_derivative(inputs, true);
  require_type("for its gradient, q", inputs[kQ], {DType::kFloat32, DType::kFloat64});
  return {inputs[kQ]};
}

Shapes QuantileSlope::shapes(const Call& call) {
  check_derivative(call, true);
  return {call.shape(kQ)};
}

MedianDerivative::MedianDerivative(const Call& call)
    : layout(call), vmap_items(call.vmap_items()), sides(call.inputs() - 2), x(call.input(0)),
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

}  // namespace ms_ops::selection

MS_OPS_ENTRY_POINT(selection, Median)
MS_OPS_ENTRY_POINT(selection, MedianScatter)
MS_OPS_ENTRY_POINT(selection, MedianGather)
MS_OPS_ENTRY_POINT(selection, MedianSpread)
MS_OPS_ENTRY_POINT(selection, MedianAverage)
MS_OPS_ENTRY_POINT(selection, KthValue)
MS_OPS_ENTRY_POINT(selection, Quantile)
MS_OPS_ENTRY_POINT(selection, QuantileScatter)
MS_OPS_ENTRY_POINT(selection, QuantileGather)
MS_OPS_ENTRY_POINT(selection, QuantileSlope)
