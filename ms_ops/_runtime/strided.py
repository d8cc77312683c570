"""Views whose elements are not in order, in eager mode on CPU.

MindSpore copies such a view for each operator that reads it, element by element, at a twentieth of
a plain copy's speed. A `Copier` does it once, and at that speed.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor

from .._mindspore import concurrency, context, memory
from .._mindspore.autograd import is_recording, is_tracing
from ..bprop import Rule
from ..bprop.strided import sizes_operand
from . import tape
from .constants import cached_tensor

Sizes = tuple[int, ...]

#: Below this, a call of ours and its gradient cost more than MindSpore's slow kernels.
_FEWEST_ELEMENTS = 1 << 15


def is_large(elements: int) -> bool:
    return elements >= _FEWEST_ELEMENTS


def can_launch() -> bool:
    """Not in a traced graph, which would keep a borrowed address, nor in a forked process that
    cannot run our operators."""
    return context.device_target() == "CPU" and not is_tracing() and not concurrency.problem


def is_slow_to_read(tensor: Tensor) -> bool:
    return (
        not tensor.is_contiguous()
        and is_large(tensor.size)
        and tensor.is_floating_point()
        and can_launch()
    )


def as_plain(operand: Tensor) -> Tensor:
    """What `memory.borrow` gives for a large view whose elements are in order. A Parameter is too
    seldom a view to ask, and NumPy has no bfloat16."""
    if isinstance(operand, Parameter) or not is_large(operand.size) or operand.dtype == ms.bfloat16:
        return operand
    if not (operand.is_contiguous() and memory.is_view(operand) and can_launch()):
        return operand
    return memory.borrow(operand, operand.shape, str(operand.dtype).lower())


def reshape_copies(view: Tensor, shape: Sequence[int]) -> bool:
    """Whether some axis of `shape` would span a break in the view's strides. False if the shape
    does not fit."""
    known = math.prod(shape)
    sizes = [view.size // max(-known, 1) if each == -1 else each for each in shape]
    if math.prod(sizes) != view.size:
        return False
    # Each is the number of elements in some last axes.
    boundaries = {math.prod(sizes[axis:]) for axis in range(len(sizes))}
    elements, expected = 1, None
    for size, stride in zip(reversed(view.shape), reversed(view.stride())):
        if size > 1:
            if expected not in (None, stride) and elements not in boundaries:
                return True
            elements, expected = elements * size, size * stride
    return False


class Copier:
    """Gives a tensor itself, or a copy with its history if it `is_slow_to_read`."""

    def __init__(self, kernel: Callable[..., Tensor], cast: Callable[..., Tensor]) -> None:
        self._kernel, self._cast = kernel, cast
        self._on_tape = functools.cache(self._make_differentiable)

    def __call__(self, tensor: Tensor) -> Tensor:
        if not is_slow_to_read(tensor):
            return tensor
        if not is_recording():
            return self._copy(tensor)
        return tape.record(self._on_tape(_order_in_memory(tensor)), (tensor,))

    def _copy(self, view: Tensor) -> Tensor:
        shape, strides = view.shape, tuple(view.stride())
        extent = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides))
        storage = memory.borrow(view, (extent * view.itemsize,), np.uint8)
        steps = cached_tensor(np.array(strides, np.int64))
        copy = self._kernel(sizes_operand(shape, view.dtype), storage, steps)
        memory.wait_for(copy)
        return copy

    def _make_differentiable(self, order: Sizes) -> tape.Differentiable:
        """The gradient is laid out as the view was. The transposition that made the view then
        puts it back in order, where it would else leave another view for MindSpore to copy."""
        inverse = tuple(map(order.index, range(len(order))))

        def gradients(operands: Any, out: Any, dout: Tensor) -> tuple[Tensor]:
            if is_recording():
                return (dout,)
            if order == tuple(sorted(order)):
                return (self(dout),)
            return (self(dout.permute(order)).permute(inverse),)

        rule = Rule(gradients, reads_operands=False)
        return tape.Differentiable(self._copy, lambda wanted: rule, ms.ops.zeros_like, self._cast)


def _order_in_memory(view: Tensor) -> Sizes:
    """Its axes, the outermost first. Those of a broadcast view have no such order."""
    strides = view.stride()
    return () if 0 in strides else tuple(sorted(range(view.ndim), key=lambda axis: -strides[axis]))
