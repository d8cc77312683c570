#include "common/entry.h"

#include "norm/norm.h"

namespace ms_ops::norm {
namespace {

/// The axes [first, end) of the input are those of the weight.
struct ParameterAxes {
  int first, end;
};

/// The last choice of the option, after those of Statistics.
bool spans_batch(const Call& call) {
  return call.option("statistics") > static_cast<int>(Statistics::kNone);
}

Statistics statistics_of(const Call& call) {
  return spans_batch(call) ? Statistics::kVariance : call.option<Statistics>("statistics");
}

ParameterAxes parameter_axes(const Call& call) {
  const Shape& x = call.shape("input");
  const int64_t groups = call.option("groups"), axes = call.option("axes");
  if (groups == 0 && !spans_batch(call)) {
    require(axes <= x.rank(), "input must have ", axes, " or more axes, got shape ", x);
    const int first = x.rank() - axes;
    const int64_t length = call.option("length");
    require(length == 0 || agree(x.elements(first, x.rank()), length), "the last ", axes,
            " axes of input must have ", length, " elements, got shape ", x);
    return {first, x.rank()};
  }
  // cross_entropy scales its classes, and one sample's are a vector.
  const int least = statistics_of(call) == Statistics::kNone ? 1 : 2;
  require(x.rank() >= least, "input must have ", least, " or more axes, got shape ", x);
  const int axis = x.rank() > 1;
  require(spans_batch(call) || x[axis] == kUnknownSize || x[axis] % groups == 0,
          "num_groups must divide the ", x[axis], " channels, got ", groups);
  return {axis, axis + 1};
}

Shape parameter_shape(const Call& call) {
  const auto [first, end] = parameter_axes(call);
  return call.shape("input").slice(first, end);
}

Layout layout_of(const Call& call) {
  const Shape& x = call.shape("input");
  const auto [first, end] = parameter_axes(call);
  const int64_t samples = x.elements(0, first), channels = x.elements(first, end),
                plane = x.elements(end, x.rank());
  if (spans_batch(call)) return {samples, channels, 1, plane, true};
  const int64_t groups = max<int64_t>(call.option("groups"), 1);
  return {samples, groups, channels / groups, plane, false};
}

DType data_type(const InputTypes& inputs) {
  inputs.require("input", FloatTypes{});
  return inputs["input"];
}

}  // namespace

Problem::Problem(const Call& call)
    : layout(layout_of(call)), statistics(statistics_of(call)), vmap_items(call.vmap_items()),
      x(call.input("input")), eps(call.input("eps")) {}

Types Norm::types(const InputTypes& inputs) {
  const DType type = data_type(inputs);
  for (const char* name : {"weight", "bias"}) inputs.require(name, {compute_type(type)});
  return {type};
}

Shapes Norm::shapes(const Call& call) {
  for (const char* name : {"weight", "bias"}) call.require_shape(name, parameter_shape(call));
  return {call.shape("input")};
}

Norm::Norm(const Call& call)
    : Problem(call), weight(call.input("weight")), bias(call.input("bias")), out(call.output(0)) {}

Types BatchNorm::types(const InputTypes& inputs) {
  const DType type = Norm::types(inputs)[0];
  return {type, compute_type(type), compute_type(type)};
}

Shapes BatchNorm::shapes(const Call& call) {
  require(spans_batch(call), "statistics must be batch_variance");
  const Shape &x = call.shape("input"), parameters = parameter_shape(call);
  require(x[0] != 1 || x.elements(2, x.rank()) != 1,
          "training needs more than 1 value for each channel, got shape ", x);
  return {Norm::shapes(call)[0], parameters, parameters};
}

BatchNorm::BatchNorm(const Call& call) : Norm(call) {
  mean = call.output(1);
  variance = call.output(2);
}

Types FrozenNorm::types(const InputTypes& inputs) {
  const Types found = Norm::types(inputs);
  for (const char* name : {"running_mean", "running_var"})
    inputs.require(name, {compute_type(found[0])});
  return found;
}

Shapes FrozenNorm::shapes(const Call& call) {
  require(spans_batch(call), "statistics must be batch_variance");
  for (const char* name : {"running_mean", "running_var"})
    call.require_shape(name, parameter_shape(call));
  return Norm::shapes(call);
}

FrozenNorm::FrozenNorm(const Call& call) : Norm(call) {
  running_mean = call.input("running_mean");
  running_variance = call.input("running_var");
}

Types NormGrad::types(const InputTypes& inputs) {
  const DType type = data_type(inputs), wide = compute_type(type);
  inputs.require("dout", {type});
  inputs.require("weight", {wide});
  return {type, wide, wide};
}

Shapes NormGrad::shapes(const Call& call) {
  const Shape parameters = parameter_shape(call);
  call.require_shape("dout", call.shape("input"));
  call.require_shape("weight", parameters);
  return {call.shape("input"), parameters, parameters};
}

NormGrad::NormGrad(const Call& call)
    : Problem(call), dout(call.input("dout")), weight(call.input("weight")), dx(call.output(0)),
      dweight(call.output(1)), dbias(call.output(2)) {}

Types NormMean::types(const InputTypes& inputs) {
  inputs.require("values", {data_type(inputs)});
  return {inputs["input"]};
}

Shapes NormMean::shapes(const Call& call) {
  parameter_axes(call);
  call.require_shape("values", call.shape("input"));
  return {call.shape("input")};
}

NormMean::NormMean(const Call& call)
    : Problem(call), values(call.input("values")), out(call.output(0)) {}

}  // namespace ms_ops::norm

MS_OPS_ENTRY_POINT(norm, Norm)
MS_OPS_ENTRY_POINT(norm, BatchNorm)
MS_OPS_ENTRY_POINT(norm, FrozenNorm)
MS_OPS_ENTRY_POINT(norm, NormGrad)
MS_OPS_ENTRY_POINT(norm, NormMean)
