"""Arguments that are a Python number or a tensor of one element."""

from __future__ import annotations

from numbers import Real
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from .._mindspore.state import takes_exact_floats
from . import glue
from .arguments import is_float
from .compiling import fail
from .constants import cached_tensor
from .launch import cast

_NUMBERS = (Tensor, int, float, np.integer, np.floating)


def require_number(display_name: str, argument: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, _NUMBERS):
        fail("TypeError", display_name, ": ", argument,
             " must be a Tensor or a number, got ", type(value))  # fmt: skip


@takes_exact_floats
def as_vector(display_name: str, argument: str, value: Any, dtype: Any) -> Tensor:
    """A tensor of shape (1,)."""
    if not isinstance(value, Tensor):
        if ops.isconstant(value):
            return constant((value,), dtype)
        return ops.reshape(ops.scalar_to_tensor(value, dtype), (1,))
    if not is_float(value):
        fail(
            "TypeError", display_name, ": ", argument, " must have a float type, got ", value.dtype
        )
    shape = value.shape
    if ops.isconstant(shape):
        if shape == (1,):
            return cast(value, dtype)
        if value.size != 1:
            fail("ValueError", display_name, ": ", argument,
                 " must have one element, got shape ", shape)  # fmt: skip
    return glue.reshape(cast(value, dtype), (1,))


@ms.constexpr(reuse_result=False, check=False)
def constant(numbers: tuple[float, ...], dtype: Any) -> Tensor:
    """Through NumPy, since MindSpore's operators round a Python number to float32."""
    return Tensor(np.array(numbers, np.float64 if dtype == ms.float64 else np.float32))


# A graph would reuse the result for another number that is equal in float32.
@ms.constexpr(check=False, reuse_result=False)
def float_operand(display_name: str, argument: str, value: Any) -> Tensor:
    """A constant such as eps, exactly, for a kernel's `Argument::number`. Its callers need
    `takes_exact_floats`."""
    if not isinstance(value, Real):
        got = "None or a variable of the graph" if value is None else type(value)
        raise TypeError(f"{display_name}: {argument} must be a constant number, got {got}")
    return cached_tensor(np.array(value, np.float64))
