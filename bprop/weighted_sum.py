"""Gradients of out = sum of weights[i] * inputs[i], which is bilinear and closes on itself."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from . import Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    cast = kernels.cast
    grad_on_w = kernels.options.get("grad_on_w", False)
    combine = kernels("WeightedSum")
    distribute = kernels("WeightedSumGrad")
    # Only the weights' gradient reads the inputs.
    distribute_wanted = kernels("WeightedSumGrad", grad_on_w=grad_on_w and kernels.wanted[-1])

    def weighted_sum(*arguments: Tensor) -> tuple[Tensor, ...]:
        operands, dout = arguments[:-2], arguments[-1]
        return distribute_wanted(*(operands + (dout,)))

    def combine_unrounded(inputs: tuple[Tensor, ...], weights: Tensor) -> Tensor:
        return combine(*((cast(inputs[0], weights.dtype),) + inputs[1:] + (weights,)))

    def weighted_sum_grad(*arguments: Any) -> tuple[Tensor | None, ...]:
        # dinputs[i] = weights[i] dy and dweights[i] = <inputs[i], dy> get ddinputs and ddweights.
        inputs, weights, dy, dout = arguments[:-4], arguments[-4], arguments[-3], arguments[-1]
        ddinputs, ddweights = dout[:-1], dout[-1]
        if not grad_on_w:
            return (None,) * (len(inputs) + 1) + (combine(*(ddinputs + (weights,))),)
        ddy = combine_unrounded(ddinputs, weights) + combine_unrounded(inputs, ddweights)
        return distribute(*(ddinputs + (ddweights, dy))) + (ddy,)

    return {"WeightedSum": Rule(weighted_sum), "WeightedSumGrad": Rule(weighted_sum_grad)}
