"""Gradients of out = sum over taps of pos_mul * relu(src + dest + pos_add).

With the open taps held fixed by a mask, sum(out * dy) is linear in each of (input, pos_add),
pos_mul and dy. So every derivative is one of the two kernels with one of those replaced, and the
mask itself has no gradient.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from .._runtime.launch import cast
from . import Kernels, Rule

Gradients = tuple[Any, ...]


def rules(kernels: Kernels) -> dict[str, Rule]:
    convolve = kernels("IntegratedConv")
    differentiate = kernels("IntegratedConvGrad")

    def conv(x: Tensor, add: Tensor, mul: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        return differentiate(x, add, mul, dout)

    def masked_conv(
        x: Tensor,
        add: Tensor,
        mul: Tensor,
        mask: Tensor,
        mask_add: Tensor,
        out: Tensor,
        dout: Tensor,
    ) -> Gradients:
        return differentiate(x, add, mul, dout, mask, mask_add) + (None, None)

    def masked_grad(
        x: Tensor,
        add: Tensor,
        mul: Tensor,
        dy: Tensor,
        mask: Tensor,
        mask_add: Tensor,
        out: Gradients,
        dout: Gradients,
    ) -> Gradients:
        ddx, ddadd, ddmul = dout
        by_x, by_add, _ = differentiate(x, add, ddmul, dy, mask, mask_add)
        by_mul = differentiate(ddx, ddadd, mul, dy, mask, mask_add)[2]
        # The two terms are added in the weights' type, so that half types are rounded once.
        wide_mask = cast(mask, mul.dtype)
        through_input = convolve(cast(ddx, mul.dtype), ddadd, mul, wide_mask, mask_add)
        through_mul = convolve(cast(x, mul.dtype), add, ddmul, wide_mask, mask_add)
        return by_x, by_add, by_mul, through_input + through_mul, None, None

    def grad(
        x: Tensor, add: Tensor, mul: Tensor, dy: Tensor, out: Gradients, dout: Gradients
    ) -> Gradients:
        return masked_grad(x, add, mul, dy, x, add, out, dout)[:4]

    if len(kernels.wanted) > 4:
        return {"IntegratedConv": Rule(masked_conv), "IntegratedConvGrad": Rule(masked_grad)}
    return {"IntegratedConv": Rule(conv), "IntegratedConvGrad": Rule(grad)}
