"""Sums, moments and norms."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, ops

from ..._runtime.arguments import is_float
from ..._runtime.compiling import fail
from ..._runtime.launch import cast, widened
from .blocks import average, reduced, total
from .common import (
    as_bool,
    as_float,
    axes_of,
    axis_of,
    computable,
    fill,
    from_numpy,
    is_empty,
    like,
    number,
    product,
    require_eager,
)
from .table import supplies

_INFINITY = float("inf")
_any = mint.any


@supplies("mint.cumsum")
def cumsum(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    if dtype is None:
        dtype = input.dtype if is_float(input) or input.is_complex() else ms.int64
    x = cast(input, dtype)
    if x.ndim == 0 or is_empty(x):
        return x + 0
    return like(ops.CumSum()(computable(x), axis_of(dim, x.ndim)), x)


@supplies("mint.count_nonzero")
def count_nonzero(input: Tensor, dim: Any = None) -> Tensor:
    return total(ops.cast(computable(input) != 0, ms.int64), axes_of(dim, input.ndim))


@supplies("mint.sum", partly=True)
def sum(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    return total(input, dim, keepdim, dtype=dtype)


@supplies("mint.any", partly=True)
def any(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """MindSpore's misreads any type but bool."""
    return _any(as_bool(input), *args, **kwargs)


@supplies("mint.equal")
def equal(input: Tensor, other: Tensor) -> bool:
    return input.shape == other.shape and (input.size == 0 or bool((input == other).all()))


@supplies("mint.logsumexp")
def logsumexp(input: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    given, axes = as_float(input), axes_of(dim, input.ndim)
    x = widened(given)
    top = ops.stop_gradient(ops.amax(x, axes, True))
    top = fill(top, ~ops.isfinite(top), 0)
    result = ops.log(total(ops.exp(x - top), axes, True)) + top
    return like(result if keepdim else ops.squeeze(result, axes), given)


def _moments(input: Tensor, dim: Any, correction: Any, keepdim: bool) -> tuple[Tensor, Tensor]:
    """The variance and the mean, not yet rounded to a half type."""
    if not is_float(input):
        fail("TypeError", "a variance needs a float type, got ", input.dtype)
    x, axes = widened(input), axes_of(dim, input.ndim)
    mean = average(x, axes, True)
    deviation = x - mean
    freedom = max(product([x.shape[axis] for axis in axes]) - correction, 0)
    variance = total(deviation * deviation, axes, keepdim) / number(freedom, x.dtype)
    return variance, mean.reshape(variance.shape)


def _root(x: Tensor, degree: Any = 2) -> Tensor:
    """With a gradient of 0 at 0, as PyTorch's norms have."""
    is_zero = x == 0
    safe = fill(x, is_zero, 1)
    root = ops.sqrt(safe) if degree == 2 else ops.pow(safe, number(1 / degree, x.dtype))
    return fill(root, is_zero, 0 if degree > 0 else _INFINITY)


@supplies("mint.var")
def var(input: Tensor, dim: Any = None, *, correction: Any = 1, keepdim: bool = False) -> Tensor:
    return var_mean(input, dim, correction=correction, keepdim=keepdim)[0]


@supplies("mint.std")
def std(input: Tensor, dim: Any = None, *, correction: Any = 1, keepdim: bool = False) -> Tensor:
    return std_mean(input, dim, correction=correction, keepdim=keepdim)[0]


@supplies("mint.var_mean")
def var_mean(
    input: Tensor, dim: Any = None, *, correction: Any = 1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    variance, mean = _moments(input, dim, correction, keepdim)
    return like(variance, input), like(mean, input)


@supplies("mint.std_mean")
def std_mean(
    input: Tensor, dim: Any = None, *, correction: Any = 1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    variance, mean = _moments(input, dim, correction, keepdim)
    return like(_root(variance), input), like(mean, input)


@supplies("mint.linalg.vector_norm")
def vector_norm(
    x: Tensor, ord: Any = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    x = x if dtype is None else cast(x, dtype)
    if not is_float(x):
        fail("TypeError", "a norm needs a float type, got ", x.dtype)
    wide, axes = widened(x), axes_of(dim, x.ndim)
    if ord == 2:
        return like(_root(total(wide * wide, axes, keepdim)), x)
    if ord == 0:
        return like(total((wide != 0).long(), axes, keepdim), x)
    size = ops.abs(wide)
    if ord in (_INFINITY, -_INFINITY):
        return like(reduced(ops.amax if ord > 0 else ops.amin, size, axes, keepdim), x)
    return like(_root(total(_root(size, 1 / ord), axes, keepdim), ord), x)


@supplies("mint.linalg.matrix_norm")
def matrix_norm(
    A: Tensor, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    axes = axes_of(dim, A.ndim)
    if len(axes) != 2:
        fail("ValueError", "matrix_norm: dim must name two axes, got ", dim)
    if ord == "fro":
        return vector_norm(A, 2, axes, keepdim, dtype=dtype)
    if ord not in (1, -1, _INFINITY, -_INFINITY):
        fail("ValueError", "matrix_norm: ord=", ord, " is supported only on Ascend")
    summed, compared = axes if ord in (1, -1) else axes[::-1]
    sums = vector_norm(A, 1, summed, True, dtype=dtype)
    result = vector_norm(sums, _INFINITY if ord > 0 else -_INFINITY, compared, True)
    return result if keepdim else ops.squeeze(result, axes)


@supplies("mint.linalg.norm")
def linalg_norm(
    A: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    if ord is None:
        return vector_norm(A, 2, dim, keepdim, dtype=dtype)
    axes = axes_of(dim, A.ndim)
    return (vector_norm if len(axes) == 1 else matrix_norm)(A, ord, axes, keepdim, dtype=dtype)


@supplies("mint.norm")
def norm(
    input: Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    if p == "nuc":
        fail("ValueError", "norm: p='nuc' is supported only on Ascend")
    return vector_norm(input, 2 if p is None or p == "fro" else p, dim, keepdim, dtype=dtype)


@supplies("mint.bincount")
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    require_eager("bincount")
    if weights is None:
        return Tensor(np.bincount(input.asnumpy(), minlength=minlength))
    sums = np.bincount(input.asnumpy(), widened(weights).asnumpy(), minlength)
    return from_numpy(sums, ms.float32 if weights.dtype == ms.float32 else ms.float64)


@supplies("mint.histc")
def histc(input: Tensor, bins: int = 100, min: Any = 0, max: Any = 0) -> Tensor:
    require_eager("histc")
    values = widened(input).asnumpy()
    low, high = (min, max) if min != max or not values.size else (values.min(), values.max())
    limits = (low, high) if low != high else (low - 1, high + 1)
    return from_numpy(np.histogram(values, bins, limits)[0], input.dtype)
