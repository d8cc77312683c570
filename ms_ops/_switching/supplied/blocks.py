"""Built-ins that need another form where an eager gradient is differentiated again.

The backward passes of these read views of their own making, or have no derivative themselves.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from mindspore import Tensor, mint, ops

from .common import axes_of, axis_of, is_empty
from .faster import arithmetic
from .faster.common import trying_eagerly
from .higher_order import is_nested

_sum = trying_eagerly(arithmetic.total, mint.sum)


def reduced(reduce: Callable[..., Tensor], x: Tensor, dim: Any, keepdim: bool) -> Tensor:
    """`reduce(x, dim, keepdim)`."""
    if keepdim or not is_nested():
        return reduce(x, dim, keepdim)
    return _without_axes(reduce(x, dim, True), dim)


def _without_axes(kept: Tensor, dim: Any) -> Tensor:
    axes = axes_of(dim, kept.ndim)
    return kept.reshape(tuple([size for axis, size in enumerate(kept.shape) if axis not in axes]))


def total(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Of no elements, MindSpore's sum is whatever its memory held."""
    if is_nested() and not keepdim:
        return _without_axes(total(input, dim, True, dtype=dtype), dim)
    result = _sum(input, dim, keepdim, dtype=dtype)
    return ops.zeros(result.shape, result.dtype) if is_empty(input) else result


def average(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    return reduced(mint.mean, x, dim, keepdim)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """Of vectors, matrices, or equal batches of matrices."""
    if not is_nested() or is_empty(left) or is_empty(right):
        return mint.matmul(left, right)
    rows = left.unsqueeze(0) if left.ndim == 1 else left
    columns = right.unsqueeze(1) if right.ndim == 1 else right
    product = (ops.MatMul() if rows.ndim == 2 else ops.BatchMatMul())(rows, columns)
    return product.reshape(left.shape[:-1] + (right.shape[-1:] if right.ndim > 1 else ()))


def narrow(x: Tensor, dim: int, start: int, length: int) -> Tensor:
    if not is_nested():
        return x.narrow(dim, start, length)
    return x[(slice(None),) * axis_of(dim, x.ndim) + (slice(start, start + length),)]


def take_along(x: Tensor, dim: int, indices: Tensor) -> Tensor:
    if not is_nested() or is_empty(indices):
        return ops.gather_elements(x, dim, indices)
    return ops.gather(x.reshape(-1), ops.gather_elements(positions_in(x.shape), dim, indices), 0)


def positions_in(shape: tuple[int, ...]) -> Tensor:
    return Tensor(np.arange(np.prod(shape, dtype=np.int64)).reshape(shape))
