"""Eager mode's automatic differentiation."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Callable, Iterator

from mindspore import Tensor

from . import Missing, private

_FEATURE = "gradients in eager mode"
_executor = private("nn.cell", "_pynative_executor._executor", _FEATURE)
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

#: Whether hooks, such as those of `recompute(use_reentrant=False)`, may see the saved tensors.
has_saved_tensor_hooks: Callable[[], bool] = private(
    "nn.cell", "_pynative_executor._executor.is_saved_tensor_hook_active", _FEATURE
) or (lambda: True)


@contextlib.contextmanager
def recording(is_enabled: bool) -> Iterator[None]:
    """Inside `grad`, turns the recording on or off, whatever an enclosing `_no_grad` says."""
    before = _executor.enable_grad()
    _executor.set_enable_grad(is_enabled)
    try:
        yield
    finally:
        _executor.set_enable_grad(before)


def has_outdated_leaf(tensor: Tensor) -> bool:
    """Whether autograd remembers another shape or type for a Parameter or an input of `grad`, as
    after `set_dtype`. It would force that on the gradient from a `Function`."""
    remembered = getattr(tensor._is_leaf and tensor._grad_node, "_input_metadata", None)
    if not remembered:
        return False
    return remembered[0].dtype != tensor.dtype or remembered[0].shape != tensor.shape
