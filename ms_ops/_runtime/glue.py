"""The few built-in operators that our functions need round their kernels.

In eager mode a built-in's backward pass forgets where its incoming gradient came from if that is a
view, and so silently loses second derivatives. The built-in gradients of reshape, concat and sum
are views, so each is recorded here with a gradient that is not. That also keeps `to_float` from
narrowing their inputs. Graphs need none of this.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mindspore import Tensor, ops

from .._mindspore.amp import call_uncast
from .._mindspore.autograd import is_recording, is_tracing
from ..bprop import Rule
from . import tape
from .compiling import is_compiling
from .launch import cast


def _eagerly(forward: Callable[..., Any], rule: Rule, *operands: Tensor) -> Any:
    def run(*tensors: Tensor) -> Any:
        return call_uncast(forward, *tensors)

    if not is_recording():
        return run(*operands)
    return tape.record(tape.Differentiable(run, lambda wanted: rule, _zeros, cast), operands)


def _zeros(like: Any) -> Tensor:
    return ops.zeros(like.shape, like.dtype)


#: A float tensor's elements in new memory, with its history.
copy = tape.Differentiable(ops.identity, lambda wanted: tape.COPY_RULE, _zeros, cast).copy


def not_a_view(gradient: Tensor) -> Tensor:
    """A copy, if the backward pass is itself being recorded."""
    return copy(gradient) if is_recording() else gradient


def reshape(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    return ops.reshape(tensor, shape) if is_compiling() else _reshape_eagerly(tensor, shape)


def reshape_result(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """For what the caller may write into, as `relu_` does. Autograd refuses that for a view that
    one of our nodes has made, so this gives an alias. It has its own version, so no backward pass
    may read `tensor`."""
    if is_compiling():
        return ops.reshape(tensor, shape)
    return _reshape_as_alias(tensor, shape)


def as_alias(view: Tensor) -> Tensor:
    """Only in a node's forward pass. A traced graph would keep the `stop_gradient`."""
    return view if is_tracing() else ops.stop_gradient(view)


def _reshape_as_alias(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    return _eagerly(lambda x: as_alias(ops.reshape(x, shape)), _RESHAPE_RULE, tensor)


def _reshape_eagerly(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    return _eagerly(lambda x: ops.reshape(x, shape), _RESHAPE_RULE, tensor)


_RESHAPE_RULE = Rule(
    lambda operands, out, dout: (not_a_view(_reshape_eagerly(dout, operands[0].shape)),),
    reads_operands=False,
)


def swap_axes(tensor: Tensor, first: int, second: int) -> Tensor:
    if is_compiling():
        return ops.swapaxes(tensor, first, second)
    return _swap_eagerly(tensor, first, second)


def _swap_eagerly(tensor: Tensor, first: int, second: int) -> Tensor:
    rule = Rule(
        lambda _, out, dout: (not_a_view(_swap_eagerly(dout, first, second)),), reads_operands=False
    )
    return _eagerly(lambda x: x.swapaxes(first, second), rule, tensor)


def broadcast_to(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    if is_compiling():
        return ops.broadcast_to(tensor, shape)
    return _broadcast_eagerly(
        reshape(tensor, (1,) * (len(shape) - tensor.ndim) + tensor.shape), shape
    )


def _broadcast_eagerly(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    small = tensor.shape
    axes = tuple(axis for axis, size in enumerate(shape) if size != small[axis])
    back = Rule(lambda _, out, dout: (not_a_view(_broadcast_eagerly(dout, shape)),), False)
    rule = Rule(
        lambda _, out, dout: (_eagerly(lambda x: x.sum(axes, keepdims=True), back, dout),), False
    )
    return _eagerly(lambda x: ops.broadcast_to(x, shape), rule, tensor) if axes else tensor


def in_own_types(function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Calls built-ins, whose operands an eager `to_float` would narrow."""
    return function(*arguments) if is_compiling() else call_uncast(function, *arguments)


def zeros_from(shape: tuple[int, ...], *operands: Tensor) -> Tensor:
    """Zeros of the first operand's type, which pass zeros back to all of them. MindSpore would fill
    in those gradients itself, but not for bfloat16 on a GPU."""
    if is_compiling():
        return ops.zeros(shape, operands[0].dtype)
    return _zeros_eagerly(shape, operands)


def _zeros_eagerly(shape: tuple[int, ...], operands: tuple[Tensor, ...]) -> Tensor:
    return _eagerly(lambda *_: ops.zeros(shape, operands[0].dtype), _ZEROS_RULE, *operands)


_ZEROS_RULE = Rule(lambda operands, out, dout: tuple(map(_zeros, operands)), reads_operands=False)


def join(elements: Sequence[Tensor]) -> Tensor:
    """A vector, from tensors of shape (1,)."""
    if len(elements) == 1:
        return elements[0]
    if is_compiling():
        return ops.concat(elements)
    return _eagerly(_concatenate, _JOIN_RULE, *elements)


def _concatenate(*elements: Tensor) -> Tensor:
    return ops.concat(elements)


def _elements(vector: Tensor) -> tuple[Tensor, ...]:
    return tuple(ops.Split(0, vector.shape[0])(vector))


def _join_gradients(operands: Any, out: Any, dout: Tensor) -> tuple[Tensor, ...]:
    return tuple(map(not_a_view, _eagerly(_elements, _SPLIT_RULE, dout)))


_JOIN_RULE = Rule(_join_gradients, reads_operands=False)
_SPLIT_RULE = Rule(lambda _, out, dout: (join(dout),), reads_operands=False)


def broadcast_sum(vector: Tensor) -> Tensor:
    """The sum of a vector, in every element."""
    return vector.sum() if is_compiling() else _eagerly(_repeated_sum, _SUM_RULE, vector)


def _repeated_sum(vector: Tensor) -> Tensor:
    return ops.tile(vector.sum(0, keepdims=True), vector.shape)


_SUM_RULE = Rule(lambda _, out, dout: (broadcast_sum(dout),), reads_operands=False)


def softmax(vector: Tensor) -> Tensor:
    return ops.softmax(vector) if is_compiling() else _eagerly(ops.softmax, _SOFTMAX_RULE, vector)


def _softmax_gradients(operands: Any, out: Any, dout: Tensor) -> tuple[Tensor]:
    shares = softmax(operands[0])
    return (shares * (dout - broadcast_sum(shares * dout)),)


_SOFTMAX_RULE = Rule(_softmax_gradients)
