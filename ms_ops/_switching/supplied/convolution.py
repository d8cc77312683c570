"""Convolutions, on MindSpore's older primitives."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from ..._runtime.compiling import fail
from ..._runtime.launch import widened
from .common import along, constexpr, like, per_axis
from .shapes import pad
from .table import supplies


@constexpr
def _padding(name: str, padding: Any, window: Any, stride: Any, dilation: Any) -> tuple[int, ...]:
    """The widths before and after the first spatial axis, then those of the next."""
    if not isinstance(padding, str):
        widths = per_axis(f"{name}: padding", padding, len(window))
        return tuple(width for width in widths for _ in range(2))
    if padding not in ("same", "valid") or (padding == "same" and max(stride) > 1):
        raise ValueError(f"{name}: padding may be 'valid', or 'same' at stride 1, got {padding!r}")
    totals = [(size - 1) * step * (padding == "same") for size, step in zip(window, dilation)]
    return tuple(width for total in totals for width in (total // 2, total - total // 2))


def _batched(name: str, input: Tensor, weight: Tensor, spatial_rank: int) -> Tensor:
    if weight.ndim != spatial_rank + 2 or input.ndim not in (weight.ndim - 1, weight.ndim):
        shapes = (input.shape, weight.shape)
        fail("ValueError", name, ": input and weight have the wrong number of axes: ", shapes)
    return widened(input if input.ndim == weight.ndim else input.unsqueeze(0))


def _finish(out: Tensor, bias: Tensor | None, input: Tensor) -> Tensor:
    if bias is not None:
        out = out + along(like(bias, out), 1, out.ndim)
    return like(out if input.ndim == out.ndim else out.squeeze(0), input)


def _convolve(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> Tensor:
    name = f"conv{rank}d"
    x = _batched(name, input, weight, rank)
    filters, count, window = like(weight, x), weight.shape[0], weight.shape[2:]
    stride, dilation = per_axis("stride", stride, rank), per_axis("dilation", dilation, rank)
    widths = _padding(name, padding, window, stride, dilation)
    if rank == 1:
        as_image = ops.Conv2D(
            count, (1,) + window, 1, "pad", (0, 0) + widths, (1,) + stride, (1,) + dilation, groups
        )
        out = as_image(x.unsqueeze(2), filters.unsqueeze(2)).squeeze(2)
    elif rank == 2:
        out = ops.Conv2D(count, window, 1, "pad", widths, stride, dilation, groups)(x, filters)
    else:
        out = ops.Conv3D(count, window, 1, "pad", widths, stride, dilation, groups)(x, filters)
    return _finish(out, bias, input)


@supplies("F.conv1d", "mint.nn.Conv1d().conv1d")
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


@supplies("F.conv2d", "mint.nn.Conv2d().conv2d")
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


@supplies("F.conv3d", "mint.nn.Conv3d().conv3d")
def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    return _convolve(3, input, weight, bias, stride, padding, dilation, groups)


@supplies("F.conv_transpose2d")
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor:
    """The whole of the unpadded result, which is then cropped or extended."""
    x, window = _batched("conv_transpose2d", input, weight, 2), weight.shape[2:]
    stride, dilation = per_axis("stride", stride, 2), per_axis("dilation", dilation, 2)
    crop, extra = per_axis("padding", padding, 2), per_axis("output_padding", output_padding, 2)
    if extra[0] >= max(stride[0], dilation[0]) or extra[1] >= max(stride[1], dilation[1]):
        fail("ValueError", "conv_transpose2d: output_padding must be below stride or dilation")
    sizes = [(x.shape[2 + i] - 1) * stride[i] + (window[i] - 1) * dilation[i] + 1 for i in (0, 1)]
    transposed = ops.Conv2DTranspose(
        x.shape[1], window, "pad", 0, None, 1, stride, dilation, groups
    )
    whole = transposed(x, like(weight, x), (x.shape[0], weight.shape[1] * groups) + tuple(sizes))
    out = pad(whole, (-crop[1], extra[1] - crop[1], -crop[0], extra[0] - crop[0]))
    return _finish(out, bias, input)
