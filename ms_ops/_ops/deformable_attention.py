"""deformable_attention."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from .. import _self_check as self_check
from .. import _twins as twins
from .._runtime.arguments import as_parameter_or_half, is_deterministic, is_int, require_tensor
from .._runtime.call import Operator
from .._runtime.compiling import has_unknown_rank, is_compiling
from .._runtime.constants import cached_tensor
from .._runtime.launch import launcher
from ..bprop.deformable_attention import rules

_NAME = "deformable_attention"

launch = launcher(Operator(rules))


def deformable_attention(
    value: Tensor,
    spatial_shapes: Tensor | Sequence[Sequence[int]],
    sampling_locations: Tensor,
    attention_weights: Tensor,
    level_start: Tensor | Sequence[int] | None = None,
) -> Tensor:
    """Multi-scale deformable attention: bilinear samples of several levels, and their weighted sum.

    Each sample is ``grid_sample(level, 2 * location - 1)`` with its default options.

    Args:
        value (Tensor): Shape :math:`(N, S, heads, C)`, of a float type. The rows are the levels'
            pixels, row-major, one level after another.
        spatial_shapes (Union[Tensor, list, tuple]): The levels' :math:`(H, W)`, as ints or as an
            int32 or int64 tensor of shape :math:`(L, 2)`.
        sampling_locations (Tensor): Shape :math:`(N, Q, heads, L, P, 2)`, of any float type, x
            first. 0 and 1 are a level's outer edges.
        attention_weights (Tensor): Shape :math:`(N, Q, heads, L, P)`, of any float type.
        level_start (Union[Tensor, list, tuple], optional): Each level's first row in `value`.
            Levels may then overlap or leave rows out. By default they follow one another, and must
            fill `value`.

    Returns:
        Tensor of shape :math:`(N, Q, heads \\cdot C)` with the type of `value`. It is NaN if
        levels that only the kernel sees do not fit `value`.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit, a level that is given as ints does not fit `value`, or
            the levels leave rows over and there is no `level_start`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> value = Tensor([1.0, 2.0, 3.0, 7.0]).reshape(1, 4, 1, 1)
        >>> locations = Tensor([0.5, 0.5, 0.25, 0.25, 0, 0.25]).reshape(1, 1, 1, 1, 3, 2)
        >>> weights = Tensor([2.0, 1.0, 4.0]).reshape(1, 1, 1, 1, 3)
        >>> print(ms_ops.deformable_attention(value, [(2, 2)], locations, weights))
        [[[9.5]]]
    """
    require_tensor(_NAME, "value", value)
    require_tensor(_NAME, "sampling_locations", sampling_locations)
    require_tensor(_NAME, "attention_weights", attention_weights)
    shapes = _as_table("spatial_shapes", spatial_shapes)
    starts = shapes if level_start is None else _as_table("level_start", level_start)
    if _is_known(spatial_shapes) and _is_known(level_start) and not has_unknown_rank(value.shape):
        _check_levels(spatial_shapes, level_start, value.shape)
    elif level_start is None and not is_compiling():
        _check_table_covers(shapes, value.shape)
    has_starts = "covering" if level_start is None else True
    options = {"has_level_start": has_starts, "deterministic": is_deterministic()}
    locations = as_parameter_or_half(sampling_locations, value)
    weights = as_parameter_or_half(attention_weights, value)
    return launch("DeformableAttention", _NAME, options, value, locations, weights, shapes, starts)


def multi_scale_deformable_attn_function(
    value: Tensor, shape: Tensor, offset: Tensor, locations: Tensor, weight: Tensor
) -> Tensor:
    """Under the signature of MindSpore's function, for `patch`."""
    return deformable_attention(value, shape, locations, weight, offset)


def _is_known(table: Any) -> bool:
    return table is None or (not isinstance(table, Tensor) and ops.isconstant(table))


def _as_table(argument: str, table: Any) -> Tensor:
    if isinstance(table, Tensor):
        return table
    if ops.isconstant(table):
        return _constant_table(argument, table)
    # Sizes that a graph has read from dynamic shapes.
    if argument == "level_start":
        return _stacked(table)
    return ops.stack([_stacked(pair) for pair in table])


def _stacked(sizes: Any) -> Tensor:
    return ops.stack([ops.scalar_to_tensor(size, ms.int64) for size in sizes])


@ms.constexpr(check=False, reuse_result=False)
def _constant_table(argument: str, table: Any) -> Tensor:
    entries = np.array(table, object)
    if entries.ndim == 0 or not all(map(is_int, entries.flat)):
        raise TypeError(f"{_NAME}: {argument} must be a Tensor or a table of ints, got {table!r}")
    if not all(abs(x) < 2**63 for x in entries.flat):
        raise ValueError(f"{_NAME}: {argument} must fit int64, got {table!r}")
    shape = (0, 2) if entries.shape == (0,) and argument == "spatial_shapes" else entries.shape
    return cached_tensor(entries.astype(np.int64).reshape(shape))


@ms.constexpr(check=False)
def _check_levels(shapes: Any, starts: Any, value_shape: Any) -> None:
    """Wrong shapes and unknown sizes are left to the kernel's rules."""
    has_starts, has_pairs = starts is not None, np.shape(shapes)[1:] == (2,) or len(shapes) == 0
    if not has_pairs or (has_starts and np.shape(starts) != (len(shapes),)):
        return
    rows = value_shape[1] if value_shape and len(value_shape) == 4 else None
    end = 0
    for number, (height, width) in enumerate(shapes):
        start = int(starts[number]) if has_starts else end
        end = start + int(height) * int(width)
        if min(height, width) < 1 or start < 0 or (rows is not None and end > rows):
            raise ValueError(
                f"{_NAME}: level {number} must have pixels and lie within the {rows} rows of "
                f"value, got {height}x{width} from row {start}"
            )
    if not has_starts and rows is not None:
        _check_covered(end, rows)


def _check_table_covers(shapes: Tensor, value_shape: tuple[int, ...]) -> None:
    """Wrong shapes and types are left to the kernel's rules."""
    if len(value_shape) == 4 and shapes.shape[1:] == (2,) and shapes.dtype in (ms.int32, ms.int64):
        pixels = sum(height * width for height, width in shapes.asnumpy().tolist())
        _check_covered(pixels, value_shape[1])


def _check_covered(pixels: int, rows: int) -> None:
    if pixels < rows:
        raise ValueError(
            f"{_NAME}: without level_start, spatial_shapes must cover the {rows} rows of value, "
            f"got {pixels} pixels"
        )


self_check.declare(
    "deformable_attention",
    lambda value, where, weights: deformable_attention(value, [(1, 2)], where, weights),
    [[[[[10]], [[20]]]], [[[[[[0.625, 0.5]]]]]], [[[[[2]]]]]],
    [[[35]]],
    [[[[0.5]], [[1.5]]]],
)
twins.declare(
    twins.Function(
        "ops.multi_scale_deformable_attn_function", multi_scale_deformable_attn_function
    ),
    changes="It runs on CPU and GPU. By hand, call `ms_ops.deformable_attention`, whose arguments "
    "are in the usual models' order.",
)
