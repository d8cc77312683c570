"""The gradient of a slice with a step, and of an empty selection, which MindSpore refuses."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from ..._mindspore.autograd import Function, is_recording
from ..._runtime.launch import cast
from .common import movable
from .table import supplies

_getitem = Tensor.__getitem__


class _Slice(Function):
    @staticmethod
    def forward(context: Any, x: Tensor, index: Any) -> Tensor:
        context.input_shape, context.index = x.shape, index
        return _getitem(ops.stop_gradient(x), index)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        values = movable(gradient)
        spread = ops.zeros(context.input_shape, values.dtype)
        if values.size:
            spread[context.index] = values
        return cast(spread, gradient.dtype), None


@supplies("Tensor.__getitem__", partly=True)
def getitem(self: Tensor, index: Any) -> Tensor:
    result = _getitem(self, index)
    if not is_recording() or not self.is_floating_point():
        return result
    parts = index if isinstance(index, tuple) else (index,)
    has_step = any(isinstance(each, slice) and each.step not in (None, 1) for each in parts)
    is_basic = all(each is None or each is ... or type(each) in (int, slice) for each in parts)
    return _Slice.apply(self, index) if (is_basic and has_step) or not result.size else result
