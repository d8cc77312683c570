"""The CPU's kernel for the supplied hardtanh and relu6, on float32 and float64."""

from __future__ import annotations

from mindspore import Tensor

from .._mindspore.state import takes_exact_floats
from .._runtime.call import Operator
from .._runtime.launch import launcher
from .._runtime.scalars import float_operand
from ..bprop.hardtanh import rules

_NAME = "hardtanh"
launch = launcher(Operator(rules), follows_to_float=False)


@takes_exact_floats
def clamp(x: Tensor, min_val: float, max_val: float) -> Tensor:
    low, high = float_operand(_NAME, "min_val", min_val), float_operand(_NAME, "max_val", max_val)
    return launch("Hardtanh", _NAME, {}, x, low, high)
