"""Checks and conversions of tensor arguments. Everything here also compiles into a graph."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

HALF_TYPES = (ms.float16, ms.bfloat16)
FLOAT_TYPES = (ms.float16, ms.bfloat16, ms.float32, ms.float64)


@ms.constexpr(check=False)
def fail(kind: str, *parts: Any) -> None:
    """Raises the error named `kind`, at once or while the graph compiles."""
    error = {"TypeError": TypeError, "ValueError": ValueError, "RuntimeError": RuntimeError}[kind]
    raise error("".join(map(str, parts)))


def require_tensor(function: str, argument: str, value: Any) -> None:
    if not isinstance(value, Tensor):
        fail("TypeError", function, ": ", argument, " must be a Tensor, got ", type(value))


def is_float(tensor: Tensor) -> bool:
    return tensor.dtype in FLOAT_TYPES


def cast(tensor: Tensor, dtype: Any) -> Tensor:
    """No operator at all where the type is right already."""
    return tensor if tensor.dtype == dtype else ops.cast(tensor, dtype)


def widened(tensor: Tensor) -> Tensor:
    """Half types as float32, in which MindSpore has every operator and sums do not drift."""
    return ops.cast(tensor, ms.float32) if tensor.dtype in HALF_TYPES else tensor


def as_parameter(parameter: Tensor, data: Tensor) -> Tensor:
    """`parameter` in the type that `data` is computed in. The kernel's rule judges non-floats."""
    wanted = ms.float64 if data.dtype == ms.float64 else ms.float32
    if parameter.dtype == wanted or not is_float(parameter) or not is_float(data):
        return parameter
    return ops.cast(parameter, wanted)
