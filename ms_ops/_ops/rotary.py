"""Rotary position embedding, for the adapters."""

from __future__ import annotations

from mindspore import Tensor

from .._runtime.call import Operator
from .._runtime.launch import cast, launcher, widened
from ..bprop.rotary import rules

launch = launcher(Operator(rules))


def rotary_embedding(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Turns each head of `x`, which is (batch, length, heads * width). The tables are (batch or 1,
    length, width), and element i of a head pairs with element i + width / 2."""
    if cos.dtype != x.dtype:
        x = widened(x)
    options = {"is_transposed": False}
    return launch("Rotary", "rotary_embedding", options, x, cast(cos, x.dtype), cast(sin, x.dtype))
