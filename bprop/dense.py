"""Gradients of out = x @ weight.T + bias. The three products are each other's gradients."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from . import Kernels, Rule, bias_add

Gradients = tuple[Any, ...]


def rules(kernels: Kernels) -> dict[str, Rule]:
    wanted = kernels.wanted
    product = kernels("Dense")
    input_grad = kernels("DenseInputGrad")
    weight_grad = kernels("DenseWeightGrad")
    bias_grad = kernels("BiasAddGrad", data_format="NHWC")

    def without_bias(x: Tensor, weight: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        by_x = input_grad(dout, weight) if wanted[0] else None
        return by_x, weight_grad(dout, x) if wanted[1] else None

    def with_bias(x: Tensor, weight: Tensor, bias: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        return (*without_bias(x, weight, out, dout), bias_grad(dout) if wanted[2] else None)

    def of_input_grad(dy: Tensor, weight: Tensor, dx: Tensor, dout: Tensor) -> Gradients:
        by_dy = product(dout, weight) if wanted[0] else None
        return by_dy, weight_grad(dy, dout) if wanted[1] else None

    def of_weight_grad(dy: Tensor, x: Tensor, dweight: Tensor, dout: Tensor) -> Gradients:
        by_dy = product(x, dout) if wanted[0] else None
        return by_dy, input_grad(dy, dout) if wanted[1] else None

    return {
        **bias_add.rules(kernels),
        "Dense": Rule(with_bias if len(wanted) == 3 else without_bias, has_separate_kernels=True),
        "DenseInputGrad": Rule(of_input_grad),
        "DenseWeightGrad": Rule(of_weight_grad),
    }
