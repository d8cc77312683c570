"""Gradients of quantiles, which near any point are linear in x and in q.

The marks say which elements each quantile read. A gradient by q is a direction for the scatter and
the gather, and the second derivative by q is zero, so the three kernels close on each other.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from .._runtime.launch import zeros_like
from . import Kernels, Rule

Gradients = tuple[Any, ...]

_NONE_FOR_THE_MARKS = (None, None, None)


def rules(kernels: Kernels) -> dict[str, Rule]:
    scatter, gather = kernels("QuantileScatter"), kernels("QuantileGather")
    slope = kernels("QuantileSlope")
    has_slope = kernels.options["method"] == "linear" and not kernels.options["q_is_constant"]

    def by_q(x: Tensor, q: Tensor, *rest: Tensor) -> Tensor | None:
        if has_slope:
            return slope(x, q, *rest)
        # MindSpore's GPU target cannot fill in bfloat16 zeros by itself.
        return zeros_like(q) if q.dtype == ms.bfloat16 else None

    def quantile(x: Tensor, q: Tensor, out: Any, dout: Any) -> Gradients:
        if not ops.is_floating_point(x):
            return None, None
        rest = (q, out[1], out[2], out[3], dout[0])
        return scatter(x, *rest), by_q(x, *rest)

    def scatter_rule(*arguments: Tensor) -> Gradients:
        q_and_marks, dy, direction = arguments[1:5], arguments[5], arguments[6:-2]
        ddx = arguments[-1]
        by_dy = _NONE_FOR_THE_MARKS + (gather(ddx, *(q_and_marks + direction)),)
        found = by_q(ddx, *(q_and_marks + (dy,)))
        return (None, None) + by_dy + (found,) if direction else (None, found) + by_dy

    def gather_rule(*arguments: Tensor) -> Gradients:
        operands, direction = arguments[:5] + (arguments[-1],), arguments[5:-2]
        dx, found = scatter(*(operands + direction)), by_q(*operands)
        if direction:
            return (dx, None) + _NONE_FOR_THE_MARKS + (found,)
        return (dx, found) + _NONE_FOR_THE_MARKS

    def slope_rule(*arguments: Tensor) -> Gradients:
        direction = (arguments[-1],)
        dx, by_dy = scatter(*(arguments[:6] + direction)), gather(*(arguments[:5] + direction))
        return (dx, None) + _NONE_FOR_THE_MARKS + (by_dy,)

    return {
        "Quantile": Rule(quantile, reads_out=True),
        "QuantileScatter": Rule(scatter_rule),
        "QuantileGather": Rule(gather_rule),
        "QuantileSlope": Rule(slope_rule),
    }
