"""The vmap rule of every kernel.

A kernel takes leading mapped axes, where each operand has the full size or 1. So one more level of
vmap is the same kernel with one more such axis: one launch, and no shared operand repeated.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from . import scratch
from .autodiff import Cast
from .call import KernelCall, Launch
from .compiling import fail


def make_vmap_rule(call: KernelCall, bind: Callable[[KernelCall], Launch], cast: Cast) -> Launch:
    unmapped, mapped = bind(call), bind(call.vmapped())
    display_name, in_place = call.display_name, call.kernel.is_in_place

    def rule(*operands: tuple[Tensor, int | None]) -> Any:
        if in_place:
            fail("RuntimeError", display_name, ": an in-place operator cannot run under vmap")
        axis = None
        for operand in operands:
            if operand[1] is not None:
                axis = 0
        if axis is None:
            results = unmapped(*[operand[0] for operand in operands])
        else:
            results = mapped(*[_axis_first(each[0], each[1], cast) for each in operands])
        if not isinstance(results, tuple):
            return ((results, axis),)
        pairs: tuple[Any, ...] = ()
        for result in results:
            pairs += ((result, axis),)
        return pairs

    return scratch.add_to_vmap_rule(call.kernel, rule)


def _axis_first(tensor: Tensor, axis: int | None, cast: Cast) -> Tensor:
    """With the mapped axis in front, of size 1 where the tensor has none."""
    if axis == 0:
        return tensor
    # A graph can neither reshape nor transpose bfloat16.
    movable = cast(tensor, ms.float32) if tensor.dtype == ms.bfloat16 else tensor
    moved = ops.expand_dims(movable, 0) if axis is None else ops.moveaxis(movable, axis, 0)
    return cast(moved, tensor.dtype)
