"""Keeps a stand-in's higher derivatives in eager mode, where MindSpore would silently lose them.

A built-in's backward pass forgets the history of any view that it reads. So inside a nested `grad`
the built-ins of a stand-in save copies, and pass copies to each other. A few make such views
themselves, or have no second derivative; `blocks.py` has other forms of those. A history that is
lost all the same is refused.
"""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import mindspore as ms
from mindspore import Tensor, ops

from ..._mindspore import autograd, memory
from ..._mindspore.amp import call_uncast
from ..._runtime import glue
from ..._runtime.compiling import is_compiling

_is_nested = contextvars.ContextVar("is_in_nested_grad", default=False)
#: Their gradient is zero, and so rightly has no history.
_STEP_FUNCTIONS = ("Floor", "Sign")


def is_nested() -> bool:
    """Whether the running stand-in's eager gradient may be differentiated again."""
    return not is_compiling() and _is_nested.get()


def with_higher_derivatives(stand_in: Callable[..., Any], partly: bool) -> Callable[..., Any]:
    """A graph compiles `stand_in` itself, through `__wrapped__`."""

    @functools.wraps(stand_in)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not autograd.is_recording() or _is_nested.get():
            return stand_in(*args, **kwargs)
        order = autograd.grad_depth()
        if order < 2:
            return stand_in(*args, **kwargs)
        run, arguments = functools.partial(stand_in, *args, **kwargs), (*args, *kwargs.values())
        return _keeping_history(run, order, arguments, may_be_view=partly)

    return call


def _keeping_history(
    run: Callable[[], Any], order: int, arguments: Sequence[Any], may_be_view: bool
) -> Any:
    def finished(result: Any) -> Any:
        is_kept = may_be_view or any(result is each for each in arguments)
        return result if is_kept else _not_a_view(result)

    start, token = autograd.now(), _is_nested.set(True)
    try:
        with ms.saved_tensors_hooks(_copy, lambda saved: saved):
            result = run()
    finally:
        _is_nested.reset(token)
    result = tuple(map(finished, result)) if type(result) is tuple else finished(result)
    _guard_nodes(result if isinstance(result, tuple) else [result], start, order)
    return result


def _copy(tensor: Tensor) -> Tensor:
    if not tensor.size:
        return ops.zeros(tensor.shape, tensor.dtype)
    return glue.copy(tensor) if tensor.is_floating_point() else call_uncast(ops.Identity(), tensor)


def _has_history(value: Any) -> bool:
    return isinstance(value, Tensor) and value.size > 0 and autograd.node_of(value) is not None


def _not_a_view(value: Any) -> Any:
    return glue.copy(value) if _has_history(value) and memory.is_view(value) else value


def _guard_nodes(results: Sequence[Any], start: int, order: int) -> None:
    """Those that lead to `results` and are newer than `start`."""
    for node in autograd.nodes_since(start, filter(_has_history, results)):
        _guard(node, order)


def _guard(node: Any, order: int) -> None:
    name, start = node.name(), 0

    def before(incoming: Sequence[Tensor | None]) -> Any:
        nonlocal start
        if not autograd.is_recording():
            return None
        start = autograd.now() if order > 2 else 0
        # `follows_from` cannot tell one leaf from another.
        return tuple(
            glue.copy(x) if _has_history(x) and autograd.node_of(x).is_leaf() else _not_a_view(x)
            for x in incoming
        )

    def after(outgoing: Sequence[Tensor | None], incoming: Sequence[Tensor | None]) -> Any:
        if not autograd.is_recording():
            return None
        sources = [] if name in _STEP_FUNCTIONS else list(filter(_has_history, incoming))
        gradients = tuple(_not_a_view(_kept_or_refused(name, x, sources)) for x in outgoing)
        if order > 2:
            _guard_nodes(gradients, start, order - 1)
        return gradients

    node.register_prehook(before)
    node.register_hook(after)


def _kept_or_refused(name: str, gradient: Any, sources: Sequence[Tensor]) -> Any:
    if not isinstance(gradient, Tensor) or not gradient.size or not sources:
        return gradient
    is_kept = autograd.follows_from(gradient, sources)
    return gradient if is_kept else _Refused.apply(name, gradient, *sources)


class _Refused(autograd.Function):
    """`gradient`, with a history that raises if a derivative goes by it to any of `sources`."""

    @staticmethod
    def forward(context: Any, name: str, gradient: Tensor, *sources: Tensor) -> Tensor:
        context.name_of_node = name
        return _copy(gradient)

    @staticmethod
    def backward(context: Any, _: Tensor) -> NoReturn:
        raise RuntimeError(
            "ms_ops: in eager mode there is no higher derivative through MindSpore's "
            f"{context.name_of_node}. Compile the outermost gradient function with mindspore.jit."
        )
