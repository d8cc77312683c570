"""A conversion's gradient is its result's, which then gets the operand's type like any other."""

from __future__ import annotations

from mindspore import Tensor

from . import Kernels, Rule


def _pass_through(x: Tensor, out: Tensor, dout: Tensor) -> tuple[Tensor]:
    return (dout,)


def rules(kernels: Kernels) -> dict[str, Rule]:
    names = ("CastToFloat16", "CastToBFloat16", "CastToFloat32", "CastToFloat64")
    return dict.fromkeys(names, Rule(_pass_through, reads_operands=False))
