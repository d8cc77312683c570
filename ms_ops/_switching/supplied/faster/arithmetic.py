"""Arithmetic on views or with a broadcast, division, and sums."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from mindspore import Tensor

from ...._runtime import glue
from ...._runtime.call import Operator
from ...._runtime.constants import cached_tensor
from ...._runtime.launch import launcher
from ...._runtime.strided import is_large
from ....bprop.strided import rules, sizes_operand
from ..higher_order import is_nested
from .common import can_compute, speeds_up

_launch = launcher(Operator(rules))


def _combine(operation: str, x: Tensor, other: Tensor | float) -> Tensor:
    if not isinstance(other, Tensor):
        with np.errstate(over="ignore"):
            other = cached_tensor(np.array(other, str(x.dtype).lower()))
    return _launch("Arithmetic", operation, {"operation": operation}, x, other)


def _arithmetic(operation: str, x: Tensor, other: Any) -> Tensor | None:
    if type(other) in (int, float):
        is_slow = is_large(x.size) and (operation == "divide" or not x.is_contiguous())
        return _combine(operation, x, other) if is_slow and can_compute(x) else None
    # Most calls are small, and the product bounds the result's size cheaply.
    if not isinstance(other, Tensor) or not is_large(x.size * other.size):
        return None
    is_plain = operation != "divide" and (x.shape == other.shape or 1 in (x.size, other.size))
    if is_plain and x.is_contiguous() and other.is_contiguous():
        return None
    is_slow = is_large(_broadcast_size(x.shape, other.shape))
    return _combine(operation, x, other) if is_slow and can_compute(x, other) else None


def _broadcast_size(*shapes: tuple[int, ...]) -> int:
    """0 if they do not fit."""
    try:
        return math.prod(np.broadcast_shapes(*shapes))
    except ValueError:
        return 0


@speeds_up("mint.add", "Tensor.add", "Tensor.__add__", "Tensor.__radd__")
def add(x: Tensor, other: Any = None, /, *rest: Any, **named: Any) -> Tensor | None:
    return None if rest or named else _arithmetic("add", x, other)


@speeds_up("mint.sub", "Tensor.sub", "Tensor.__sub__")
def sub(x: Tensor, other: Any = None, /, *rest: Any, **named: Any) -> Tensor | None:
    return None if rest or named else _arithmetic("subtract", x, other)


@speeds_up("mint.mul", "Tensor.mul", "Tensor.__mul__", "Tensor.__rmul__")
def mul(x: Tensor, other: Any = None, /, *rest: Any, **named: Any) -> Tensor | None:
    return None if rest or named else _arithmetic("multiply", x, other)


def divide(
    x: Tensor, other: Any = None, /, *rest: Any, rounding_mode: Any = None, **named: Any
) -> Tensor | None:
    return None if rest or named or rounding_mode else _arithmetic("divide", x, other)


speeds_up("Tensor.__truediv__")(divide)


def _reduced(x: Tensor, dim: Any, keepdim: Any, is_mean: bool) -> Tensor | None:
    if not is_large(x.size) or type(keepdim) is not bool or not can_compute(x):
        return None
    dims = range(x.ndim) if dim is None else dim if isinstance(dim, (tuple, list)) else [dim]
    axes = {each % x.ndim for each in dims if type(each) is int and -x.ndim <= each < x.ndim}
    if not axes or len(axes) != len(dims):
        return None
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    result = _launch("SumToShape", "sum", {}, x, sizes_operand(kept, x.dtype))
    if is_mean:
        result = _combine("divide", result, x.size // result.size)
    others = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
    return result if keepdim else glue.reshape_result(result, others)


def total(
    x: Tensor, /, dim: Any = None, keepdim: Any = False, *rest: Any, dtype: Any = None, **named: Any
) -> Tensor | None:
    """In a nested `grad`, the built-in has a guard against lost derivatives (higher_order.py)."""
    is_plain = not (rest or named or is_nested()) and dtype is None
    return _reduced(x, dim, keepdim, False) if is_plain else None


@speeds_up("mint.mean", "Tensor.mean")
def mean(
    x: Tensor, /, dim: Any = None, keepdim: Any = False, *rest: Any, **named: Any
) -> Tensor | None:
    return None if rest or named else _reduced(x, dim, keepdim, True)
