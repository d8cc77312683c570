"""Gradients of out = x @ weight.T + bias. The three products are each other's gradients."""

from __future__ import annotations

from mindspore import Tensor

from . import Gradients, Kernels, Rule, bias_add


def rules(kernels: Kernels) -> dict[str, Rule]:
    wanted = kernels.wanted
    product = kernels("Dense")
    input_grad = kernels("DenseInputGrad")
    weight_grad = kernels("DenseWeightGrad")
    bias_grad = kernels("BiasAddGrad", data_format="NHWC")

    def dense(
        x: Tensor, weight: Tensor, bias: Tensor | None, out: Tensor, dout: Tensor
    ) -> Gradients:
        dx = input_grad(dout, weight) if wanted[0] else None
        dweight = weight_grad(dout, x) if wanted[1] else None
        return dx, dweight, bias_grad(dout) if wanted[2] else None

    def of_input_grad(dy: Tensor, weight: Tensor, dx: Tensor, dout: Tensor) -> Gradients:
        ddy = product(dout, weight) if wanted[0] else None
        return ddy, weight_grad(dy, dout) if wanted[1] else None

    def of_weight_grad(dy: Tensor, x: Tensor, dweight: Tensor, dout: Tensor) -> Gradients:
        ddy = product(x, dout) if wanted[0] else None
        return ddy, input_grad(dy, dout) if wanted[1] else None

    return {
        **bias_add.rules(kernels),
        "Dense": Rule(dense, has_separate_kernels=True),
        "DenseInputGrad": Rule(of_input_grad),
        "DenseWeightGrad": Rule(of_weight_grad),
    }
