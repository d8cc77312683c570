"""Gradients of quantiles, which near any point are linear in x and in q.

Three saved tensors say which elements each quantile read. A gradient by q is a direction for the
scatter and the gather, and the second derivative by q is zero, so the kernels close on each other.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from . import Gradients, Kernels, Rule

_NONE_FOR_THE_SAVED = (None, None, None)


def rules(kernels: Kernels) -> dict[str, Rule]:
    zeros_like = kernels.zeros_like
    scatter, gather = kernels("QuantileScatter"), kernels("QuantileGather")
    slope = kernels("QuantileSlope")
    has_slope = kernels.options["method"] == "linear" and not kernels.options["q_is_constant"]

    def gradient_of_q(x: Tensor, q: Tensor, *saved_and_dy: Tensor) -> Tensor | None:
        if has_slope:
            return slope(x, q, *saved_and_dy)
        # MindSpore's GPU target cannot fill in bfloat16 zeros by itself.
        return zeros_like(q) if q.dtype == ms.bfloat16 else None

    def quantile(x: Tensor, q: Tensor, out: Any, dout: Any) -> Gradients:
        if not ops.is_floating_point(x):
            return None, None
        operands = (x, q, out[1], out[2], out[3], dout[0])
        return scatter(*operands), gradient_of_q(*operands)

    def scatter_rule(x: Tensor, q: Tensor, *rest: Any) -> Gradients:
        lower, upper, non_nan, dy, direction, _, ddx = rest
        ddy = gather(ddx, q, lower, upper, non_nan, direction)
        along_q = gradient_of_q(ddx, q, lower, upper, non_nan, dy)
        # With a direction, the map is linear in that and constant in q.
        return (None, along_q if direction is None else None) + _NONE_FOR_THE_SAVED + (ddy, along_q)

    def gather_rule(x: Tensor, q: Tensor, *rest: Any) -> Gradients:
        lower, upper, non_nan, direction, _, dy = rest
        dx = scatter(x, q, lower, upper, non_nan, dy, direction)
        along_q = gradient_of_q(x, q, lower, upper, non_nan, dy)
        return (dx, along_q if direction is None else None) + _NONE_FOR_THE_SAVED + (along_q,)

    def slope_rule(x: Tensor, q: Tensor, *rest: Tensor) -> Gradients:
        lower, upper, non_nan, dy, _, direction = rest
        dx = scatter(x, q, lower, upper, non_nan, dy, direction)
        return (dx, None) + _NONE_FOR_THE_SAVED + (gather(x, q, lower, upper, non_nan, direction),)

    return {
        "Quantile": Rule(quantile, reads_out=True),
        "QuantileScatter": Rule(scatter_rule),
        "QuantileGather": Rule(gather_rule),
        "QuantileSlope": Rule(slope_rule),
    }
