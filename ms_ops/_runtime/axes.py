"""The axes that an order statistic reduces."""

from __future__ import annotations

import functools
from typing import Any, Union

import mindspore as ms
from mindspore import ops

from .arguments import is_int
from .compiling import fail, is_compiling
from .devices import kernel_of

Axis = Union[int, tuple[int, ...], None]


def axis_options(display_name: str, axis: Axis) -> tuple[int, int]:
    """The masks of the axes counted from the front and from the back, which only the kernel can
    join, since a graph may not know the rank."""
    # A variable would reach _encode_axis as None, which means all axes.
    if is_compiling() and axis is not None and not ops.isconstant(axis):
        fail("TypeError", display_name, ": axis must be known when the graph compiles, got a ",
             "variable; pass a Python constant")  # fmt: skip
    return _encode_axis(display_name, axis)


@functools.cache
def _most_axes() -> int:
    return int(kernel_of("Median").options["axes"]["largest"]).bit_length()


@ms.constexpr(check=False, reuse_result=False)
def _encode_axis(display_name: str, axis: Any) -> tuple[int, int]:
    if axis is None:
        return 0, 0
    most, masks = _most_axes(), [0, 0]
    for each in axis if isinstance(axis, (tuple, list)) else (axis,):
        if not is_int(each):
            raise TypeError(
                f"{display_name}: axis must be an int, a tuple of ints or None, got {axis!r}"
            )
        number = int(each)
        if not -most <= number < most:
            raise ValueError(
                f"{display_name}: axis must be one of the input's {most} axes at most, got {axis}"
            )
        bit = 1 << max(number, ~number)
        if masks[number < 0] & bit:
            raise ValueError(f"{display_name}: axis must name each axis once, got {axis}")
        masks[number < 0] |= bit
    if not any(masks):
        raise ValueError(f"{display_name}: axis must name an axis or be None, got {axis}")
    return masks[0], masks[1]
