"""The vmap rule of every kernel.

A kernel takes leading mapped axes, where each operand has the full size or 1. So one more level of
vmap is the same kernel with one more such axis: one launch, and no shared operand repeated.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ._library import Kernel
from ._tensors import cast, fail, widened

Launch = Callable[..., Any]


def make_vmap_rule(kernel: Kernel, function: str, unmapped: Launch, mapped: Launch) -> Launch:
    """`unmapped` and `mapped` call the primitive without and with the new axis."""
    returns_tuple, in_place = kernel.returns_tuple, kernel.written_input >= 0
    has_scratch = kernel.library.has_scratch_output

    def vmap_rule(header: Any, *operands: tuple[Tensor, int | None]) -> Any:
        if in_place:
            fail("RuntimeError", function, ": an in-place operator cannot run under vmap")
        axis = None
        for operand in operands:
            if operand[1] is not None:
                axis = 0
        if axis is None:
            outputs = unmapped(*[operand[0] for operand in operands])
        else:
            outputs = mapped(*[_mapped_axis_first(operand[0], operand[1]) for operand in operands])
        if not returns_tuple:
            return outputs, axis
        results: tuple[Any, ...] = ()
        for index in range(len(outputs)):
            is_scratch = has_scratch and index == len(outputs) - 1
            results += ((outputs[index], None if is_scratch else axis),)
        return results

    return vmap_rule


def sum_shared_axes(gradient: Tensor, operand: Tensor, mapped_axes: int) -> Tensor:
    """Kernels give a gradient for every item; an operand that items share gets their sum."""
    shared: tuple[int, ...] = ()
    for axis in range(mapped_axes):
        if operand.shape[axis] == 1 and gradient.shape[axis] != 1:
            shared += (axis,)
    return ops.ReduceSum(keep_dims=True)(widened(gradient), shared) if shared else gradient


def _mapped_axis_first(tensor: Tensor, axis: int | None) -> Tensor:
    if axis == 0:
        return tensor
    # A CPU graph can neither reshape nor transpose bfloat16.
    movable = widened(tensor) if tensor.dtype == ms.bfloat16 else tensor
    moved = ops.expand_dims(movable, 0) if axis is None else ops.moveaxis(movable, axis, 0)
    return cast(moved, tensor.dtype)
