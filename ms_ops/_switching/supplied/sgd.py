"""mint's SGD. MindSpore's keeps to its first learning rate, whatever a scheduler says, and in
release 2.7.2 takes no step in a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore as ms
from mindspore import Tensor

from ..._runtime.launch import cast
from .common import scaled
from .table import TABLE, Supplied
from .writing import store


def _undamped(dampening: float, earlier_steps: Tensor) -> Tensor:
    """The share of a gradient that enters the momentum, which in the first step is all of it."""
    return 1 - scaled(cast(earlier_steps > 0, ms.float64), dampening)


def step(self: Any, gradients: Sequence[Tensor]) -> bool:
    for number, group in enumerate(self.param_groups):
        momentum = group["momentum"]
        undamped = _undamped(group["dampening"], self.step_t) if group["dampening"] else 1
        for i in range(self.group_start_id[number], self.group_start_id[number + 1]):
            weight, velocity = self.parameters[i], self.momentum_buf[i]
            change = -gradients[i] if group["maximize"] else gradients[i]
            if group["weight_decay"]:
                change = change + scaled(weight, group["weight_decay"])
            if momentum:
                moved = scaled(velocity, momentum) + scaled(change, undamped)
                store(velocity, moved)
                change = change + scaled(moved, momentum) if group["nesterov"] else moved
            store(weight, weight - scaled(change, group["lr"]))
    store(self.step_t, self.step_t + 1)
    return True


TABLE.append(Supplied("mint.optim.SGD.construct", step, partly=False))
