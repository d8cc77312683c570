"""MindSpore's matrix product, which dense and attention use on a GPU, and the reshapes round it.

An empty batch gives zeros, as BLAS defines it, but a depth or width of 0 gives cuBLAS a leading
dimension that it refuses.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from .._mindspore.amp import call_exempt, exempt_from_auto
from .._mindspore.autograd import is_recording
from .._runtime import glue, tape
from .._runtime.compiling import CompileTimeStep, has_unknown_rank, is_compiling
from .._runtime.launch import cast
from ..bprop import Rule

_multiply_by_transpose = ops.MatMul(transpose_b=True)


def product_rows(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight.T` as a matrix, for `x` of shape (*batch, depth) and `weight` (width, depth)."""
    # With a dynamic weight, the graph branches when it runs.
    if weight.shape[0] * weight.shape[1] == 0:
        return _zeros(x, weight)
    if ops.isconstant(x.shape) and x.size == 0:
        return _zeros(x, weight)
    if is_compiling():
        return _multiply_in_graph(as_rows(x), weight)
    return _multiply_eagerly(x, weight, False, True)


@exempt_from_auto
def _multiply_in_graph(x: Tensor, weight: Tensor) -> Tensor:
    return _multiply_by_transpose(x, weight)


@exempt_from_auto
def batched_product(a: Tensor, b: Tensor, transpose_b: bool) -> Tensor:
    """Of two matrices, or two equal batches of them."""
    if not is_compiling():
        return _multiply_eagerly(a, b, False, transpose_b)
    return (ops.MatMul if b.ndim == 2 else ops.BatchMatMul)(False, transpose_b)(a, b)


def _multiply_eagerly(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> Tensor:
    """As a node of ours, whose saved operands survive writes and `recompute` as a kernel's do.
    If `b` is a matrix, `a` may have any rank, and counts as its rows."""
    product = _product(transpose_a, transpose_b, b.ndim > 2)
    return tape.record(product, (a, b)) if is_recording() else product.run(a, b)


@functools.cache
def _product(transpose_a: bool, transpose_b: bool, is_batched: bool) -> tape.Differentiable:
    def factor(a: Tensor) -> Tensor:
        return a if is_batched else as_rows(a)

    def by_a(b: Tensor, dout: Tensor) -> Tensor:
        if transpose_a:
            return _multiply_eagerly(b, dout, transpose_b, True)
        return _multiply_eagerly(dout, b, False, not transpose_b)

    def by_b(a: Tensor, dout: Tensor) -> Tensor:
        if transpose_b:
            return _multiply_eagerly(dout, a, True, transpose_a)
        return _multiply_eagerly(a, dout, not transpose_a, False)

    @functools.cache
    def rule(wanted: tape.Wanted) -> Rule:
        def gradients(operands: Any, out: Any, dout: Tensor) -> tuple[Any, Any]:
            a, b = operands
            da = _shaped_like(by_a(b, dout), a) if wanted[0] else None
            return da, by_b(factor(a), dout) if wanted[1] else None

        return Rule(gradients)

    def run(a: Tensor, b: Tensor) -> Tensor:
        return call_exempt(multiply, factor(a), b)

    multiply = (ops.BatchMatMul if is_batched else ops.MatMul)(transpose_a, transpose_b)
    return tape.Differentiable(run, rule, ops.zeros_like, cast)


def _shaped_like(gradient: Tensor, operand: Tensor) -> Tensor:
    if gradient.shape == operand.shape:
        return gradient
    return glue.not_a_view(glue.reshape(gradient, operand.shape))


def _zeros(x: Tensor, weight: Tensor) -> Tensor:
    rows = 1
    if has_unknown_rank(x.shape):
        rows = as_rows(x).shape[0]
    else:
        for size in x.shape[:-1]:
            rows *= size
    return glue.zeros_from((rows, weight.shape[0]), x, weight)


def leading_sizes(tensor: Tensor) -> Any:
    """Under STRICT syntax, a negative index into a shape of unknown rank compiles to 0."""
    return tensor.shape[: len(tensor.shape) - 1]


def has_rank(tensor: Tensor, rank: int) -> bool:
    return not has_unknown_rank(tensor.shape) and len(tensor.shape) == rank


def as_matrix(weight: Tensor) -> Tensor:
    """A vector as one row. Any other rank stays, for the product to accept or refuse."""
    shape = weight.shape
    return glue.reshape(weight, ((1,) + shape)[int(len(shape) != 1) :])


def as_rows(tensor: Tensor) -> Tensor:
    """A matrix with the same last axis, which must not be empty if the shape is dynamic."""
    if has_rank(tensor, 2):
        return tensor
    shape = tensor.shape
    if has_rank(tensor, 1):
        return glue.reshape(tensor, (1, shape[0]))
    rows = _count_rows(shape) if ops.isconstant(shape) else -1
    return glue.reshape(tensor, (rows, shape[len(shape) - 1]))


@ms.constexpr(check=False)
def _count_rows(shape: tuple[int, ...]) -> int:
    return math.prod(shape[:-1])


def from_rows(rows: Tensor, like: Tensor, is_saved: bool = False) -> Tensor:
    """The matrix, with the leading axes of `like` in place of its first. `is_saved` says that a
    backward pass may read it."""
    if has_rank(like, 2):
        return rows
    shape = _constant_shape(rows, like)
    sizes = leading_sizes(like) + (rows.shape[1],) if shape is False else shape
    return glue.reshape(rows, sizes) if is_saved else glue.reshape_result(rows, sizes)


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
