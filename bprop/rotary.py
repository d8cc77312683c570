"""Gradients of rotary embedding, which is linear in its input and in its pair of tables."""

from __future__ import annotations

from mindspore import Tensor

from . import Gradients, Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    wants_tables = any(kernels.wanted[1:3])
    rotate, of_tables = kernels("Rotary"), kernels("RotaryTablesGrad")
    rotate_back = kernels("Rotary", is_transposed=not kernels.options["is_transposed"])

    def of_rotary(x: Tensor, cos: Tensor, sin: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        dcos, dsin = of_tables(x, cos, sin, dout) if wants_tables else (None, None)
        return rotate_back(dout, cos, sin), dcos, dsin

    def of_tables_gradient(
        x: Tensor, cos: Tensor, sin: Tensor, dy: Tensor, out: Gradients, dout: Gradients
    ) -> Gradients:
        return rotate_back(dy, dout[0], dout[1]), None, None, rotate(x, dout[0], dout[1])

    return {"Rotary": Rule(of_rotary), "RotaryTablesGrad": Rule(of_tables_gradient)}
