"""Gradients of out = sum over taps of pos_mul * relu(src + dest + pos_add).

With the open taps held fixed by a mask, sum(out * dy) is linear in each of (input, pos_add),
pos_mul and dy. So every derivative is one of the two kernels with one of those replaced, and the
mask itself has no gradient.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from . import Gradients, Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    cast = kernels.cast
    convolve = kernels("IntegratedConv")
    differentiate = kernels("IntegratedConvGrad")

    def conv(
        x: Tensor, add: Tensor, mul: Tensor, mask: Any, mask_add: Any, out: Tensor, dout: Tensor
    ) -> Gradients:
        return differentiate(x, add, mul, dout, mask, mask_add) + (None, None)

    def grad(
        x: Tensor,
        add: Tensor,
        mul: Tensor,
        dy: Tensor,
        mask: Any,
        mask_add: Any,
        out: Any,
        dout: Any,
    ) -> Gradients:
        if mask is None:
            mask, mask_add = x, add
        ddx, ddadd, ddmul = dout
        dx, dadd, _ = differentiate(x, add, ddmul, dy, mask, mask_add)
        dmul = differentiate(ddx, ddadd, mul, dy, mask, mask_add)[2]
        # The two terms are added in the weights' type, so that half types are rounded once.
        wide_mask = cast(mask, mul.dtype)
        through_input = convolve(cast(ddx, mul.dtype), ddadd, mul, wide_mask, mask_add)
        through_mul = convolve(cast(x, mul.dtype), add, ddmul, wide_mask, mask_add)
        return dx, dadd, dmul, through_input + through_mul, None, None

    return {"IntegratedConv": Rule(conv), "IntegratedConvGrad": Rule(grad)}
