"""The gradient of a clamp passes dout on inside the limits, and so does that gradient's."""

from __future__ import annotations

from mindspore import Tensor

from . import Gradients, Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    hardtanh = kernels("Hardtanh")

    def of_hardtanh(
        x: Tensor, low: Tensor, high: Tensor, dy: Tensor | None, out: Tensor, dout: Tensor
    ) -> Gradients:
        passed = hardtanh(x, low, high, dout)
        return (passed, None, None, None) if dy is None else (None, None, None, passed)

    return {"Hardtanh": Rule(of_hardtanh)}
