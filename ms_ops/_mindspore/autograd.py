"""Eager mode's automatic differentiation."""

from __future__ import annotations

import traceback
from collections.abc import Callable

from . import Missing, private

_FEATURE = "gradients in eager mode"
_requires_grad = private("nn.cell", "_pynative_executor._executor.requires_grad", _FEATURE)
_function = private("common._grad_function", "_Function", _FEATURE)


def is_inside_grad() -> bool:
    """Whether `grad` is running the forward pass. Slow, but right after an exception too."""
    callers = traceback.walk_stack(None)
    return any(frame.f_code.co_name == "_pynative_forward_run" for frame, _ in callers)


def _refuse_inside_grad() -> bool:
    return is_inside_grad() and (_function if _requires_grad else _requires_grad)()


#: Whether operators are being recorded for a backward pass. It stays true after an exception inside
#: `grad`.
is_recording: Callable[[], bool] = (_function and _requires_grad) or _refuse_inside_grad

#: The base class of a node with a backward pass of its own, as PyTorch's autograd.Function.
Function: type = (
    type("Function", (), {"apply": _function}) if isinstance(_function, Missing) else _function
)
