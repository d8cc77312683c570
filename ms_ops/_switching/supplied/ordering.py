"""Sorting, and the largest and smallest elements. NaN is the largest, and indices are int64."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, ops

from ..._ops.kthvalue import kthvalue as _kthvalue
from ..._runtime.arguments import is_float
from ..._runtime.compiling import fail
from .blocks import take_along
from .common import (
    axis_of,
    computable,
    fill,
    from_numpy,
    is_empty,
    is_variable,
    like,
    movable,
    require_eager,
    resized,
)
from .creation import clone, zeros_like
from .table import supplies

_max, _min = mint.max, mint.min
_LARGEST_FLOAT32, _LARGEST_FLOAT64 = (Tensor(np.array(np.finfo(each).max)) for each in ("f", "d"))


def _keys(input: Tensor, reverse: bool = False) -> Tensor:
    """In the input's order or its reverse. The built-ins cannot compare NaN, so it becomes inf, and
    inf the largest finite number."""
    x = computable(ops.stop_gradient(input))
    if is_float(x):
        largest = _LARGEST_FLOAT64 if x.dtype == ms.float64 else _LARGEST_FLOAT32
        keys = fill(fill(x, x > largest, largest), ops.isnan(x), float("inf"))
        return -keys if reverse else keys
    return -1 - ops.cast(x, ms.int64) if reverse else x


def _take(input: Tensor, axis: int, indices: Tensor) -> Tensor:
    return like(take_along(movable(input), axis, indices), input)


@supplies("mint.argmax")
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _first_largest(_keys(input), dim, keepdim)


@supplies("mint.argmin")
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """A NaN wins here too."""
    return _first_largest(_keys(-input) if is_float(input) else _keys(input, True), dim, keepdim)


def _first_largest(keys: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if dim is None or keys.ndim == 0:
        index = ops.Argmax(0, ms.int64)(keys.reshape(-1))
        return index.reshape((1,) * keys.ndim) if keepdim else index
    axis = axis_of(dim, keys.ndim)
    index = ops.Argmax(axis, ms.int64)(keys)
    return index.reshape(resized(keys.shape, axis, 1)) if keepdim else index


def _largest_first(keys: Tensor, count: int, axis: int) -> tuple[Tensor, Tensor]:
    values, indices = ops.TopK(True)(ops.swapaxes(keys, axis, -1), count)
    return ops.swapaxes(values, axis, -1), ops.swapaxes(indices, axis, -1)


def _is_trivially_sorted(input: Tensor, dim: int) -> bool:
    if input.ndim == 0 or is_empty(input):
        return True
    return not is_variable(input.shape[dim]) and input.shape[dim] == 1


@supplies("mint.argsort")
def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """Always stable. The built-in need not be, so a second sort puts equal keys in order."""
    axis = axis_of(dim, input.ndim)
    if _is_trivially_sorted(input, axis):
        return zeros_like(input, dtype=ms.int64)
    size = input.shape[axis]
    if input.dtype == ms.float64:
        # `Sort` would compare these as float32.
        keys, order = _largest_first(_keys(input, not descending), size, axis)
    else:
        keys, order = ops.Sort(axis, descending)(_keys(input))
    differs = keys.narrow(axis, 1, size - 1) != keys.narrow(axis, 0, size - 1)
    first = ops.zeros(resized(keys.shape, axis, 1), ms.int64)
    ranks, order = ops.CumSum()(ops.concat((first, differs.long()), axis), axis), order.long()
    if is_float(input):
        # inf and the largest finite number had the same key.
        is_inf = ops.isinf(ops.gather_elements(movable(ops.stop_gradient(input)), axis, order))
        ranks = 2 * ranks + (is_inf != descending).long()
    return ops.gather_elements(order, axis, ops.Sort(axis)(ranks * size + order)[1].long())


@supplies("mint.sort")
def sort(
    input: Tensor, *, dim: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Tensor, Tensor]:
    order = argsort(input, dim, descending)
    return clone(input) if _is_trivially_sorted(input, dim) else _take(input, dim, order), order


@supplies("mint.topk")
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """Always sorted."""
    axis = axis_of(dim, input.ndim)
    if input.ndim == 0 and k == 1:
        return sort(input)
    if not is_variable((k, input.shape)) and not 0 <= k <= input.shape[axis]:
        fail("ValueError", "topk: k must be from 0 to ", input.shape[axis], ", got ", k)
    if k == 0 or is_empty(input):
        shape = resized(input.shape, axis, k)
        return ops.zeros(shape, input.dtype), ops.zeros(shape, ms.int64)
    indices = _largest_first(_keys(input, not largest), k, axis)[1].long()
    return _take(input, axis, indices), indices


@supplies("mint.kthvalue", "Tensor.kthvalue")
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return _kthvalue(input, k, dim, keepdim)


@supplies("mint.cummax")
def cummax(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    indices = ops.cummax(computable(ops.stop_gradient(input)), dim)[1].long()
    return _take(input, dim, indices), indices


@supplies("mint.cummin")
def cummin(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    indices = ops.cummin(computable(ops.stop_gradient(input)), dim)[1].long()
    return _take(input, dim, indices), indices


def _also_for_bools(extreme: Any, input: Tensor, args: Any, kwargs: Any) -> Any:
    if input.dtype != ms.bool_:
        return extreme(input, *args, **kwargs)
    result = extreme(input.int(), *args, **kwargs)
    return (result[0].bool(), result[1]) if isinstance(result, tuple) else result.bool()


@supplies("mint.max", partly=True)
def max(input: Tensor, *args: Any, **kwargs: Any) -> Any:
    return _also_for_bools(_max, input, args, kwargs)


@supplies("mint.min", partly=True)
def min(input: Tensor, *args: Any, **kwargs: Any) -> Any:
    return _also_for_bools(_min, input, args, kwargs)


@supplies("mint.unique", "Tensor.unique")
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Always sorted."""
    require_eager("unique")
    values, inverse, counts = np.unique(
        movable(input).asnumpy(), False, True, True, dim, equal_nan=False
    )
    results = [from_numpy(values, input.dtype)]
    if return_inverse:
        results.append(Tensor(inverse.reshape(input.shape) if dim is None else inverse))
    if return_counts:
        results.append(Tensor(counts))
    return tuple(results) if len(results) > 1 else results[0]
