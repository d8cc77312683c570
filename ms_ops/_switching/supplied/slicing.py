"""The gradient of a slice with a step, and of an empty selection, which MindSpore refuses."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from ..._mindspore import memory, views
from ..._mindspore.autograd import Function, is_recording
from ..._runtime.launch import cast
from .common import movable
from .higher_order import is_nested
from .table import supplies

_getitem = Tensor.__getitem__


class _Slice(Function):
    @staticmethod
    def forward(context: Any, x: Tensor, index: Any) -> Tensor:
        context.input_shape, context.index = x.shape, index
        # Of `x` itself, so that autograd refuses the view, and its views, after a write to `x`.
        return _getitem(x, index)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Spread.apply(gradient, context.input_shape, context.index), None


class _Spread(Function):
    @staticmethod
    def forward(context: Any, part: Tensor, shape: tuple[int, ...], index: Any) -> Tensor:
        context.index, values = index, movable(part)
        spread = ops.zeros(shape, values.dtype)
        if values.size:
            spread[index] = values
        return cast(spread, part.dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Slice.apply(gradient, context.index), None, None


@supplies("Tensor.__getitem__", partly=True)
def getitem(self: Tensor, index: Any) -> Tensor:
    # In a nested `grad`, MindSpore takes an integer only in a tuple.
    result = _getitem(self, (index,) if type(index) is int and is_nested() else index)
    if not is_recording():
        return result
    parts = index if isinstance(index, tuple) else (index,)
    is_basic = all(each is None or each is ... or type(each) in (int, slice) for each in parts)
    has_step = any(isinstance(each, slice) and each.step not in (None, 1) for each in parts)
    if self.is_floating_point() and ((is_basic and has_step) or not result.size):
        result = _Slice.apply(self, index)
        views.note_index(result, self, index)
    if is_nested() and is_basic and result.size and not memory.is_shared(result, self):
        views.note_copied(result)
    return result
