"""Gradients of out = conv(x, weight) + bias, and of its transpose.

The convolution and its two gradients are each other's gradients. A gradient kernel also takes the
operand whose gradient it gives, and reads only its shape.
"""

from __future__ import annotations

from mindspore import Tensor

from . import Gradients, Kernels, Rule, bias_add


def rules(kernels: Kernels) -> dict[str, Rule]:
    wanted = kernels.wanted
    conv = kernels("Conv")
    input_grad = kernels("ConvInputGrad")
    weight_grad = kernels("ConvWeightGrad")
    bias_grad = kernels("BiasAddGrad", data_format="NCHW")

    def of_conv(
        x: Tensor, weight: Tensor, bias: Tensor | None, out: Tensor, dout: Tensor
    ) -> Gradients:
        dx = input_grad(dout, weight, x) if wanted[0] else None
        dweight = weight_grad(dout, weight, x) if wanted[1] else None
        return dx, dweight, bias_grad(dout) if wanted[2] else None

    def of_input_grad(dy: Tensor, weight: Tensor, x: Tensor, dx: Tensor, dout: Tensor) -> Gradients:
        ddy = conv(dout, weight) if wanted[0] else None
        return ddy, weight_grad(dy, weight, dout) if wanted[1] else None, None

    def of_weight_grad(
        dy: Tensor, weight: Tensor, x: Tensor, dweight: Tensor, dout: Tensor
    ) -> Gradients:
        ddy = conv(x, dout) if wanted[0] else None
        return ddy, None, input_grad(dy, dout, x) if wanted[2] else None

    def of_transpose(
        x: Tensor, weight: Tensor, bias: Tensor | None, out: Tensor, dout: Tensor
    ) -> Gradients:
        dx, dweight, _ = of_input_grad(x, weight, out, out, dout)
        return dx, dweight, bias_grad(dout) if wanted[2] else None

    return {
        **bias_add.rules(kernels),
        "Conv": Rule(of_conv, has_separate_kernels=True),
        "ConvInputGrad": Rule(of_input_grad),
        "ConvWeightGrad": Rule(of_weight_grad),
        "ConvTranspose": Rule(of_transpose, has_separate_kernels=True),
    }
