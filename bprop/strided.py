"""Gradients of arithmetic that broadcasts, and of the sum that undoes a broadcast."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from mindspore import Tensor, ops

from . import Gradients, Kernels, Rule


@functools.lru_cache(maxsize=256)
def sizes_operand(shape: tuple[int, ...], dtype: Any) -> Tensor:
    """Tells a kernel its result's shape and type."""
    return Tensor(np.empty((0, *shape), np.float32), dtype)


def rules(kernels: Kernels) -> dict[str, Rule]:
    operation, wanted = kernels.options.get("operation"), kernels.wanted
    add, subtract, multiply, divide = (
        kernels("Arithmetic", operation=each) for each in ("add", "subtract", "multiply", "divide")
    )
    sum_to_shape = kernels("SumToShape")

    def summed(gradient: Tensor, operand: Tensor) -> Tensor:
        if gradient.shape == operand.shape:
            return gradient
        return sum_to_shape(gradient, sizes_operand(operand.shape, operand.dtype))

    def of_arithmetic(x: Tensor, other: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        if operation == "multiply":
            dx = summed(multiply(dout, other), x) if wanted[0] else None
            return dx, summed(multiply(dout, x), other) if wanted[1] else None
        slope = divide(dout, other) if operation == "divide" else dout
        dx = summed(slope, x) if wanted[0] else None
        if not wanted[1]:
            return dx, None
        if operation == "divide":
            dother = divide(summed(multiply(slope, x), other), other)
        else:
            dother = summed(dout, other)
        return dx, dother if operation == "add" else subtract(ops.zeros((), dout.dtype), dother)

    def of_sum(x: Tensor, sizes: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        return add(ops.zeros(x.shape, x.dtype), dout), None

    # Each factor is read for the other's gradient, and a divisor for both.
    is_read = (wanted[1], wanted[0] or operation == "divide")
    unread = tuple(index for index in range(2) if not is_read[index])
    is_product = operation in ("multiply", "divide")
    return {
        "Arithmetic": Rule(of_arithmetic, reads_operands=is_product, unread_operands=unread),
        "SumToShape": Rule(of_sum, reads_operands=False),
    }
