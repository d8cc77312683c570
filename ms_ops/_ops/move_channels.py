"""Between (N, C, *) and (N, *, C), for the adapters. MindSpore's own copy is many times slower."""

from __future__ import annotations

from mindspore import Tensor

from .._runtime.call import Operator
from .._runtime.launch import launcher
from ..bprop.move_channels import rules

launch = launcher(Operator(rules), follows_to_float=False)


def channels_last(x: Tensor) -> Tensor:
    return launch("MoveChannels", "move_channels", {"to_last": True}, x)


def channels_first(x: Tensor) -> Tensor:
    return launch("MoveChannels", "move_channels", {"to_last": False}, x)
