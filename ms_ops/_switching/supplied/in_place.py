"""Tensor's in-place methods: the out-of-place result, and then a write.

`add_`, `mul_` and a few more do run on CPU and GPU, but there they leave the tensor unchanged.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, ops

from ..._mindspore import memory, views
from ..._mindspore.autograd import is_recording
from ..._runtime.arguments import is_float
from ..._runtime.launch import widened
from . import elementwise, indexing, products, random
from .common import movable, number, scaled
from .creation import arange, clone, full_like, zeros_like
from .table import supplies
from .writing import operand, write


def _supply(name: str, compute: Callable[..., Tensor]) -> None:
    """`compute` is the out-of-place function, with the method's arguments."""

    @functools.wraps(compute, assigned=())
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        before = operand(self, True)
        result = compute(before, *(before if x is self else x for x in args), **kwargs)
        if result.shape != self.shape:
            raise ValueError(f"{name}: the result's shape {result.shape} is not {self.shape}")
        if is_float(result) and not is_float(self):
            raise TypeError(f"{name}: a {result.dtype} result does not fit a {self.dtype} tensor")
        return write(self, result)

    method.__name__ = method.__qualname__ = name
    supplies(f"Tensor.{name}")(method)


def _other(input: Tensor, other: Any) -> Any:
    """The second operand of arithmetic, with a Python float exact in float64."""
    return number(other, ms.float64) if input.dtype == ms.float64 else other


def _add(input: Tensor, other: Any, *, alpha: Any = 1) -> Tensor:
    other = _other(input, other)
    return widened(input) + (other if alpha == 1 else other * _other(input, alpha))


def _sub(input: Tensor, other: Any, *, alpha: Any = 1) -> Tensor:
    return _add(input, other, alpha=-alpha)


def _mul(input: Tensor, other: Any) -> Tensor:
    return widened(input) * _other(input, other)


def _div(input: Tensor, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    return elementwise.div(widened(input), _other(input, other), rounding_mode=rounding_mode)


def _clamp(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    return mint.clamp(widened(input), min, max)


def _masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    return movable(input).masked_scatter(mask, movable(source))


def _scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Any = None,
    *,
    value: Any = None,
    reduce: str | None = None,
) -> Tensor:
    values = value if src is None else src
    if reduce not in (None, "add"):
        raise ValueError(f"scatter_: reduce={reduce!r} is supported only on Ascend")
    scatter = indexing.scatter if reduce is None else indexing.scatter_add
    return scatter(input, dim, index, values)


def _index_put(input: Tensor, indices: Any, values: Tensor, accumulate: bool = False) -> Tensor:
    positions = arange(input.size).reshape(input.shape)[tuple(indices)]
    return _put(input, positions, ops.broadcast_to(values, positions.shape), accumulate)


def _put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    scatter = indexing.scatter_add if accumulate else indexing.scatter
    positions = indexing.from_front(index.reshape(-1), input.size)
    return scatter(input.reshape(-1), 0, positions, source.reshape(-1)).reshape(input.shape)


def _fill_diagonal(input: Tensor, fill_value: Any, wrap: bool = False) -> Tensor:
    diagonal = np.zeros(input.shape, bool)
    np.fill_diagonal(diagonal, True, wrap)
    return indexing.masked_fill(input, Tensor(diagonal), fill_value)


def _widely(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda input: function(widened(input))


for _name, _compute in {
    "add_": _add,
    "sub_": _sub,
    "mul_": _mul,
    "div_": _div,
    "floor_divide_": elementwise.floor_divide,
    "remainder_": mint.remainder,
    "clamp_": _clamp,
    "erfinv_": _widely(ops.erfinv),
    "exp_": _widely(ops.exp),
    "floor_": _widely(elementwise.floor),
    "log_": _widely(ops.log),
    "sigmoid_": _widely(ops.sigmoid),
    "sign_": _widely(ops.sign),
    "tanh_": _widely(ops.tanh),
    "addmm_": products.addmm,
    "masked_fill_": indexing.masked_fill,
    "masked_scatter_": _masked_scatter,
    "scatter_": _scatter,
    "scatter_add_": indexing.scatter_add,
    "index_add_": indexing.index_add,
    "index_copy_": indexing.index_copy,
    "index_fill_": indexing.index_fill,
    "index_put_": _index_put,
    "put_": _put,
    "fill_diagonal_": _fill_diagonal,
}.items():
    _supply(_name, _compute)


@supplies("Tensor.copy_")
def copy_(self: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """`non_blocking` only permits a late copy, so copying at once honours it."""
    return write(self, operand(src, True))


@supplies("Tensor.set_data")
def set_data(self: Tensor, data: Tensor) -> Tensor:
    """For `parameter.data.set_data(x)`, with which models initialise their weights. In older
    releases of MindSpore `data` was the Parameter itself, and now it is a Tensor."""
    if data.shape != self.shape:
        raise ValueError(f"set_data: data must have the shape {self.shape}, got {data.shape}")
    return write(self, data.init_data() if data.has_init else data)


@supplies("Tensor.fill_")
def fill_(self: Tensor, value: Any) -> Tensor:
    return write(self, full_like(self, value))


@supplies("Tensor.zero_")
def zero_(self: Tensor) -> Tensor:
    return write(self, zeros_like(self))


@supplies("Tensor.normal_")
def normal_(self: Tensor, mean: float = 0, std: float = 1, *, generator: Any = None) -> Tensor:
    if std < 0:
        raise ValueError(f"normal_: std must not be negative, got {std}")
    values = scaled(widened(random.randn(self.shape, generator=generator, dtype=self.dtype)), std)
    return write(self, _add(values, mean) if mean else values)


@supplies("Tensor.uniform_")
def uniform_(self: Tensor, from_: float = 0, to: float = 1, *, generator: Any = None) -> Tensor:
    return write(self, random.uniform(self, from_, to, generator))


@supplies("Tensor.random_")
def random_(self: Tensor, from_: int = 0, to: Any = None, *, generator: Any = None) -> Tensor:
    """Without `to`, up to the largest whole number that the type holds exactly."""
    if to is None:
        digits = {ms.bool_: 0, ms.bfloat16: 8, ms.float16: 11, ms.float32: 24, ms.float64: 53}
        if self.dtype in digits:
            to = 2 ** digits[self.dtype] + 1
        else:
            to = int(np.iinfo(str(self.dtype).lower()).max) + 1
    return write(self, random.randint(from_, to, self.shape, generator=generator))


@supplies("Tensor.bernoulli_")
def bernoulli_(self: Tensor, p: Any = 0.5, *, generator: Any = None) -> Tensor:
    if not isinstance(p, Tensor) and not 0 <= p <= 1:
        raise ValueError(f"bernoulli_: p must be from 0 to 1, got {p}")
    return write(self, random.rand(self.shape, generator=generator) < p)


@supplies("Tensor.exponential_")
def exponential_(self: Tensor, lambd: float = 1, *, generator: Any = None) -> Tensor:
    if lambd <= 0:
        raise ValueError(f"exponential_: lambd must be above 0, got {lambd}")
    return write(self, scaled(random.exponential(self.shape, generator, self.dtype), 1 / lambd))


_set_item = Tensor.__setitem__


@supplies("Tensor.__setitem__", partly=True)
def set_item(self: Tensor, index: Any, value: Any) -> Any:
    """Inside `grad`, MindSpore's writes into a copy of a reshaped or transposed view, so the base
    misses the write. A broadcast view is left to that, since its elements share their memory."""
    is_plain = not is_recording() or isinstance(self, ms.Parameter) or self.has_init
    if is_plain or views.has_parent(self) or not memory.is_view(self) or views.is_broadcast(self):
        return _set_item(self, index, value)
    updated = clone(self)
    _set_item(updated, index, value)
    return write(self, updated)
