"""dense's product: MindSpore's own, made right for every rank and for empty axes.

Each of the three sizes (batch, depth, width) is summed over once: in the product itself, or in the
gradient of one of its factors. Where that size is 0, MindSpore leaves the result uninitialised on
CPU. On GPU an empty batch gives zeros, as BLAS defines it, but a depth or width of 0 gives cuBLAS a
leading dimension that it refuses.
"""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from .._mindspore.amp import call_uncast
from .._runtime import glue
from .._runtime.arguments import targets_gpu
from .._runtime.compiling import CompileTimeStep, has_unknown_rank, is_compiling

_multiply_by_transpose = ops.MatMul(transpose_b=True)
_shape_as_tensor = ops.TensorShape()


def product_rows(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight.T` as a matrix, for `x` of shape (*batch, depth) and `weight` (width, depth)."""
    if not ops.isconstant(weight.shape):
        # The graph branches when it runs.
        if _is_empty(weight):
            return _zeros(x, weight)
        return _product_of_any_batch(as_rows(x), weight)
    if weight.size == 0:
        return _zeros(x, weight)
    if not ops.isconstant(x.shape):
        return _product_of_any_batch(as_rows(x), weight)
    if x.size == 0:
        return _zeros(x, weight)
    if is_compiling():
        return _multiply_by_transpose(as_rows(x), weight)
    return call_uncast(_multiply_by_transpose, as_rows(x), weight)


def _zeros(x: Tensor, weight: Tensor) -> Tensor:
    rows = 1
    if has_unknown_rank(x.shape):
        rows = as_rows(x).shape[0]
    else:
        for size in x.shape[:-1]:
            rows *= size
    return glue.zeros_from((rows, weight.shape[0]), x, weight)


def _product_of_any_batch(rows: Tensor, weight: Tensor) -> Tensor:
    if targets_gpu():
        return _multiply_by_transpose(rows, weight)
    # The mask's gradient puts zeros in place of the weight's uninitialised one.
    mask = ops.broadcast_to(_is_empty(rows), weight.shape)
    return _multiply_by_transpose(rows, ops.select(mask, ops.zeros_like(weight), weight))


def _is_empty(matrix: Tensor) -> Any:
    """TensorShape writes nothing for an empty tensor on GPU. It is preferred elsewhere, since vmap
    has no rule for a dynamic size that is a Python number."""
    if targets_gpu():
        return matrix.shape[0] * matrix.shape[1] == 0
    return (_shape_as_tensor(matrix) == 0).any()


def leading_sizes(tensor: Tensor) -> Any:
    """Under STRICT syntax, a negative index into a shape of unknown rank compiles to 0."""
    return tensor.shape[: len(tensor.shape) - 1]


def has_rank(tensor: Tensor, rank: int) -> bool:
    return not has_unknown_rank(tensor.shape) and len(tensor.shape) == rank


def as_rows(tensor: Tensor) -> Tensor:
    """A matrix with the same last axis, which must not be empty if the shape is dynamic."""
    if has_rank(tensor, 2):
        return tensor
    shape = tensor.shape
    rows = _count_rows(shape) if ops.isconstant(shape) else -1
    return glue.reshape(tensor, (rows, shape[len(shape) - 1]))


@ms.constexpr(check=False)
def _count_rows(shape: tuple[int, ...]) -> int:
    return math.prod(shape[:-1])


def from_rows(rows: Tensor, like: Tensor) -> Tensor:
    """The matrix, with the leading axes of `like` in place of its first."""
    if has_rank(like, 2):
        return rows
    shape = _constant_shape(rows, like)
    return glue.reshape(rows, leading_sizes(like) + (rows.shape[1],) if shape is False else shape)


class _ConstantShape(CompileTimeStep):
    """The shape that `from_rows` gives, with -1 for one unknown size; False if that cannot say it.
    vmap can reshape only to constants."""

    def __call__(self, rows: Tensor, like: Tensor) -> tuple[int, ...]:
        return (*like.shape[:-1], rows.shape[1])

    def evaluate(self, *arguments: dict[str, Any]) -> tuple[int, ...] | bool:
        rows, like = (tuple(each["shape"]) for each in arguments)
        shape = (*like[:-1], rows[-1])
        unknown = sum(size < 0 for size in shape)
        is_ambiguous = like == (-2,) or unknown > 1 or (unknown == 1 and 0 in shape)
        return False if is_ambiguous else shape


_constant_shape = _ConstantShape("shape_from_rows")
