"""Casts a convolution as AMP casts MindSpore's, which adds the bias in a second operator."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor

from ..._runtime.launch import cast_float
from ..bias_add import add_bias
from .apply import convolve
from .settings import Options


def convolve_then_add_bias(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    name: str,
    kernel: str,
    options: Options,
    auto_dtype: Any,
    amp_dtype: Any,
) -> Tensor:
    """The two types are those that level "auto" and level O1 ask for, or None."""
    if amp_dtype is not None:
        narrowed = cast_float(x, amp_dtype), cast_float(weight, amp_dtype)
        return cast_float(convolve(*narrowed, bias, name, kernel, options), ms.float32)
    if auto_dtype is None:
        return convolve(x, weight, bias, name, kernel, options)
    narrowed = cast_float(x, auto_dtype), cast_float(weight, auto_dtype)
    out = convolve(*narrowed, None, name, kernel, options)
    if bias is None:
        return out
    # Level "auto" widens the operands of BiasAdd to the wider of their types.
    return add_bias(name, cast_float(out, bias.dtype), bias, "NCHW", None)
