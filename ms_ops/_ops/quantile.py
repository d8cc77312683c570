"""quantile and nanquantile."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any, Union

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from .. import _self_check as self_check
from .. import _twins as twins
from .._mindspore.state import takes_exact_floats
from .._runtime.arguments import is_float, require_tensor, targets_gpu
from .._runtime.axes import Axis, axis_options
from .._runtime.call import Operator
from .._runtime.compiling import fail, is_compiling
from .._runtime.constants import cached_tensor
from .._runtime.launch import launcher, widened
from .._runtime.scalars import require_number
from ..bprop.quantile import rules

Fractions = Union[float, Sequence[float], Tensor]

_INTEGER_TYPES = (ms.int8, ms.uint8, ms.int16, ms.uint16, ms.int32, ms.int64)

launch = launcher(Operator(rules, rule_options=("q_is_constant",)))


@takes_exact_floats
def quantile(
    input: Tensor, q: Fractions, axis: Axis = None, keepdims: bool = False, method: str = "linear"
) -> Tensor:
    """Finds quantiles along some axes, in linear time and at any length.

    Of `n` sorted elements, quantile `q` lies at position ``q * (n - 1)``, or at the whole number
    that this is within `q`'s rounding of. Where there is a NaN, the result is NaN. The gradient
    goes to the one or two elements that were read, and a tensor `q` gets the slope between them.

    Args:
        input (Tensor): Up to 16 axes, of a float type, int8, uint8, int16, uint16, int32 or int64.
        q (Union[float, Sequence[float], Tensor]): From 0 to 1. A tensor is of a float type, with
            at most one axis.
        axis (Union[int, tuple[int], None]): The axes to reduce; ``None`` means all.
        keepdims (bool): Whether the reduced axes stay, with size 1.
        method (str): What a position between two elements gives: ``"linear"`` or ``"midpoint"``
            (floats only), ``"lower"``, ``"higher"``, or ``"nearest"`` (a tie goes to the even one).

    Returns:
        Tensor with the type of `input`. The axis of `q`, if it has one, comes first. It is NaN for
        a `q` outside [0, 1] that is given as a tensor.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If `q` is outside [0, 1], an axis is out of range, named twice or empty, or
            `method` is unknown.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.quantile(Tensor([4.0, 1.0, 3.0, 2.0]), [0.25, 0.5, 1]))
        [1.75 2.5  4.  ]
    """
    return _find("quantile", input, q, axis, keepdims, method, False)


@takes_exact_floats
def nanquantile(
    input: Tensor, q: Fractions, axis: Axis = None, keepdims: bool = False, method: str = "linear"
) -> Tensor:
    """As :func:`ms_ops.quantile`, but leaves NaN out. Where all are NaN, it gives NaN.

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.nanquantile(Tensor([4.0, float("nan"), 2.0]), 0.25))
        2.5
    """
    return _find("nanquantile", input, q, axis, keepdims, method, True)


@takes_exact_floats
def _find(
    name: str, input: Tensor, q: Any, axis: Axis, keepdims: bool, method: str, ignore_nan: bool
) -> Tensor:
    require_tensor(name, "input", input)
    axes, negative_axes = axis_options(name, axis)
    is_constant = not isinstance(q, Tensor) and ops.isconstant(q)
    options = {
        "axes": axes,
        "negative_axes": negative_axes,
        "keepdims": False if keepdims is None else keepdims,
        "method": method,
        "ignore_nan": ignore_nan,
        "q_is_constant": is_constant,
    }
    fractions = _constant(name, q) if is_constant else _variable(name, input, q, method)
    return launch("Quantile", name, options, input, fractions)[0]


def _variable(name: str, input: Tensor, q: Any, method: str) -> Tensor:
    require_number(name, "q", q)
    fractions = q if isinstance(q, Tensor) else ops.scalar_to_tensor(q, ms.float64)
    # q's type tells the kernel how it was rounded. Only interpolation has a gradient to keep exact.
    if method == "linear":
        fractions = widened(fractions)
    # Integers have no NaN to stand for a q that is out of range, and a GPU cannot raise.
    if input.dtype in _INTEGER_TYPES and is_float(fractions):
        if not is_compiling():
            _checked(name, widened(fractions).asnumpy().tolist())
        elif targets_gpu():
            fail("TypeError", name, ": in a graph on GPU, integer input needs a constant q")
    return fractions


@ms.constexpr(check=False, reuse_result=False)
def _constant(name: str, q: Any) -> Tensor:
    return cached_tensor(np.array(_checked(name, q), np.float64))


def _checked(name: str, q: Any) -> float | tuple[float, ...]:
    is_sequence = isinstance(q, (list, tuple, range)) or np.ndim(q) > 0
    values = tuple(q) if is_sequence else (q[()] if isinstance(q, np.ndarray) else q,)
    if not all(isinstance(x, numbers.Real) and not isinstance(x, bool) for x in values):
        raise TypeError(f"{name}: q must be a number, a sequence of them or a Tensor, got {q!r}")
    if not all(0 <= x <= 1 for x in values):
        raise ValueError(f"{name}: q must be from 0 to 1, got {q}")
    return tuple(map(float, values)) if is_sequence else float(values[0])


self_check.declare(
    "quantile", lambda x: quantile(x, 0.25), [[4, 1, 3, 2]], 1.75, [0, 0.25, 0, 0.75]
)
twins.declare(
    twins.Function("ops.quantile"),
    twins.Function("ops.nanquantile"),
    changes="They run on CPU, in every float type.",
)
