"""The gradient of moving the channels is moving them back."""

from __future__ import annotations

from mindspore import Tensor

from . import Gradients, Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    move_back = kernels("MoveChannels", to_last=not kernels.options["to_last"])

    def of_move(x: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        return (move_back(dout),)

    return {"MoveChannels": Rule(of_move, reads_operands=False)}
