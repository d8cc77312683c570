// dense's matrix products. Only the CPU has these kernels; on a GPU, dense calls MindSpore's
// cuBLAS.
#pragma once

#include "common/abi/call.h"

namespace ms_ops::dense {

/// An input as a matrix with K columns. One of the two strides is 1.
struct Matrix {
  Input operand;
  int64_t rows, columns, row_stride, column_stride;
};

/// out = A Bᵀ + bias, for A (M, K) and B (N, K)
struct Product {
  int64_t vmap_items, m, n, k;
  Matrix a, b;
  /// Its data is null if there is none.
  Input bias;
  Output out;

  Product(const Call& call, const Matrix& first, const Matrix& second, const Input& addend = {});
  static Types types(const InputTypes& inputs);
};

/// out = x @ weight.T + bias, for x (*, in), weight (out, in) and an optional bias (out)
struct Dense : Product {
  static constexpr auto kSignature =
      Signature("dense", {"input", "weight", Argument::optional("bias")}, 1);
  static Types types(const InputTypes& inputs);
  static Shapes shapes(const Call& call);
  explicit Dense(const Call& call);
};

/// dx = dout @ weight
struct DenseInputGrad : Product {
  static constexpr auto kSignature = Signature("dense", {"dout", "weight"}, 1);
  static Shapes shapes(const Call& call);
  explicit DenseInputGrad(const Call& call);
};

/// dweight = dout.T @ x, summed over all their leading axes
struct DenseWeightGrad : Product {
  static constexpr auto kSignature = Signature("dense", {"dout", "input"}, 1);
  static Shapes shapes(const Call& call);
  explicit DenseWeightGrad(const Call& call);
};

}  // namespace ms_ops::dense
