"""softmax, log_softmax and their layers."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, nn

from .. import _self_check as self_check
from .. import _twins as twins
from .._runtime.arguments import is_int, require_tensor
from .._runtime.call import Operator
from .._runtime.compiling import constexpr
from .._runtime.launch import cast, launcher
from .._runtime.mixed_precision import autocast, call_in_type
from ..bprop.softmax import rules

OPERATOR = Operator(rules)
launch = launcher(OPERATOR)


def softmax(input: Tensor, axis: int = -1) -> Tensor:
    """Computes ``exp(input) / exp(input).sum(axis)``, without overflow.

    Args:
        input (Tensor): Any shape, of a float type.
        axis (int): Any of its axes.

    Returns:
        Tensor with the shape and type of `input`. A slice with a NaN, with +inf or with nothing
        but -inf is NaN.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If `axis` is out of range.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.softmax(Tensor([5e7, float("-inf"), 5e7])))
        [0.5 0.  0.5]
    """
    (input,) = autocast("ops.softmax", input)
    return along_axis(input, axis, "softmax")


def log_softmax(input: Tensor, axis: int = -1) -> Tensor:
    """Computes the logarithm of :func:`softmax`, which stays finite where that would be 0.

    Args:
        input (Tensor): Any shape, of a float type.
        axis (int): Any of its axes.

    Returns:
        Tensor with the shape and type of `input`.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If `axis` is out of range.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.log_softmax(Tensor([1000.0, 500.0])).asnumpy() + 1)
        [   1. -499.]
    """
    (input,) = autocast("ops.log_softmax", input)
    return along_axis(input, axis, "log_softmax")


def along_axis(x: Tensor, axis: int, name: str) -> Tensor:
    """The function of that name, once mixed precision has chosen the type."""
    require_tensor(name, "input", x)
    number, counted = _encoded(name, axis)
    return launch("Softmax", name, {"axis": number, "counted": counted, "form": name}, x)


@constexpr
def _encoded(name: str, axis: Any) -> tuple[int, str]:
    """Options cannot be negative."""
    if not is_int(axis):
        raise TypeError(f"{name}: axis must be a constant int, got {axis!r}")
    return (int(axis), "from_first") if int(axis) >= 0 else (-1 - int(axis), "from_last")


def _softmax_in_ops(input: Tensor, axis: int = -1, *, dtype: Any = None) -> Tensor:
    return softmax(input if dtype is None else cast(input, dtype), axis)


def _log_softmax_in_ops(logits: Tensor, axis: int = -1) -> Tensor:
    return log_softmax(logits, axis)


class Softmax(nn.Softmax):
    """:class:`mindspore.nn.Softmax` on :func:`ms_ops.softmax`."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None
    axes = twins.Setting("softmax.axis")

    def construct(self, input: Tensor) -> Tensor:
        if len(self.axes) != 1:
            return super().construct(input)
        (x,) = autocast("nn.Softmax", input)
        return call_in_type(self.amp_dtype, along_axis, x, self.axes[0], "softmax")


class LogSoftmax(nn.LogSoftmax):
    """:class:`mindspore.nn.LogSoftmax` on :func:`ms_ops.log_softmax`."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None
    axis = twins.Setting("log_softmax.axis")

    def construct(self, x: Tensor) -> Tensor:
        (x,) = autocast("nn.LogSoftmax", x)
        return call_in_type(self.amp_dtype, along_axis, x, self.axis, "log_softmax")


self_check.declare("softmax", softmax, [[7, 7]], [0.5, 0.5], [0, 0])
twins.declare(
    twins.Function("ops.softmax", _softmax_in_ops, amp_as=["Softmax"]),
    twins.Function("mint.softmax", amp_as=["Softmax"]),
    twins.Function("mint.nn.functional.softmax", amp_as=["Softmax"]),
    twins.Layer("nn.Softmax", {"softmax": twins.is_plain("Softmax")}, amp_as=["Softmax"]),
    twins.Layer("mint.nn.Softmax", amp_as=["Softmax"]),
    twins.Function("ops.log_softmax", _log_softmax_in_ops, amp_as=["LogSoftmax"]),
    twins.Function("mint.nn.functional.log_softmax", amp_as=["LogSoftmaxExt"]),
    twins.Layer(
        "nn.LogSoftmax", {"log_softmax": twins.is_plain("LogSoftmax")}, amp_as=["LogSoftmax"]
    ),
    twins.Layer(
        "mint.nn.LogSoftmax",
        {"log_softmax": twins.is_plain("LogSoftmax")},
        amp_as=["LogSoftmaxExt"],
    ),
    changes="They take every float type and have derivatives of every order. Large inputs keep "
    "their digits.",
)
