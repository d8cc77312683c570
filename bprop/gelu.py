"""Gradients of out = gelu(x). Each derivative's gradient is the next one."""

from __future__ import annotations

from mindspore import Tensor

from . import Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    widened = kernels.widened
    wanted = kernels.wanted
    this_derivative = kernels("GeluGrad")
    next_derivative = kernels("GeluGrad", order=kernels.options.get("order", 0) + 1)

    def gelu(x: Tensor, out: Tensor, dout: Tensor) -> tuple[Tensor]:
        return (next_derivative(x, dout),)

    def gelu_grad(x: Tensor, dy: Tensor, out: Tensor, dout: Tensor) -> tuple[Tensor | None, ...]:
        dx = next_derivative(widened(x), widened(dout) * widened(dy)) if wanted[0] else None
        return dx, this_derivative(x, dout) if wanted[1] else None

    return {"Gelu": Rule(gelu), "GeluGrad": Rule(gelu_grad)}
