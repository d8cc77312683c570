"""Gradients of the median filter, which near any point copies each pixel from one source."""

from __future__ import annotations

from mindspore import Tensor, ops

from . import Gradients, Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    find_sources, scatter = kernels("MedianFilterSources"), kernels("MedianFilterScatter")

    def median_filter(x: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        return (scatter(dout, find_sources(x, out)) if ops.is_floating_point(x) else None,)

    def constant(x: Tensor, y: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        return None, None

    def transposed_by(name: str) -> Rule:
        transpose = kernels(name)

        def rule(gradient: Tensor, sources: Tensor, out: Tensor, dout: Tensor) -> Gradients:
            return transpose(dout, sources), None

        return Rule(rule)

    return {
        "MedianFilter": Rule(median_filter, reads_out=True),
        "MedianFilterSources": Rule(constant, reads_operands=False),
        "MedianFilterScatter": transposed_by("MedianFilterGather"),
        "MedianFilterGather": transposed_by("MedianFilterScatter"),
    }
