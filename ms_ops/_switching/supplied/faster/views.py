"""The calls that copy a view whose elements are not in order."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from ...._runtime.launch import in_order
from ...._runtime.strided import is_slow_to_read, reshape_copies
from .common import may_be_cast, speeds_up


@speeds_up("Tensor.contiguous")
def contiguous(x: Tensor, /, *rest: Any, **named: Any) -> Tensor | None:
    return in_order(x) if is_slow_to_read(x) and not (rest or named or may_be_cast()) else None


def _reshaped_copy(x: Tensor, sizes: Any) -> Tensor | None:
    """Where the result is a view of `x`, it must stay one."""
    copies = all(type(each) is int for each in sizes) and reshape_copies(x, sizes)
    return in_order(x).reshape(sizes) if copies else None


@speeds_up("Tensor.reshape", "Tensor.view")
def reshape(x: Tensor, /, *shape: Any, **named: Any) -> Tensor | None:
    if named or not is_slow_to_read(x):
        return None
    is_sequence = len(shape) == 1 and isinstance(shape[0], (tuple, list))
    return _reshaped_copy(x, shape[0] if is_sequence else shape)


@speeds_up("ops.Reshape.__call__")
def call_reshape(
    primitive: ops.Reshape, x: Any = None, shape: Any = None, /, *rest: Any, **named: Any
) -> Tensor | None:
    """`mint.reshape` and `ops.reshape` call this too."""
    is_plain = isinstance(x, Tensor) and isinstance(shape, (tuple, list)) and not (rest or named)
    return _reshaped_copy(x, shape) if is_plain and is_slow_to_read(x) else None


@speeds_up("mint.flatten", "Tensor.flatten")
def flatten(
    x: Tensor, /, start_dim: Any = 0, end_dim: Any = -1, *rest: Any, **named: Any
) -> Tensor | None:
    if rest or named or not is_slow_to_read(x):
        return None
    if not all(type(each) is int and -x.ndim <= each < x.ndim for each in (start_dim, end_dim)):
        return None
    first, last = start_dim % x.ndim, end_dim % x.ndim
    return _reshaped_copy(x, (*x.shape[:first], -1, *x.shape[last + 1 :])) if first < last else None


@speeds_up("Tensor.__neg__")
def negative(x: Tensor) -> Tensor | None:
    return -in_order(x) if is_slow_to_read(x) else None
