"""Checks and conversions of arguments."""

from __future__ import annotations

import numbers
from typing import Any

import mindspore as ms
from mindspore import Tensor

from .._mindspore import context
from .call import python_value
from .compiling import fail, is_compiling
from .launch import FLOAT_TYPES, cast, initialise


def require_tensor(display_name: str, argument: str, value: Any) -> None:
    if not isinstance(value, Tensor):
        _refuse_operand(display_name, argument, type(value))


@ms.constexpr(check=False)
def _refuse_operand(display_name: str, argument: str, kind: Any) -> None:
    # That is how a graph gives the type of what a step in Python has computed.
    if isinstance(kind, Tensor):
        raise TypeError(
            f"{display_name}: the graph does not know the type of {argument}, which comes from a "
            "step in Python; write Tensor(array, dtype=ms.float32).reshape(shape) there"
        )
    raise TypeError(f"{display_name}: {argument} must be a Tensor, got {kind}")


def require_float(display_name: str, argument: str, value: Any) -> None:
    """For an operand that a built-in may read, and so no kernel checks or initialises."""
    require_tensor(display_name, argument, value)
    if not is_compiling() and value.has_init:
        initialise(display_name, value)
    if not is_float(value):
        fail(
            "TypeError", display_name, ": ", argument, " must have a float type, got ", value.dtype
        )


def is_int(value: Any) -> bool:
    """Python's or NumPy's, but no bool."""
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def as_flag(display_name: str, argument: str, value: Any) -> bool:
    """For constructors, which run outside graphs."""
    if not isinstance(python_value(value), bool):
        raise TypeError(f"{display_name}: {argument} must be a bool, got {value!r}")
    return bool(value)


def as_int(display_name: str, argument: str, value: Any) -> int:
    """As `as_flag`."""
    if isinstance(value, bool) or not isinstance(python_value(value), int):
        raise TypeError(f"{display_name}: {argument} must be an int, got {value!r}")
    return int(value)


def is_float(tensor: Tensor) -> bool:
    return tensor.dtype in FLOAT_TYPES


def compute_type(data: Tensor) -> Any:
    return ms.float64 if data.dtype == ms.float64 else ms.float32


def as_parameter(parameter: Tensor, data: Tensor) -> Tensor:
    """`parameter` in the type that `data` is computed in. The kernel's rule judges non-floats."""
    wanted = compute_type(data)
    if parameter.dtype == wanted or not is_float(parameter) or not is_float(data):
        return parameter
    return cast(parameter, wanted)


def optional_parameter(display_name: str, argument: str, value: Any, data: Tensor) -> Any:
    """None, or the tensor `value` after `as_parameter`."""
    if value is None:
        return None
    require_tensor(display_name, argument, value)
    return as_parameter(value, data)


def as_parameter_or_half(parameter: Tensor, data: Tensor) -> Tensor:
    """For kernels that widen a parameter of the data's own half type as they read it."""
    return parameter if parameter.dtype == data.dtype else as_parameter(parameter, data)


@ms.constexpr(check=False, reuse_result=False)
def is_deterministic() -> bool:
    return context.deterministic() == "ON"


@ms.constexpr(check=False, reuse_result=False)
def targets_gpu() -> bool:
    return context.device_target() == "GPU"
