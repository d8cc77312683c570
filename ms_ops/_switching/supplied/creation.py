"""Tensors of known values."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ..._runtime.launch import cast
from .common import constexpr, from_numpy, is_empty, is_variable, like, movable, number, sizes_of
from .table import supplies


def _default_type(*values: Any) -> Any:
    """PyTorch's type for a tensor made from these numbers."""
    for value in values:
        if isinstance(value, Tensor) and ops.is_floating_point(value):
            return ms.float32
        if isinstance(value, (float, np.floating)):
            return ms.float32
    return ms.int64


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, Tensor) else value


@supplies("mint.arange")
def arange(start: Any = 0, end: Any = None, step: Any = 1, *, dtype: Any = None) -> Tensor:
    if end is None:
        start, end = 0, start
    wanted = _default_type(start, end, step) if dtype is None else dtype
    if is_variable((start, end, step)):
        return cast(ops.range(_number(start), _number(end), _number(step), 2**31 - 1), wanted)
    return _arange(_number(start), _number(end), _number(step), wanted)


@constexpr
def _arange(start: float, end: float, step: float, dtype: Any) -> Tensor:
    if step == 0 or (end - start) * step < 0:
        raise ValueError(f"arange: step {step} does not lead from {start} to {end}")
    return from_numpy(np.arange(start, end, step), dtype)


@supplies("mint.linspace")
def linspace(start: Any, end: Any, steps: Any, *, dtype: Any = None) -> Tensor:
    wanted = ms.float32 if dtype is None else dtype
    return _linspace(_number(start), _number(end), _number(steps), wanted)


@constexpr
def _linspace(start: float, end: float, steps: int, dtype: Any) -> Tensor:
    return from_numpy(np.linspace(start, end, steps), dtype)


@supplies("mint.full")
def full(size: Any, fill_value: Any, *, dtype: Any = None) -> Tensor:
    if dtype is None:
        if isinstance(fill_value, Tensor):
            dtype = fill_value.dtype
        else:
            dtype = ms.bool_ if isinstance(fill_value, bool) else _default_type(fill_value)
    shape = sizes_of((size,))
    if not is_variable(shape) and 0 in shape:
        return ops.zeros(shape, dtype)
    value = number(fill_value, dtype)
    return like(ops.FillV2()(shape, movable(value).reshape(())), value)


@supplies("mint.full_like")
def full_like(input: Tensor, fill_value: Any, *, dtype: Any = None) -> Tensor:
    return new_full(input, input.shape, fill_value, dtype=dtype)


@supplies("Tensor.new_full")
def new_full(self: Tensor, size: Any, fill_value: Any, *, dtype: Any = None) -> Tensor:
    return full(size, fill_value, dtype=self.dtype if dtype is None else dtype)


@supplies("mint.zeros_like")
def zeros_like(input: Tensor, *, dtype: Any = None) -> Tensor:
    return ops.zeros(input.shape, input.dtype if dtype is None else dtype)


@supplies("mint.ones_like")
def ones_like(input: Tensor, *, dtype: Any = None) -> Tensor:
    return full_like(input, 1, dtype=dtype)


@supplies("mint.clone", "Tensor.clone")
def clone(input: Tensor) -> Tensor:
    if is_empty(input):
        return zeros_like(input)
    return like(ops.Identity()(movable(input)), input)
