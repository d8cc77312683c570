"""Lets other threads and forked children run operators, as a dataset's workers must.

MindSpore runs eager operators on threads that a child does not inherit, so the child would wait for
ever. `mindspore.multiprocessing` takes three steps round a fork that start them anew. Importing
this module has every fork take them.
"""

from __future__ import annotations

import os
import sys
import threading
import traceback

from . import Missing, context, private

_FEATURE = "operators in a forked process"
_steps = private("_c_expression", "fork_utils", _FEATURE)
_devices = private("_c_expression", "DeviceContextManager.get_instance", _FEATURE)

_GPU_PROBLEM = (
    "a process that was forked after its parent used the GPU cannot run operators. Use threads "
    '(python_multiprocessing=False), or start it with "spawn", as after '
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


def _has_used_gpu() -> bool:
    if context.device_target() != "GPU":
        return False
    device = _devices and _devices().get_device_context("GPU")
    return isinstance(device, Missing) or (device is not None and device.initialized())


def _is_mindspores_own_fork() -> bool:
    """That one takes the steps itself, and taking them twice aborts the process."""
    stack = traceback.walk_stack(sys._getframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in stack)
    callers = (each for each in modules if not each.startswith((__name__, "multiprocessing.")))
    return next(callers, None) == "mindspore.multiprocessing"


def _before() -> None:
    global _problem_in_child, _takes_steps
    launch_lock.acquire()
    if isinstance(_steps, Missing):
        _problem_in_child = _steps.message
    else:
        _problem_in_child = _GPU_PROBLEM if _has_used_gpu() else None
    _takes_steps = _problem_in_child is None and not _is_mindspores_own_fork()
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
