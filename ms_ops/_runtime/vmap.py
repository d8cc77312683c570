"""The vmap rule of every kernel.

A kernel takes leading mapped axes, where each operand has the full size or 1. So one more level of
vmap is the same kernel with one more such axis: one launch, and no shared operand repeated.

Where only the batch of one of the `batched_kernels` is mapped, the new axis joins the batch
instead. The other operands then get one gradient, and not one for each item.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from . import added_axis, scratch
from .call import KernelCall, Launch
from .compiling import fail
from .siblings import Cast


def make_vmap_rule(
    call: KernelCall, bind: Callable[[KernelCall], Launch], cast: Cast, adds_axis: bool
) -> Launch:
    unmapped, mapped = bind(call), bind(call.vmapped())
    display_name, in_place = call.display_name, call.kernel.is_in_place
    has_batch, first_batch_axis = call.kernel.name in call.operator.batched_kernels, call.vmap_axes

    def rule(*operands: tuple[Tensor, int | None]) -> Any:
        if in_place:
            fail("RuntimeError", display_name, ": an in-place operator cannot run under vmap")
        mapped_count = 0
        for operand in operands:
            if operand[1] is not None:
                mapped_count += 1
        if mapped_count == 0:
            axis, results = None, unmapped(*[operand[0] for operand in operands])
        elif has_batch and mapped_count == 1 and operands[0][1] is not None:
            batch = _move_axis(operands[0][0], operands[0][1], first_batch_axis, cast)
            axis, results = first_batch_axis, unmapped(batch, *[each[0] for each in operands[1:]])
        else:
            axis, results = 0, mapped(*[_move_axis(each[0], each[1], 0, cast) for each in operands])
        if not isinstance(results, tuple):
            return ((results, axis),)
        pairs: tuple[Any, ...] = ()
        for result in results:
            pairs += ((result, axis),)
        return pairs

    return scratch.add_to_vmap_rule(
        call.kernel, added_axis.add_to_vmap_rule(rule) if adds_axis else rule
    )


def _move_axis(tensor: Tensor, axis: int | None, place: int, cast: Cast) -> Tensor:
    """With the mapped axis at `place`, of size 1 where the tensor has none."""
    if axis == place:
        return tensor
    # A graph can neither reshape nor transpose bfloat16.
    movable = cast(tensor, ms.float32) if tensor.dtype == ms.bfloat16 else tensor
    moved = ops.expand_dims(movable, place) if axis is None else ops.moveaxis(movable, axis, place)
    return cast(moved, tensor.dtype)
