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

/// An input, with all its axes but the last as rows.
Matrix as_given(const Call& call, int input) {
  const Shape& shape = call.shape(input);
  return {call.input(input), shape.elements(0, shape.rank() - 1), shape.back(), shape.back(), 1};
}

Matrix transposed(const Call& call, int input) {
  const Matrix given = as_given(call, input);
  return {given.operand, given.columns, given.rows, 1, given.row_stride};
}

}  // namespace

Product::Product(const Call& call, const Matrix& first, const Matrix& second, const Input& addend)
    : vmap_items(call.vmap_items()), m(first.rows), n(second.rows), k(first.columns), a(first),
      b(second), bias(addend), out(call.output(0)) {}

Types Product::types(const InputTypes& inputs) {
  require_type("input", inputs[0], ComputeTypes{});
  require_type("weight", inputs[1], {inputs[0]});
  return {inputs[0]};
}

Types Dense::types(const InputTypes& inputs) {
  inputs.require("bias", Product::types(inputs));
  return {inputs[0]};
}

Shapes Dense::shapes(const Call& call) {
  const Shape out = times_weight(call, "input", 1);
  call.require_shape("bias", {out.back()});
  return {out};
}

Dense::Dense(const Call& call)
    : Product(call, as_given(call, 0), as_given(call, 1), call.input("bias")) {}

Shapes DenseInputGrad::shapes(const Call& call) { return {times_weight(call, "dout", 0)}; }

DenseInputGrad::DenseInputGrad(const Call& call)
    : Product(call, as_given(call, 0), transposed(call, 1)) {}

Shapes DenseWeightGrad::shapes(const Call& call) {
  const Shape &dout = call.shape(0), &x = call.shape(1), batch = batch_of("input", x);
  require_shape("dout's leading axes", batch_of("dout", dout), batch);
  return {Shape{dout.back(), x.back()}};
}

DenseWeightGrad::DenseWeightGrad(const Call& call)
    : Product(call, transposed(call, 0), transposed(call, 1)) {}

}  // namespace ms_ops::dense

MS_OPS_ENTRY_POINT(dense, Dense)
MS_OPS_ENTRY_POINT(dense, DenseInputGrad)
MS_OPS_ENTRY_POINT(dense, DenseWeightGrad)
