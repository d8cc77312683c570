"""Gradients of out = f(x + bias)."""

from __future__ import annotations

from mindspore import Tensor

from . import Gradients, Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    cast, zeros_like = kernels.cast, kernels.zeros_like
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

    def bias_add_grad(dy: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        return (add(zeros_like(dy), dout),)

    def activation_grad(
        x: Tensor, bias: Tensor, dy: Tensor, out: Gradients, dout: Gradients
    ) -> Gradients:
        # dx = dy f'(x + bias) reaches the loss itself and through its sum. The steps run in the
        # bias's type, so that half types are rounded once.
        wide_x = cast(x, bias.dtype)
        ddx = add(cast(dout[0], bias.dtype), dout[1])
        dx, dbias = next_derivative(wide_x, bias, ddx * cast(dy, bias.dtype))
        return dx, dbias, this_derivative(wide_x, bias, ddx)[0]

    return {
        "BiasAdd": Rule(bias_add, reads_operands=has_activation),
        "BiasAddGrad": Rule(bias_add_grad),
        "BiasActivationGrad": Rule(activation_grad),
    }
