"""Our functions under mint's signatures."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from .._ops.dense import dense
from .._ops.gelu import gelu as _gelu
from .._ops.grid_sample import grid_sample as _grid_sample
from .._ops.median import median as _median
from .._ops.softmax import log_softmax as _log_softmax
from .._ops.softmax import softmax as _softmax
from .._runtime.launch import cast


def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """:func:`mindspore.mint.median` on :func:`ms_ops.median`. Without `dim` it reduces all axes,
    ignores `keepdim`, and gives no index.
    """
    return _median(input, None)[0] if dim is None else _median(input, dim, keepdim)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """:func:`mindspore.mint.nn.functional.linear` on :func:`ms_ops.dense`."""
    return dense(input, weight, bias)


def gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    """:func:`mindspore.mint.nn.functional.gelu` on :func:`ms_ops.gelu`."""
    return _gelu(input, approximate)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """:func:`mindspore.mint.nn.functional.grid_sample` on :func:`ms_ops.grid_sample`."""
    return _grid_sample(input, grid, mode, padding_mode, align_corners)


def implicit_axis(input: Tensor, dim: int | None) -> int:
    """PyTorch's guess, when it is not told the axis of a softmax."""
    return (0 if input.ndim in (0, 1, 3) else 1) if dim is None else dim


def softmax(input: Tensor, dim: int | None = None, dtype: Any = None) -> Tensor:
    """:func:`mindspore.mint.nn.functional.softmax` on :func:`ms_ops.softmax`."""
    return _softmax(input if dtype is None else cast(input, dtype), implicit_axis(input, dim))


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """:func:`mindspore.mint.nn.functional.log_softmax` on :func:`ms_ops.log_softmax`."""
    return _log_softmax(input if dtype is None else cast(input, dtype), implicit_axis(input, dim))


def softmax_along(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """:func:`mindspore.mint.softmax` on :func:`ms_ops.softmax`."""
    return softmax(input, dim, dtype)
