"""Recovery from an exception inside an eager `grad`.

MindSpore leaves that pass's recording open, and takes every later `grad` to be nested in it.
Indexing then copies, so that a write to the view is lost, and an integer index is refused.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

from . import autograd, private, private_names

_FEATURE = "recovery from an exception inside `grad`"
_executor = private("nn.cell._pynative_executor", _FEATURE)
#: Each `grad` calls the first of these before it starts to record.
_FIRST_CALL, _IS_OPEN, _CLOSE, _BACKWARD = private_names(
    "nn.cell._pynative_executor", "check_run grad_flag clear_res grad", _FEATURE
)


def replacements() -> Iterator[tuple[Any, str, Any]]:
    if _FIRST_CALL:
        yield _executor, _FIRST_CALL, _start_grad


def _start_grad(*args: Any, **kwargs: Any) -> Any:
    is_open = getattr(_executor, _IS_OPEN)()
    if is_open and sum(map(_running_passes, sys._current_frames().values())) == 1:
        getattr(_executor, _CLOSE)()
        autograd.forget_top_cells()
    return getattr(type(_executor), _FIRST_CALL)(_executor, *args, **kwargs)


def _running_passes(innermost: FrameType) -> int:
    """A thread's forward and backward passes. `recompute` starts a `grad` in a backward one."""
    backward = getattr(type(_executor), _BACKWARD).__code__
    callers = traceback.walk_stack(innermost)
    return autograd.grad_depth(innermost) + sum(frame.f_code is backward for frame, _ in callers)
