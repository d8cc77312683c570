// dense's matrix products. Only the CPU has these kernels; on a GPU, dense calls MindSpore's
// cuBLAS.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::dense {

using ProductTypes = TypeList<float, double>;

/// A matrix of lines that are each `depth` long. One of the two strides is 1.
struct Factor {
  Input operand;
  int64_t line_stride, depth_stride;
};

/// out[row, column] = (line `row` of left) . (line `column` of right) + bias[column]
struct Product {
  int64_t vmap_items, rows, columns, depth;
  Factor left, right;
  /// Its data is null if there is none.
  Input bias;
  Output out;
};

/// out = x @ weight.T + bias, for x (*, in), weight (out, in) and an optional bias (out)
struct Dense : Product {
  static constexpr auto kSignature = Signature("dense", 2, 1).with_extra_inputs(1);
  static Types types(const Types& inputs);
  static Shapes shapes(const Call& call);
  explicit Dense(const Call& call);
};

/// dx = dout @ weight
struct DenseInputGrad : Product {
  static constexpr auto kSignature = Signature("dense", 2, 1);
  static Types types(const Types& inputs) { return Dense::types(inputs); }
  static Shapes shapes(const Call& call);
  explicit DenseInputGrad(const Call& call);
};

/// dweight = dout.T @ x, summed over all their leading axes
struct DenseWeightGrad : Product {
  static constexpr auto kSignature = Signature("dense", 2, 1);
  static Types types(const Types& inputs) { return Dense::types(inputs); }
  static Shapes shapes(const Call& call);
  explicit DenseWeightGrad(const Call& call);
};

}  // namespace ms_ops::dense
