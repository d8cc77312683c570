"""Makes a stand-in count as one operator inside an eager Cell with `to_float`.

MindSpore would narrow the inputs of each built-in in it, and a variance or a sum would overflow.
"""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from typing import Any

from mindspore import Tensor

from ..._mindspore import amp
from ..._runtime.launch import cast_float

_is_inside = contextvars.ContextVar("is_inside_stand_in", default=False)


def as_one_operator(stand_in: Callable[..., Any]) -> Callable[..., Any]:
    """Only its result is narrowed. A graph compiles `stand_in` itself, through `__wrapped__`."""

    @functools.wraps(stand_in)
    def call(*args: Any, **kwargs: Any) -> Any:
        if _is_inside.get():
            return stand_in(*args, **kwargs)
        token = _is_inside.set(True)
        try:
            dtype = amp.enclosing_float_type()
            if dtype is None:
                return stand_in(*args, **kwargs)
            # After an error nothing more is narrowed, as after one of MindSpore's own.
            result = amp.call_uncast(functools.partial(stand_in, *args, **kwargs))
        finally:
            _is_inside.reset(token)
        return _narrowed(result, (*args, *kwargs.values()), dtype, kwargs.get("dtype"))

    return call


def _narrowed(result: Any, arguments: tuple[Any, ...], dtype: Any, asked_for: Any) -> Any:
    """As a built-in's would be: not if it has no float operand, or writes in place."""
    operands = [x for each in arguments for x in (each if type(each) in (list, tuple) else [each])]
    has_floats = any(isinstance(x, Tensor) and x.is_floating_point() for x in operands)
    if not has_floats or asked_for is not None or any(result is each for each in arguments):
        return result
    if isinstance(result, tuple):
        return tuple(cast_float(each, dtype) for each in result)
    return cast_float(result, dtype)
