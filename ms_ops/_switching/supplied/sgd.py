"""mint's SGD, on the releases where `Tensor.add_` in a graph leaves a Parameter as it was."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops
from packaging.version import Version

from .table import TABLE, Supplied


def step(self: Any, gradients: Sequence[Tensor]) -> bool:
    is_later_step = self.step_t > 0
    for number, group in enumerate(self.param_groups):
        momentum = group["momentum"]
        for i in range(self.group_start_id[number], self.group_start_id[number + 1]):
            weight, velocity = self.parameters[i], self.momentum_buf[i]
            change = -gradients[i] if group["maximize"] else gradients[i]
            if group["weight_decay"]:
                change = change + weight * group["weight_decay"]
            if momentum:
                carried = velocity * momentum + change * (1 - group["dampening"])
                moved = ops.where(is_later_step, carried, change)
                ops.assign(velocity, moved)
                change = change + moved * momentum if group["nesterov"] else moved
            ops.assign(weight, weight - change * group["lr_float"])
    ops.assign(self.step_t, self.step_t + 1)
    return True


if Version(ms.__version__) < Version("2.10"):
    TABLE.append(Supplied("mint.optim.SGD.construct", step, partly=False))
