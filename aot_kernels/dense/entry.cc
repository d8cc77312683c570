#include "common/entry.h"

#include "dense/dense.h"

namespace ms_ops::dense {
namespace {

/// All the axes but the last.
Shape batch_of(const char* argument, const Shape& shape) {
  require(shape.rank() >= 1, argument, " must have 1 or more axes, got 0");
  return shape.slice(0, shape.rank() - 1);
}

/// The shape of input 0 times the weight, summed over the weight's axis `summed`.
Shape times_weight(const Call& call, const char* argument, int summed) {
  const Shape batch = batch_of(argument, call.shape(0)), &weight = call.shape(1);
  require(weight.rank() == 2, "weight must have 2 axes, got ", weight.rank());
  require(agree(call.shape(0).back(), weight[summed]), "the last axis of ", argument,
          " must match weight's ", weight[summed], ", got ", call.shape(0).back());
  return batch + Shape{weight[1 - summed]};
}

int64_t batch_size(const Call& call) { return batch_of("input", call.shape(0)).elements(); }

/// An input as a matrix whose rows are the lines.
Factor by_rows(const Call& call, int input) {
  return {call.input(input), call.shape(input).back(), 1};
}

Factor by_columns(const Call& call, int input) {
  return {call.input(input), 1, call.shape(input).back()};
}

}  // namespace

Types Dense::types(const Types& inputs) {
  require_type("input", inputs[0], ProductTypes{});
  require_type("weight", inputs[1], {inputs[0]});
  require_type("bias", inputs.back(), {inputs[0]});
  return {inputs[0]};
}

Shapes Dense::shapes(const Call& call) {
  const Shape out = times_weight(call, "input", 1);
  if (call.inputs() == 3) require_shape("bias", call.shape(2), {out.back()});
  return {out};
}

Dense::Dense(const Call& call)
    : Product{call.vmap_items(),
              batch_size(call),
              call.shape(1)[0],
              call.shape(1)[1],
              by_rows(call, 0),
              by_rows(call, 1),
              call.inputs() == 3 ? call.input(2) : Input{},
              call.output(0)} {}

Shapes DenseInputGrad::shapes(const Call& call) { return {times_weight(call, "dout", 0)}; }

DenseInputGrad::DenseInputGrad(const Call& call)
    : Product{call.vmap_items(),
              batch_size(call),
              call.shape(1)[1],
              call.shape(1)[0],
              by_rows(call, 0),
              by_columns(call, 1),
              {},
              call.output(0)} {}

Shapes DenseWeightGrad::shapes(const Call& call) {
  const Shape &dout = call.shape(0), &x = call.shape(1), batch = batch_of("input", x);
  require_shape("dout's leading axes", batch_of("dout", dout), batch);
  return {Shape{dout.back(), x.back()}};
}

DenseWeightGrad::DenseWeightGrad(const Call& call)
    : Product{call.vmap_items(),
              call.shape(0).back(),
              call.shape(1).back(),
              batch_size(call),
              by_columns(call, 0),
              by_columns(call, 1),
              {},
              call.output(0)} {}

}  // namespace ms_ops::dense

MS_OPS_ENTRY_POINT(dense, Dense)
MS_OPS_ENTRY_POINT(dense, DenseInputGrad)
MS_OPS_ENTRY_POINT(dense, DenseWeightGrad)
