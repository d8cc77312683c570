"""Gradients of out = f(x + bias)."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from .._runtime.launch import cast, zeros_like
from . import Kernels, Rule

Gradients = tuple[Any, ...]


def rules(kernels: Kernels) -> dict[str, Rule]:
    has_activation = kernels.options.get("activation") is not None
    order = kernels.options.get("order", 0)
    wants_bias = kernels.wanted[-1]
    add = kernels("BiasAdd", activation=None, order=0)
    sum_by_channel = kernels("BiasAddGrad", activation=None, order=0)
    this_derivative = kernels("BiasActivationGrad")
    next_derivative = kernels("BiasActivationGrad", order=order + 1)

    def bias_add(x: Tensor, bias: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        if has_activation:
            return next_derivative(x, bias, dout)
        return dout, sum_by_channel(dout) if wants_bias else None

    def bias_add_grad(dy: Tensor, dbias: Tensor, dout: Tensor) -> Gradients:
        return (add(zeros_like(dy), dout),)

    def activation_grad(
        x: Tensor, bias: Tensor, dy: Tensor, out: Gradients, dout: Gradients
    ) -> Gradients:
        # dx = dy f'(x + bias) reaches the loss itself and through its sum. The steps run in the
        # bias's type, so that half types are rounded once.
        wide_x = cast(x, bias.dtype)
        ddx = add(cast(dout[0], bias.dtype), dout[1])
        by_x, by_bias = next_derivative(wide_x, bias, ddx * cast(dy, bias.dtype))
        return by_x, by_bias, this_derivative(wide_x, bias, ddx)[0]

    return {
        "BiasAdd": Rule(bias_add, reads_operands=has_activation),
        "BiasAddGrad": Rule(bias_add_grad),
        "BiasActivationGrad": Rule(activation_grad),
    }
