"""dense's product: MindSpore's own, made right for every rank and for empty axes.

Each of the three sizes (batch, depth, width) is summed over once: in the product itself, or in the
gradient of one of its factors. Where that size is 0, MindSpore leaves the result uninitialised on
CPU, and on GPU a depth or width of 0 gives cuBLAS a leading dimension that it refuses.
"""

from __future__ import annotations

import math

import mindspore as ms
from mindspore import Tensor, ops

from .._runtime import glue

_multiply_by_transpose = ops.MatMul(transpose_b=True)
_shape_as_tensor = ops.TensorShape()
_ONE = Tensor([1], ms.int64)


def product(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight.T`, for `x` of shape (*batch, depth) and `weight` of shape (width, depth)."""
    if not ops.isconstant(weight.shape):
        return _product_with_padding(x, weight)
    if ops.isconstant(x.shape):
        if x.size == 0 or weight.size == 0:
            return ops.zeros(x.shape[:-1] + weight.shape[:1], x.dtype)
        return _product_by_rows(x, weight)
    if weight.size == 0:
        return _product_with_padding(x, weight)
    return _product_of_dynamic_batch(x, weight)


def is_matrix(tensor: Tensor) -> bool:
    return not ops.is_sequence_shape_unknown(tensor.shape) and len(tensor.shape) == 2


# A dynamic shape is handled as a tensor: under STRICT syntax, `shape[-1]` of an unknown rank
# compiles to index 0.


def as_rows(tensor: Tensor) -> Tensor:
    """A matrix with the same last axis."""
    if ops.isconstant(tensor.shape):
        return glue.reshape(tensor, (_count_rows(tensor.shape), tensor.shape[-1]))
    # Not -1 for the rows, which has no meaning beside a size of 0.
    shape = ops.concat((_ONE, _shape_as_tensor(tensor)))
    return ops.reshape(tensor, ops.concat((shape[:-1].prod(0, True), shape[-1:])))


def from_rows(rows: Tensor, like: Tensor) -> Tensor:
    """The matrix, with the leading axes of `like` in place of its first."""
    if ops.isconstant(like.shape) and ops.isconstant(rows.shape):
        return glue.reshape(rows, like.shape[:-1] + rows.shape[1:])
    shape = ops.concat((_ONE, _shape_as_tensor(like)[:-1], _shape_as_tensor(rows)[1:]))
    return ops.reshape(rows, shape[1:])


@ms.constexpr(check=False)
def _count_rows(shape: tuple[int, ...]) -> int:
    return math.prod(shape[:-1])


def _product_by_rows(x: Tensor, weight: Tensor) -> Tensor:
    if is_matrix(x):
        return _multiply_by_transpose(x, weight)
    return from_rows(_multiply_by_transpose(as_rows(x), weight), x)


def _product_of_dynamic_batch(x: Tensor, weight: Tensor) -> Tensor:
    # The mask's gradient puts zeros in place of the weight's uninitialised one.
    is_empty = (_shape_as_tensor(x) == 0).any()
    weight = ops.masked_fill(weight, is_empty, ops.zeros((), weight.dtype))
    if ops.is_sequence_shape_unknown(x.shape) or len(x.shape) <= 2:
        return _product_by_rows(x, weight)
    # vmap has no rule for a reshape to dynamic sizes.
    return ops.dense(x, weight)


def _product_with_padding(x: Tensor, weight: Tensor) -> Tensor:
    """One more feature and one more output, all zeros, leave neither axis empty."""
    rows, padded_weight = _pad(as_rows(x), 1), _pad(_pad(as_rows(weight), 1), 0)
    return from_rows(_product_of_dynamic_batch(rows, padded_weight)[:, :-1], x)


def _pad(matrix: Tensor, axis: int) -> Tensor:
    shape = (1, matrix.shape[1]) if axis == 0 else (matrix.shape[0], 1)
    return ops.concat((matrix, ops.zeros(shape, matrix.dtype)), axis)
