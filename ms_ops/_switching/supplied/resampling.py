"""interpolate, one axis at a time: each output is a weighted sum of a few inputs, its taps."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from mindspore import Tensor, mint

from ..._runtime.compiling import fail
from ..._runtime.launch import widened
from .blocks import total
from .common import constexpr, from_numpy, like, per_axis
from .indexing import gather
from .table import supplies

_interpolate = mint.nn.functional.interpolate
_SPATIAL_RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2}


def weighted_taps(x: Tensor, axis: int, taps: tuple[Tensor, Tensor]) -> Tensor:
    """`taps` are positions on the axis and their weights, a row for each output."""
    positions, weights = taps
    aligned = weights.reshape(weights.shape + (1,) * (x.ndim - 1 - axis))
    return total(gather(x, axis, positions) * aligned, axis + 1)


@supplies("F.interpolate")
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    if mode not in _SPATIAL_RANKS:
        return _interpolate(input, size, scale_factor, mode, align_corners, recompute_scale_factor)
    rank = _SPATIAL_RANKS[mode]
    if input.ndim != rank + 2:
        fail("ValueError", "interpolate: ", mode, " needs ", rank + 2, " axes, got ", input.ndim)
    if (size is None) == (scale_factor is None) or (size is not None and recompute_scale_factor):
        fail("ValueError", "interpolate: needs either size or scale_factor")
    sizes, factors = per_axis("size", size, rank), per_axis("scale_factor", scale_factor, rank)
    x = widened(input)
    for i in range(rank):
        options = (mode == "bicubic", bool(align_corners), bool(recompute_scale_factor))
        taps = _taps(x.shape[2 + i], sizes[i], factors[i], *options, x.dtype)
        x = weighted_taps(x, 2 + i, taps)
    return like(x, input)


@constexpr
def _taps(
    size: int,
    new_size: int | None,
    factor: float | None,
    is_cubic: bool,
    align_corners: bool,
    recompute: bool,
    dtype: Any,
) -> tuple[Tensor, Tensor]:
    count = math.floor(size * factor) if factor is not None else new_size
    if not count or count < 1:
        raise ValueError(f"interpolate: the result's size must be 1 or more, got {count}")
    if align_corners or (count == size and not is_cubic):
        centres = np.arange(count) * ((size - 1) / max(count - 1, 1))
    else:
        step = size / count if factor is None or recompute else 1 / factor
        centres = (np.arange(count) + 0.5) * step - 0.5
    offsets = np.arange(-1, 3) if is_cubic else np.arange(2)
    positions = np.floor(centres).astype(np.int64)[:, None] + offsets
    distances = np.abs(positions - centres[:, None])
    weights = _cubic(distances) if is_cubic else 1 - distances
    return Tensor(positions.clip(0, size - 1)), from_numpy(weights, dtype)


def _cubic(distance: np.ndarray, a: float = -0.75) -> np.ndarray:
    """Keys's kernel, with PyTorch's constant."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, far)


@supplies("mint.nn.UpsamplingBilinear2d.construct")
def _upsampling_layer(self: Any, input: Tensor) -> Tensor:
    return interpolate(input, self.size, self.scale_factor, "bilinear", True)
