"""Gradients of the median and the k-th value, which near any point are linear maps of x.

Along one axis the map picks the element at the index; over several it averages the elements that
equal the result. Each has a kernel for itself and one for its transpose, and those are each other's
gradients. Saved indices or values say which elements count: `lower`, and for a midpoint `upper`.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from . import Gradients, Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    splits_evenly = kernels.options.get("splits_evenly", False)
    is_midpoint = kernels.options.get("method") == "midpoint"
    lower_median, higher_median = (
        kernels("Median", method="lower"),
        kernels("Median", method="higher"),
    )
    scatter, spread = kernels("MedianScatter"), kernels("MedianSpread")

    def median(x: Tensor, out: tuple[Tensor, Tensor], dout: tuple[Tensor, Tensor]) -> Gradients:
        if not ops.is_floating_point(x):
            return (None,)
        if splits_evenly and is_midpoint:
            return (spread(x, dout[0], lower_median(x)[0], higher_median(x)[0]),)
        if splits_evenly:
            return (spread(x, dout[0], out[0]),)
        if is_midpoint:
            return (scatter(x, dout[0], out[1], higher_median(x)[1]),)
        return (scatter(x, dout[0], out[1]),)

    def transposed_by(name: str) -> Rule:
        transpose = kernels(name)

        def rule(
            x: Tensor, dy: Tensor, lower: Tensor, upper: Any, out: Tensor, dout: Tensor
        ) -> Gradients:
            return None, transpose(x, dout, lower, upper), None, None

        return Rule(rule)

    return {
        "Median": Rule(median, reads_out=True),
        "KthValue": Rule(median, reads_out=True),
        "MedianScatter": transposed_by("MedianGather"),
        "MedianGather": transposed_by("MedianScatter"),
        "MedianSpread": transposed_by("MedianAverage"),
        "MedianAverage": transposed_by("MedianSpread"),
    }
