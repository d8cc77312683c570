"""Joining, repeating, shifting and padding."""

from __future__ import annotations

import itertools
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, ops

from ..._mindspore.autograd import needs_gradient
from ..._runtime.arguments import targets_gpu
from ..._runtime.compiling import fail, is_compiling
from ..._runtime.launch import cast, in_order
from .blocks import narrow, positions_in, total
from .common import (
    axis_of,
    computable,
    constexpr,
    fill,
    is_empty,
    is_variable,
    like,
    movable,
    per_axis,
    promoted,
    require_choice,
    require_eager,
    resized,
    sizes_of,
)
from .creation import clone, full
from .higher_order import is_nested
from .indexing import gather, select
from .slicing import getitem
from .table import supplies

_cat, _split, _gpu_roll = mint.cat, mint.split, mint.roll


def _concatenate(parts: Any, dim: int) -> Tensor:
    return _cat(parts if is_compiling() else list(map(in_order, parts)), dim)


def _in_one_type(tensors: Any) -> list[Tensor]:
    dtype = promoted(*tensors)
    return [cast(each, dtype) for each in tensors]


@supplies("mint.cat", "mint.concat", partly=True)
def cat(tensors: Any, dim: int = 0) -> Tensor:
    """MindSpore's takes neither mixed types nor the empty vector that PyTorch skips."""
    parts = _in_one_type(tensors)
    kept = [each for each in parts if not (is_empty(each) and each.ndim == 1)]
    return _concatenate(kept, dim) if kept else parts[0]


@supplies("mint.stack")
def stack(tensors: Any, dim: int = 0) -> Tensor:
    parts = _in_one_type(tensors)
    return like(ops.stack([movable(each) for each in parts], dim), parts[0])


@supplies("mint.unbind", partly=True)
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """MindSpore's has no gradient unless every part is used."""
    if is_nested():
        return tuple([select(input, dim, index) for index in range(input.shape[dim])])
    return ops.unstack(input, dim)


@supplies("mint.split", partly=True)
def split(tensor: Tensor, split_size_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """In eager mode, MindSpore's is silently wrong for a gradient that is a view."""
    parts = _split(tensor, split_size_or_sections, dim)
    if is_compiling() or not needs_gradient(tensor):
        return parts
    before, sizes = (slice(None),) * axis_of(dim, tensor.ndim), [x.shape[dim] for x in parts]
    ends = itertools.accumulate(sizes)
    return tuple(getitem(tensor, (*before, slice(end - n, end))) for end, n in zip(ends, sizes))


@supplies("Tensor.repeat")
def repeat(self: Tensor, *repeats: Any) -> Tensor:
    counts = sizes_of(repeats)
    if len(counts) < self.ndim:
        fail("ValueError", "repeat: needs a count for each of ", self.ndim, " axes, got ", counts)
    if is_nested():
        return gather(self.reshape(self.size), 0, ops.tile(positions_in(self.shape), counts))
    return like(ops.tile(movable(self), counts), self)


@supplies("mint.repeat_interleave")
def repeat_interleave(
    input: Tensor, repeats: Any, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    x, axis = (input.reshape(input.size), 0) if dim is None else (input, axis_of(dim, input.ndim))
    if isinstance(repeats, Tensor):
        require_eager("repeat_interleave with a tensor of counts")
        repeats = repeats.asnumpy()
    elif is_variable(x.shape):
        return ops.repeat_interleave(x, repeats, axis)
    return gather(x, axis, _repeated_positions(x.shape[axis], repeats, output_size))


@constexpr
def _repeated_positions(size: int, repeats: Any, total: int | None) -> Tensor:
    positions = np.repeat(np.arange(size), repeats)
    if total not in (None, positions.size):
        raise ValueError(f"repeat_interleave: output_size must be {positions.size}, got {total}")
    return Tensor(positions)


@supplies("mint.roll", "Tensor.roll")
def roll(input: Tensor, shifts: Any, dims: Any = None) -> Tensor:
    if targets_gpu():
        return _gpu_roll(input, shifts, dims)
    if dims is None:
        return _roll(input.reshape(input.size), shifts, (0,)).reshape(input.shape)
    return _roll(input, shifts, sizes_of((dims,)))


def _roll(input: Tensor, shifts: Any, axes: tuple[int, ...]) -> Tensor:
    rolled = input
    for shift, dim in zip(per_axis("roll: shifts", shifts, len(axes)), axes):
        size = input.shape[dim]
        tail = shift % size if size else 0
        if tail:
            parts = (narrow(rolled, dim, size - tail, tail), narrow(rolled, dim, 0, size - tail))
            rolled = _concatenate(parts, dim)
        else:
            rolled = clone(rolled)
    return rolled


@supplies("mint.tril")
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    return like(ops.tril(movable(input), diagonal), input)


@supplies("mint.diag")
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    if input.ndim == 2:
        return gather(input.reshape(input.size), 0, _diagonal_positions(input.shape, diagonal))
    if input.ndim != 1:
        fail("ValueError", "diag: input must have 1 or 2 axes, got ", input.ndim)
    size = input.size + abs(diagonal)
    row = pad(movable(input), (max(diagonal, 0), max(-diagonal, 0)))
    return like(fill(ops.broadcast_to(row, (size, size)), _off_diagonal(size, diagonal), 0), input)


@constexpr
def _diagonal_positions(shape: tuple[int, int], diagonal: int) -> Tensor:
    rows = np.arange(max(-diagonal, 0), min(shape[0], shape[1] - diagonal))
    return Tensor(rows * shape[1] + rows + diagonal)


@constexpr
def _off_diagonal(size: int, diagonal: int) -> Tensor:
    return Tensor(~np.eye(size, k=diagonal, dtype=bool))


@supplies("mint.trace")
def trace(input: Tensor) -> Tensor:
    if input.ndim != 2:
        fail("ValueError", "trace: input must have 2 axes, got ", input.ndim)
    summed = total(computable(diag(input)))
    return like(summed, input) if ops.is_floating_point(input) else cast(summed, ms.int64)


@supplies("F.pad")
def pad(input: Tensor, pad: Any, mode: str = "constant", value: Any = None) -> Tensor:
    require_choice("pad", "mode", mode, ("constant", "reflect", "replicate", "circular"))
    widths = sizes_of((pad,))
    if len(widths) % 2 or len(widths) > 2 * input.ndim:
        fail("ValueError", "pad: needs a pair of widths for each padded axis, got ", widths)
    if mode != "constant" and value:
        fail("ValueError", "pad: mode ", mode, " takes no value, got ", value)
    padded = input
    for pair in range(len(widths) // 2):
        axis, before, after = input.ndim - 1 - pair, widths[2 * pair], widths[2 * pair + 1]
        if before == 0 and after == 0:
            continue
        if mode == "constant":
            padded = _pad_with(padded, axis, before, after, 0 if value is None else value)
        elif mode == "circular" and min(before, after) < 0:
            cropped = _pad_with(padded, axis, min(before, 0), min(after, 0), 0)
            sources = _sources(cropped.shape[axis], max(before, 0), max(after, 0), mode)
            padded = gather(cropped, axis, sources)
        else:
            padded = gather(padded, axis, _sources(input.shape[axis], before, after, mode))
    return padded if any(widths) else clone(input)


def _pad_with(x: Tensor, axis: int, before: int, after: int, value: Any) -> Tensor:
    """A negative width crops."""
    kept = x.shape[axis] + min(before, 0) + min(after, 0)
    parts = [x if kept == x.shape[axis] else narrow(x, axis, max(-before, 0), kept)]
    if before > 0:
        parts = [full(resized(x.shape, axis, before), value, dtype=x.dtype)] + parts
    if after > 0:
        parts = parts + [full(resized(x.shape, axis, after), value, dtype=x.dtype)]
    return _concatenate(parts, axis)


@constexpr
def _sources(size: int, before: int, after: int, mode: str) -> Tensor:
    """The position that each element of the padded axis is copied from."""
    limit = {"reflect": size - 1, "circular": size, "replicate": np.inf}[mode]
    if max(before, after) > limit:
        raise ValueError(f"pad: mode {mode} pads a size of {size} by {limit} at most")
    positions = np.arange(-before, size + after)
    if mode == "reflect":
        return Tensor(size - 1 - np.abs(size - 1 - np.abs(positions)))
    return Tensor(positions % size if mode == "circular" else positions.clip(0, size - 1))
