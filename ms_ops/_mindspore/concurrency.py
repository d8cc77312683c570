"""Lets other threads and forked children run operators, as a dataset's workers must.

MindSpore runs eager operators on threads that a child does not inherit, so the child would wait for
ever. `mindspore.multiprocessing` takes three steps round a fork that start them anew. Importing
this module has a fork take them wherever that is safe.
"""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType

from . import Missing, context, private

_FEATURE = "operators in a forked process"
_steps = private("_c_expression.fork_utils", _FEATURE)
_devices = private("_c_expression.DeviceContextManager.get_instance", _FEATURE)

_REMEDY = (
    'Use threads (python_multiprocessing=False), or start it with "spawn", as after '
    'mindspore.dataset.config.set_multiprocessing_start_method("spawn")'
)

#: Held while an eager operator is handed to MindSpore. It sets itself up in its first one, and
#: a second thread that comes in meanwhile gets garbage or an error.
launch_lock = threading.RLock()

#: Why this process cannot run operators, if it cannot.
problem: str | None = None

# About the fork that is under way.
_problem_in_child: str | None = None
_takes_steps = False


def _has_run_operators() -> bool:
    device = _devices and _devices().get_device_context(context.device_target())
    return isinstance(device, Missing) or (device is not None and device.initialized())


def _modules(innermost: FrameType) -> Iterator[str]:
    return (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(innermost))


def _is_mindspores_own_fork() -> bool:
    """That one takes the steps itself, and taking them twice aborts the process."""
    modules = _modules(sys._getframe())
    callers = (each for each in modules if not each.startswith((__name__, "multiprocessing.")))
    return next(callers, None) == "mindspore.multiprocessing"


def _may_another_thread_run_operators() -> bool:
    """The steps stop the parent's own threads for a moment, and its operator would never end."""
    if threading.current_thread() is not threading.main_thread():
        return True
    others = (top for key, top in sys._current_frames().items() if key != threading.get_ident())
    # A dataset's own threads only watch its workers and move arrays.
    return any(
        module.startswith(("mindspore.", "ms_ops.")) and not module.startswith("mindspore.dataset")
        for top in others
        for module in _modules(top)
    )


def _find_problem(is_mindspores_own: bool) -> str | None:
    subject = "operators cannot run in a process that was forked"
    if context.device_target() == "GPU":
        return f"{subject} after its parent used the GPU. {_REMEDY}"
    if is_mindspores_own:
        return None
    if isinstance(_steps, Missing):
        return _steps.message
    if _may_another_thread_run_operators():
        return f"{subject} while another thread may have been running them. {_REMEDY}"
    return None


def _before() -> None:
    global _problem_in_child, _takes_steps
    launch_lock.acquire()
    _problem_in_child, _takes_steps = problem, False
    if problem is None and _has_run_operators():
        is_mindspores_own = _is_mindspores_own_fork()
        _problem_in_child = _find_problem(is_mindspores_own)
        _takes_steps = _problem_in_child is None and not is_mindspores_own
    if _takes_steps:
        _steps.prepare_before_fork()


def _in_parent() -> None:
    if _takes_steps:
        _steps.parent_at_fork()
    launch_lock.release()


def _in_child() -> None:
    global problem
    problem = _problem_in_child
    if _takes_steps:
        _steps.child_at_fork()
    launch_lock.release()


os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
