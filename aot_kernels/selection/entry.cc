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
  if (interpolation_points_of(method) == 1) return;
  require_type(
      method == Method::kLinear ? "with method 'linear', input" : "with method 'midpoint', input",
      call.data_type(), FloatTypes{});
}

Statistics median_of(const Call& call) {
  const Nans nans = call.option<bool>("ignore_nan") ? Nans::kIgnore : Nans::kPropagate;
  return {{call.option<Method>("method"), nans, 0.5, 0}, 1, false, {}};
}

/// The first two operands of quantile's kernels.
enum Position { kX, kQ };

Statistics quantiles_of(const Call& call) {
  return {median_of(call).common, call.shape(kQ).elements(), true, call.input(kQ)};
}

Shape quantile_shape(const Call& call) {
  require(call.shape(kQ).rank() <= 1, "q must have at most one axis, got shape ", call.shape(kQ));
  return call.shape(kQ) + result_shape(call);
}

void check_saved(const InputTypes& inputs) {
  inputs.require("input", FloatTypes{});
  Quantile::types(inputs);
  for (const char* name : {"lower", "upper", "non_nan"}) inputs.require(name, {DType::kInt64});
}

void check_saved(const Call& call) {
  for (const char* name : {"lower", "upper", "non_nan"})
    call.require_shape(name, quantile_shape(call));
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

Types Median::types(const InputTypes& inputs) { return {inputs[0], DType::kInt64}; }

Shapes Median::shapes(const Call& call) {
  check_method(call);
  return Shapes(2, result_shape(call));
}

Median::Median(const Call& call) : Selection(call, median_of(call)) {}

Types KthValue::types(const InputTypes& inputs) { return Median::types(inputs); }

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

Types Quantile::types(const InputTypes& inputs) {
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

QuantileDerivative::QuantileDerivative(const Call& call, bool takes_dout, bool takes_direction)
    : layout(call), vmap_items(call.vmap_items()), statistics(quantiles_of(call)),
      has_direction(takes_direction && call.has("direction")), x(call.input(kX)),
      lower(call.input("lower")), upper(call.input("upper")), non_nan(call.input("non_nan")),
      dy(takes_dout ? call.input("dout") : x),
      direction(has_direction ? call.input("direction") : dy), out(call.output(0)) {}

Types QuantileScatter::types(const InputTypes& inputs) {
  inputs.require("dout", QuantileGather::types(inputs));
  return {inputs[kX]};
}

Shapes QuantileScatter::shapes(const Call& call) {
  call.require_shape("dout", QuantileGather::shapes(call)[0]);
  return {call.shape(kX)};
}

Types QuantileGather::types(const InputTypes& inputs) {
  check_saved(inputs);
  inputs.require("direction", {inputs[kQ]});
  return {inputs[kX]};
}

Shapes QuantileGather::shapes(const Call& call) {
  check_saved(call);
  call.require_shape("direction", call.shape(kQ));
  return {quantile_shape(call)};
}

Types QuantileSlope::types(const InputTypes& inputs) {
  check_saved(inputs);
  inputs.require("dout", {inputs[kX]});
  require_type("for its gradient, q", inputs[kQ], {DType::kFloat32, DType::kFloat64});
  return {inputs[kQ]};
}

Shapes QuantileSlope::shapes(const Call& call) {
  check_saved(call);
  call.require_shape("dout", quantile_shape(call));
  return {call.shape(kQ)};
}

MedianDerivative::MedianDerivative(const Call& call)
    : layout(call), vmap_items(call.vmap_items()), interpolation_points(1 + call.has("upper")),
      x(call.input("input")), gradient(call.input("gradient")), lower(call.input("lower")),
      upper(call.has("upper") ? call.input("upper") : lower), out(call.output(0)) {}

Types MedianDerivative::map_types(const InputTypes& inputs, bool by_index) {
  const DType data = inputs["input"], result = is_float(data) ? data : DType::kFloat32;
  require_type("the gradient", inputs["gradient"], {result});
  require_type(by_index ? "indices" : "y", inputs["lower"], {by_index ? DType::kInt64 : data});
  inputs.require("upper", {inputs["lower"]});
  return {result};
}

Shapes MedianDerivative::map_shapes(const Call& call, bool by_index, bool is_transpose) {
  const Shape medians = result_shape(call), &input = call.shape("input");
  require_shape("the gradient", call.shape("gradient"), is_transpose ? input : medians);
  require_shape(by_index ? "indices" : "y", call.shape("lower"), medians);
  call.require_shape("upper", medians);
  return {is_transpose ? medians : input};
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
