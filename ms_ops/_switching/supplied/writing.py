"""Writes a result into a tensor or a view, as every in-place call must.

No built-in does that well. `copy_` has no GPU kernel and on CPU misses any view that is not all of
its memory in order, and `x[...] = y` reaches the base only of a view that indexing made.
"""

from __future__ import annotations

from typing import Any, NoReturn

import mindspore as ms
from mindspore import Tensor, ops
from packaging.version import Version

from ..._mindspore import memory, views
from ..._mindspore.autograd import (
    Function,
    explain_backward_error,
    is_recording,
    needs_gradient,
    recording,
)
from ..._runtime.arguments import targets_gpu
from ..._runtime.compiling import is_compiling
from ..._runtime.launch import cast
from .common import require_eager
from .creation import clone

_copy = Tensor.copy_
_COPY_MISSES_EVERY_VIEW = Version(ms.__version__) < Version("2.10")
_FAILS_BEFORE_OUR_REFUSAL = Version(ms.__version__) < Version("2.10")
_NO_GRADIENT = (
    "On this device target there is no gradient through an in-place write to a reshaped, "
    "transposed or split view, nor through a view that is older than a write to its base. "
    "Write to the base or an index of it, or clone the view first."
)


def write(target: Tensor, values: Tensor) -> Tensor:
    if target.size == 0:
        return target
    if target.has_init:
        target.init_data()
    values = cast(values, target.dtype)
    if values.shape != target.shape:
        values = ops.broadcast_to(values, target.shape)
    has_gradient = any(map(needs_gradient, (target, values)))
    if views.is_copied(target) or (has_gradient and not isinstance(target, ms.Parameter)):
        _write_with_gradient(target, values)
    else:
        _write_memory(target, values)
        if is_recording() and not has_gradient:
            with recording(False):
                _Written.apply(target, values)
    views.update_copies(target)
    return target


def store(parameter: Tensor, value: Tensor) -> None:
    """Updates a layer's or an optimizer's state, in a graph too."""
    if is_compiling():
        ops.assign(parameter, cast(value, parameter.dtype))
    else:
        write(parameter, value)


def operand(input: Tensor, inplace: bool) -> Tensor:
    """What to compute from. The backward pass may need the values that a write will replace."""
    if not inplace:
        return input
    require_eager("inplace=True")
    return clone(input) if is_recording() else input


def deliver(result: Tensor, input: Tensor, inplace: bool) -> Tensor:
    return write(input, result) if inplace else result


def _is_whole(tensor: Tensor) -> bool:
    return tensor.is_contiguous() and tensor.untyped_storage().size() == tensor.nbytes


def _write_memory(target: Tensor, values: Tensor) -> None:
    target, values = ops.stop_gradient(target), ops.stop_gradient(values)
    memory.announce_writes([target])
    is_missed = _COPY_MISSES_EVERY_VIEW and memory.is_view(target)
    if _is_whole(target) and not targets_gpu() and not is_missed:
        _copy(target, values)
    elif not memory.is_view(target):
        ops.assign(target, values)
    elif target.dtype == ms.bfloat16:
        raise TypeError("MindSpore cannot write into a part of a bfloat16 tensor on this target")
    else:
        # The values may be another view of the same memory.
        views.copy_into_memory(target, clone(values))


class _Written(Function):
    """`target`, which now holds `values`, with their history. That raises its version, so a
    built-in that has saved the old elements refuses its gradient."""

    @staticmethod
    def forward(context: Any, target: Tensor, values: Tensor) -> Tensor:
        context.mark_dirty(target)
        return target

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, gradient


class _WrittenWithoutGradient(Function):
    forward = staticmethod(_Written.forward)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> NoReturn:
        raise RuntimeError(_NO_GRADIENT)


def _write_with_gradient(target: Tensor, values: Tensor) -> None:
    if origin := views.indexed_from(target):
        parent, index = origin
        updated = clone(parent)
        updated[index] = values
        write(parent, updated)
        target.assign_value(parent[index])
        return
    if views.is_broadcast(target):
        raise RuntimeError("Cannot write in place to a broadcast view. Clone it first.")
    # MindSpore's backward pass may fail on its way to our refusal, with an obscure message.
    if targets_gpu():
        explain_backward_error("Unsupported op [InplaceCopy]", _NO_GRADIENT)
    if _FAILS_BEFORE_OUR_REFUSAL:
        explain_backward_error("The pointer[base_shape] is null", _NO_GRADIENT)
    # After a write, MindSpore's gradients through other tensors on the same memory are wrong. So
    # they keep a history that refuses, and the target leaves them for one that does not.
    version = views.version(target)
    _WrittenWithoutGradient.apply(target, values)
    _write_memory(target, values)
    views.forget_history(target)
    _Written.apply(target, values)
    while views.version(target) <= version:
        _Written.apply(target, values)
