"""The two halves of a layer of Llama for one new token, each in one call, for the adapters.

They run on CPU alone, and have no gradient. aot_kernels/decoding/decoding.h has the shapes.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from .._mindspore.state import takes_exact_floats
from .._runtime.call import Operator
from .._runtime.launch import launcher
from .._runtime.scalars import float_operand

launch = launcher(Operator(lambda kernels: {}), follows_to_float=False)


@takes_exact_floats
def attention_half(x: Tensor, eps: float, scale: float, *operands: Tensor) -> Any:
    """`operands` are cos, sin, keys, values, the mask and the weights. Gives the new hidden states,
    keys and values."""
    numbers = float_operand("decoding", "eps", eps), float_operand("decoding", "scale", scale)
    return launch("DecodeAttention", "decoding", {}, x, *numbers, *operands)


@takes_exact_floats
def mlp_half(x: Tensor, eps: float, *weights: Tensor) -> Tensor:
    return launch(
        "DecodeGatedMlp", "decoding", {}, x, float_operand("decoding", "eps", eps), *weights
    )
