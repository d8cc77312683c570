"""Functions of each element."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, ops

from ..._runtime.arguments import is_float
from ..._runtime.launch import cast, widened
from .common import as_float, like, log_of_one_plus_exp, number, promoted, scaled
from .faster import arithmetic
from .faster.common import trying_eagerly
from .table import supplies

_div, _floor, _isinf = trying_eagerly(arithmetic.divide, mint.div), mint.floor, mint.isinf
_log, _exp, _sin, _cos = mint.log, mint.exp, mint.sin, mint.cos
_round, _rsqrt, _expm1 = mint.round, mint.rsqrt, mint.expm1
_LOG_OF_2, _LOG_OF_10 = 0.6931471805599453, 2.302585092994046


def _in_floats(function: Any, input: Tensor) -> Tensor:
    x = as_float(input)
    return like(function(widened(x)), x)


@supplies("mint.acos", "mint.arccos")
def acos(input: Tensor) -> Tensor:
    return _in_floats(ops.acos, input)


@supplies("mint.acosh", "mint.arccosh")
def acosh(input: Tensor) -> Tensor:
    return _in_floats(ops.acosh, input)


@supplies("mint.asin")
def asin(input: Tensor) -> Tensor:
    return _in_floats(ops.asin, input)


@supplies("mint.arcsin")
def arcsin(x: Tensor) -> Tensor:
    return asin(x)


@supplies("mint.asinh", "mint.arcsinh")
def asinh(input: Tensor) -> Tensor:
    return _in_floats(ops.asinh, input)


@supplies("mint.atan", "mint.arctan")
def atan(input: Tensor) -> Tensor:
    return _in_floats(ops.atan, input)


@supplies("mint.atan2", "mint.arctan2")
def atan2(input: Tensor, other: Tensor) -> Tensor:
    y, x = as_float(input), as_float(other)
    return cast(ops.atan2(widened(y), widened(x)), promoted(y, x))


@supplies("mint.exp2", "mint.special.exp2")
def exp2(input: Tensor) -> Tensor:
    x = as_float(input)
    return like(ops.pow(number(2, widened(x).dtype), widened(x)), x)


def _logarithm(input: Tensor, log_of_base: float) -> Tensor:
    """In float64, so that a power of the base gives its whole exponent."""
    logarithm = ops.log(ops.cast(input, ms.float64))
    return like(logarithm / number(log_of_base, ms.float64), as_float(input))


@supplies("mint.log2")
def log2(input: Tensor) -> Tensor:
    return _logarithm(input, _LOG_OF_2)


@supplies("mint.log10")
def log10(input: Tensor) -> Tensor:
    return _logarithm(input, _LOG_OF_10)


@supplies("mint.logaddexp")
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    x, y = widened(input), widened(other)
    # Equal infinities have no difference.
    gap = mint.where(ops.isinf(x) & (x == y), ops.zeros_like(x + y), y - x)
    result = mint.where(gap > 0, y + log_of_one_plus_exp(-gap), x + log_of_one_plus_exp(gap))
    return cast(result, promoted(input, other))


@supplies("mint.frac")
def frac(input: Tensor) -> Tensor:
    return like(widened(input) - ops.trunc(ops.stop_gradient(widened(input))), input)


@supplies("mint.isneginf")
def isneginf(input: Tensor) -> Tensor:
    return isinf(input) & (input < 0)


@supplies("mint.addcmul")
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Any = 1) -> Tensor:
    total = widened(input) + scaled(widened(tensor1) * widened(tensor2), value)
    return cast(total, promoted(input, tensor1, tensor2))


@supplies("mint.addcdiv")
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Any = 1) -> Tensor:
    total = widened(input) + scaled(widened(tensor1) / widened(tensor2), value)
    return cast(total, promoted(input, tensor1, tensor2))


def _operands(input: Tensor, other: Any) -> tuple[Tensor, Tensor]:
    """As tensors of the type that PyTorch would compute in. `other` may be a number."""
    if isinstance(other, Tensor):
        dtype = promoted(input, other)
    elif isinstance(other, (float, np.floating)):
        dtype = as_float(input).dtype
    else:
        is_widened = input.dtype == ms.bool_ and not isinstance(other, (bool, np.bool_))
        dtype = ms.int64 if is_widened else input.dtype
    return cast(input, dtype), number(other, dtype)


@supplies("mint.bitwise_and")
def bitwise_and(input: Tensor, other: Any) -> Tensor:
    x, y = _operands(input, other)
    return ops.logical_and(x, y) if x.dtype == ms.bool_ else ops.bitwise_and(x, y)


@supplies("mint.bitwise_or")
def bitwise_or(input: Tensor, other: Any) -> Tensor:
    x, y = _operands(input, other)
    return ops.logical_or(x, y) if x.dtype == ms.bool_ else ops.bitwise_or(x, y)


@supplies("mint.bitwise_xor")
def bitwise_xor(input: Tensor, other: Any) -> Tensor:
    x, y = _operands(input, other)
    return ops.not_equal(x, y) if x.dtype == ms.bool_ else ops.bitwise_xor(x, y)


@supplies("mint.bitwise_not")
def bitwise_not(input: Tensor) -> Tensor:
    return ops.logical_not(input) if input.dtype == ms.bool_ else ops.invert(input)


@supplies("mint.floor_divide", partly=True)
def floor_divide(input: Tensor, other: Any) -> Tensor:
    return ops.floor_div(*_operands(input, other))


# MindSpore has kernels for the calls below, but not for every type or option.


@supplies("mint.div", "mint.divide", partly=True)
def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None or not isinstance(input, Tensor):
        return _div(input, other, rounding_mode=rounding_mode)
    x, y = _operands(input, other)
    if rounding_mode == "trunc" and not is_float(x):
        return ops.truncate_div(x, y)
    return ops.div(x, y, rounding_mode=rounding_mode)


@supplies("mint.round", "mint.special.round", partly=True)
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    if decimals == 0:
        return _round(input)
    x, unit = widened(input), 10 ** abs(decimals)
    return like(_round(x * unit) / unit if decimals > 0 else _round(x / unit) * unit, input)


@supplies("mint.floor", partly=True)
def floor(input: Tensor) -> Tensor:
    return _floor(input) if is_float(input) else input + 0


@supplies("mint.isinf", partly=True)
def isinf(input: Tensor) -> Tensor:
    return _isinf(widened(as_float(input)))


def _in_any_type(function: Any, input: Tensor) -> Tensor:
    has_kernel = input.dtype in (ms.float32, ms.float16, ms.float64)
    return function(input) if has_kernel else _in_floats(function, input)


@supplies("mint.expm1", partly=True)
def expm1(input: Tensor) -> Tensor:
    return _in_any_type(_expm1, input)


@supplies("mint.log", partly=True)
def log(input: Tensor) -> Tensor:
    return _in_any_type(_log, input)


@supplies("mint.exp", partly=True)
def exp(input: Tensor) -> Tensor:
    return _in_any_type(_exp, input)


@supplies("mint.sin", partly=True)
def sin(input: Tensor) -> Tensor:
    return _in_any_type(_sin, input)


@supplies("mint.cos", partly=True)
def cos(input: Tensor) -> Tensor:
    return _in_any_type(_cos, input)


@supplies("mint.rsqrt", partly=True)
def rsqrt(input: Tensor) -> Tensor:
    return _in_any_type(_rsqrt, input)
