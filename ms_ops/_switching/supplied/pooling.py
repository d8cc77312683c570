"""Sliding windows: pooling, unfold and fold."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ..._runtime.compiling import fail
from ..._runtime.launch import widened
from .blocks import average, take_along
from .common import constexpr, from_numpy, like, per_axis, scaled
from .resampling import weighted_taps
from .table import supplies


def _first_spatial_axis(input: Tensor, spatial_rank: int) -> int:
    """The batch axis is optional."""
    if input.ndim - spatial_rank not in (1, 2):
        wanted = (spatial_rank + 1, spatial_rank + 2)
        fail("ValueError", "the input's number of axes must be in ", wanted, ", got ", input.ndim)
    return input.ndim - spatial_rank


def _window_taps(starts: Any, ends: Any, divisors: Any, dtype: Any) -> tuple[Tensor, Tensor]:
    """A short window repeats its last position, with a weight of 0."""
    positions = starts[:, None] + np.arange((ends - starts).max())
    weights = (positions < ends[:, None]) / np.reshape(divisors, (-1, 1))
    return Tensor(np.minimum(positions, ends[:, None] - 1)), from_numpy(weights, dtype)


@constexpr
def _sliding_taps(
    size: int, window: int, stride: int, padding: int, ceil_mode: bool, divide_by: str, dtype: Any
) -> tuple[Tensor, Tensor]:
    """`divide_by` is "padded" or "unpadded" for that size of each window, or "nothing"."""
    if not 0 <= padding <= window // 2 or not 0 < window < size + 2 * padding + stride:
        raise ValueError(f"a window of {window} with padding {padding} does not fit a size {size}")
    last = size + padding - window + (stride - 1) * ceil_mode
    starts = np.arange(-padding, min(last + 1, size), stride)
    ends = np.minimum(starts + window, size + padding)
    inside = starts.clip(0), ends.clip(max=size)
    divisors = {"padded": ends - starts, "unpadded": inside[1] - inside[0], "nothing": 1}
    return _window_taps(*inside, divisors[divide_by], dtype)


@constexpr
def _adaptive_taps(size: int, count: int, dtype: Any) -> tuple[Tensor, Tensor]:
    starts = np.arange(count) * size // count
    ends = -(-np.arange(1, count + 1) * size // count)
    return _window_taps(starts, ends, ends - starts, dtype)


def _avg_pool(rank: int, input: Tensor, *options: Any) -> Tensor:
    kernel_size, stride, padding, ceil_mode, count_include_pad, divisor = options
    windows, paddings = (
        per_axis("kernel_size", kernel_size, rank),
        per_axis("padding", padding, rank),
    )
    strides = per_axis("stride", stride, rank) if stride else windows
    divide_by = "nothing" if divisor is not None else "padded" if count_include_pad else "unpadded"
    x, first = widened(input), _first_spatial_axis(input, rank)
    for i in range(rank):
        size = x.shape[first + i]
        taps = _sliding_taps(
            size, windows[i], strides[i], paddings[i], ceil_mode, divide_by, x.dtype
        )
        x = weighted_taps(x, first + i, taps)
    return like(x if divisor is None else scaled(x, 1 / divisor), input)


@supplies("F.avg_pool1d")
def avg_pool1d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    return _avg_pool(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


@supplies("F.avg_pool2d")
def avg_pool2d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    options = (ceil_mode, count_include_pad, divisor_override)
    return _avg_pool(2, input, kernel_size, stride, padding, *options)


@supplies("F.avg_pool3d")
def avg_pool3d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    options = (ceil_mode, count_include_pad, divisor_override)
    return _avg_pool(3, input, kernel_size, stride, padding, *options)


def _adaptive_avg_pool(rank: int, input: Tensor, output_size: Any) -> Tensor:
    """A size of None keeps that axis."""
    x, first = widened(input), _first_spatial_axis(input, rank)
    counts = per_axis("output_size", output_size, rank)
    for i in range(rank - 1, -1, -1):
        if counts[i] == 1:
            x = average(x, first + i, True)
        elif counts[i] is not None:
            x = weighted_taps(x, first + i, _adaptive_taps(x.shape[first + i], counts[i], x.dtype))
    return like(x, input)


@supplies("F.adaptive_avg_pool1d")
def adaptive_avg_pool1d(input: Tensor, output_size: Any) -> Tensor:
    return _adaptive_avg_pool(1, input, output_size)


@supplies("F.adaptive_avg_pool2d")
def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    return _adaptive_avg_pool(2, input, output_size)


@supplies("F.adaptive_avg_pool3d")
def adaptive_avg_pool3d(input: Tensor, output_size: Any) -> Tensor:
    return _adaptive_avg_pool(3, input, output_size)


def _largest(x: Tensor, pool: Any) -> tuple[Tensor, Tensor]:
    """The values and indices that a pool finds in `x`. The values are read again, since the pool's
    own gradient has no derivative, and on CPU can take a hundred times as long as the pool."""
    planes, indices = x.shape[:-2] + (x.shape[-2] * x.shape[-1],), pool(ops.stop_gradient(x))[1]
    flat = indices.reshape(x.shape[:-2] + (indices.shape[-2] * indices.shape[-1],))
    return take_along(x.reshape(planes), -1, flat).reshape(indices.shape), indices


@supplies("F.adaptive_max_pool1d")
def adaptive_max_pool1d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    sizes = (1,) + per_axis("output_size", output_size, 1)
    x = widened(input).unsqueeze(-2)
    values, indices = _largest(x, ops.AdaptiveMaxPool2D(sizes))
    pooled = like(values.squeeze(-2), input)
    return (pooled, indices.squeeze(-2).long()) if return_indices else pooled


@supplies("F.max_pool2d")
def max_pool2d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    window = per_axis("kernel_size", kernel_size, 2)
    steps = per_axis("stride", stride, 2) if stride else window
    widths, gaps = per_axis("padding", padding, 2), per_axis("dilation", dilation, 2)
    pool = ops.MaxPoolWithArgmaxV2(window, steps, widths, gaps, ceil_mode, ms.int64)
    has_batch = _first_spatial_axis(input, 2) == 2
    x = widened(input if has_batch else input.unsqueeze(0))
    values, indices = _largest(x, pool)
    pooled = like(values if has_batch else values.squeeze(0), input)
    return (pooled, indices if has_batch else indices.squeeze(0)) if return_indices else pooled


@supplies("F.unfold")
def unfold(
    input: Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    has_batch = _first_spatial_axis(input, 2) == 2
    x = widened(input if has_batch else input.unsqueeze(0))
    columns = ops.unfold(x, kernel_size, dilation, padding, stride)
    return like(columns if has_batch else columns.squeeze(0), input)


@supplies("F.fold")
def fold(
    input: Tensor,
    output_size: Any,
    kernel_size: Any,
    dilation: Any = 1,
    padding: Any = 0,
    stride: Any = 1,
) -> Tensor:
    has_batch = _first_spatial_axis(input, 1) == 2
    x = widened(input if has_batch else input.unsqueeze(0))
    size = Tensor(per_axis("output_size", output_size, 2), ms.int32)
    image = ops.fold(x, size, kernel_size, dilation, padding, stride)
    return like(image if has_batch else image.squeeze(0), input)
