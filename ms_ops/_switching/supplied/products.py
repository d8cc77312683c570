"""Matrix products, all of them through `matmul`, and the inverse."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from ..._runtime.compiling import fail
from ..._runtime.launch import widened
from .blocks import matmul, total
from .common import like, scaled
from .table import supplies


def _product(name: str, left: Tensor, right: Tensor, ranks: tuple[int, int]) -> Tensor:
    """Not yet rounded to a half type."""
    if (left.ndim, right.ndim) != ranks:
        got = (left.ndim, right.ndim)
        fail("ValueError", name, ": the factors must have ", ranks, " axes, got ", got)
    return matmul(widened(left), widened(right))


def _accumulate(input: Tensor, product: Tensor, beta: Any, alpha: Any) -> Tensor:
    """With a `beta` of 0 the input is not read, so it may hold NaN."""
    term = scaled(product, alpha)
    return like(term if beta == 0 else term + scaled(widened(input), beta), input)


@supplies("mint.mm")
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    return like(_product("mm", input, mat2, (2, 2)), input)


@supplies("mint.mv")
def mv(input: Tensor, vec: Tensor) -> Tensor:
    return like(_product("mv", input, vec, (2, 1)), input)


@supplies("mint.dot")
def dot(input: Tensor, other: Tensor) -> Tensor:
    return like(_product("dot", input, other, (1, 1)), input)


@supplies("mint.outer")
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    if (input.ndim, vec2.ndim) != (1, 1):
        fail("ValueError", "outer: the factors must be vectors, got ", input.shape, vec2.shape)
    return input.unsqueeze(1) * vec2


@supplies("mint.addmm")
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    return _accumulate(input, _product("addmm", mat1, mat2, (2, 2)), beta, alpha)


@supplies("mint.addmv")
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    return _accumulate(input, _product("addmv", mat, vec, (2, 1)), beta, alpha)


@supplies("mint.baddbmm")
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    return _accumulate(input, _product("baddbmm", batch1, batch2, (3, 3)), beta, alpha)


@supplies("mint.addbmm")
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    products = _product("addbmm", batch1, batch2, (3, 3))
    return _accumulate(input, total(products, 0), beta, alpha)


@supplies("mint.inverse", "mint.linalg.inv")
def inverse(input: Tensor) -> Tensor:
    return ops.MatrixInverse()(input)
