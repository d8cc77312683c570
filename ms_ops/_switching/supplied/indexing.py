"""Reading and writing at indices."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, mint, ops

from ..._mindspore import context
from ..._runtime.compiling import fail, is_compiling
from .common import (
    along,
    axis_of,
    fill,
    is_empty,
    like,
    movable,
    number,
    require_eager,
    resized,
    scaled,
)
from .creation import arange, clone, full, full_like
from .reductions import vector_norm
from .table import supplies
from .writing import write

_where, _nonzero, _select = mint.where, mint.nonzero, mint.select


def from_front(index: Tensor, size: int) -> Tensor:
    """A negative index counts from the end."""
    return _where(index < 0, index + size, index)


def spread(index: Tensor, dim: int, shape: tuple[int, ...]) -> Tensor:
    """A vector of indices along `dim`, repeated to fill `shape`."""
    return ops.broadcast_to(along(index, axis_of(dim, len(shape)), len(shape)), shape)


def gather(input: Tensor, axis: int, index: Tensor) -> Tensor:
    """`index`, of any shape, takes the place of one axis."""
    if is_empty(index) or is_empty(input):
        return ops.zeros(resized(input.shape, axis, *index.shape), input.dtype)
    return like(ops.gather(movable(input), index, axis), input)


def require_in_range(function: str, index: Tensor, size: int) -> None:
    """The built-in would take a negative index from the end, and then lose its gradient."""
    if not is_compiling() and index.size and context.device_target() == "CPU":
        values = index.asnumpy()
        if values.min() < 0 or values.max() >= size:
            worst = values.min() if values.min() < 0 else values.max()
            raise IndexError(f"{function}: an index must be from 0 to {size - 1}, got {worst}")


@supplies("mint.index_select")
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    if index.ndim > 1:
        fail("ValueError", "index_select: index must have 1 axis, got ", index.ndim)
    if input.ndim == 0:
        return gather(input.reshape(1), 0, index).reshape(())
    axis = axis_of(dim, input.ndim)
    require_in_range("index_select", index, input.shape[axis])
    return gather(input, axis, index if index.ndim else index.reshape(1))


@supplies("mint.take")
def take(input: Tensor, index: Tensor) -> Tensor:
    return gather(input.reshape(-1), 0, from_front(index, input.size))


@supplies("mint.select", partly=True)
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """MindSpore's has no gradient in eager mode."""
    if is_compiling():
        return _select(input, dim, index)
    return input[(slice(None),) * axis_of(dim, input.ndim) + (int(index),)]


@supplies("F.embedding")
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    count = weight.shape[0]
    require_in_range("embedding", input, count)
    if max_norm is not None:
        _limit_norms(weight, input, max_norm, norm_type)
    rows = gather(weight, 0, input)
    if scale_grad_by_freq:
        uses = ops.unsorted_segment_sum(ops.ones(input.shape, ms.float32), input, count)
        fixed = ops.stop_gradient(rows)
        rows = fixed + (rows - fixed) / like(gather(uses, 0, input), rows).unsqueeze(-1)
    if padding_idx is None:
        return rows
    if not -count <= padding_idx < count:
        fail("ValueError", "embedding: padding_idx must be within ", count, ", got ", padding_idx)
    is_padding, wide = (input == padding_idx % count).unsqueeze(-1), movable(rows)
    return like(_where(is_padding, ops.stop_gradient(wide), wide), rows)


def _limit_norms(weight: Tensor, index: Tensor, max_norm: float, norm_type: float) -> None:
    """Shrinks the rows that are looked up, in place."""
    require_eager("embedding's max_norm")
    table = ops.stop_gradient(weight)
    norms = vector_norm(table, norm_type, 1)
    is_used = scatter(ops.zeros(norms.shape, ms.bool_), 0, index.reshape(-1), True)
    factors = fill(max_norm / (norms + 1e-7), ~is_used | (norms <= max_norm), 1)
    write(table, table * factors.unsqueeze(1))


@supplies("F.one_hot")
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    if num_classes == -1:
        require_eager("one_hot without num_classes")
        num_classes = int(tensor.max()) + 1
    require_in_range("one_hot", tensor, num_classes)
    if is_empty(tensor):
        return ops.zeros(tensor.shape + (num_classes,), ms.int64)
    return (tensor.unsqueeze(-1) == arange(num_classes, dtype=tensor.dtype)).long()


def _scatter(input: Tensor, dim: int, index: Tensor, src: Any, reduction: str) -> Tensor:
    if is_empty(index):
        return clone(input)
    x = movable(input)
    if not isinstance(src, Tensor):
        src = full(index.shape, number(src, x.dtype))
    elif src.shape != index.shape:
        src = ops.slice(src, (0,) * src.ndim, index.shape)
    return like(ops.tensor_scatter_elements(x, index, movable(src), dim, reduction), input)


@supplies("mint.scatter", partly=True)
def scatter(input: Tensor, dim: int, index: Tensor, src: Any) -> Tensor:
    """MindSpore's needs `src` to have the shape of `index`."""
    return _scatter(input, dim, index, src, "none")


@supplies("mint.scatter_add")
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Any) -> Tensor:
    return _scatter(input, dim, index, src, "add")


@supplies("mint.index_add")
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    if is_empty(index):
        return clone(input)
    return scatter_add(input, dim, spread(index, dim, source.shape), scaled(source, alpha))


def masked_fill(input: Tensor, mask: Tensor, value: Any) -> Tensor:
    return like(fill(movable(input), mask, value), input)


def index_copy(input: Tensor, dim: int, index: Tensor, tensor: Tensor) -> Tensor:
    return scatter(input, dim, spread(index, dim, tensor.shape), tensor)


def index_fill(input: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    positions = from_front(index, input.shape[dim])
    chosen = index_select(input, dim, positions)
    return index_copy(input, dim, positions, full_like(chosen, value))


@supplies("mint.nonzero", "Tensor.nonzero", partly=True)
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    positions = _nonzero(movable(input))
    if not as_tuple:
        return positions
    return tuple([positions[:, axis] for axis in range(input.ndim)])


@supplies("mint.where", partly=True)
def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    return _where(condition, input, other)
