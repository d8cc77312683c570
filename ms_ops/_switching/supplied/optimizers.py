"""mint's AdamW. Its Adam and SGD need only the in-place methods."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ..._runtime.launch import widened
from .common import like, number, scaled
from .table import supplies
from .writing import moving_average, store


@supplies("mint.optim.AdamW.construct")
def _adamw(self: Any, gradients: Sequence[Tensor]) -> bool:
    # MindSpore's counter starts at -1.
    steps = self.state_step.double().reshape(()) + 2
    store(self.state_step, self.state_step + 1)
    for group_id, group in enumerate(self.param_groups):
        beta1, beta2 = group["betas"]
        rate = number(group["lr"], ms.float64)
        kept = 1 - scaled(rate, group["weight_decay"])
        step_size = rate / (1 - ops.pow(number(beta1, ms.float64), steps))
        square_scale = 1 / (1 - ops.pow(number(beta2, ms.float64), steps))
        first = self.group_start_id[group_id]
        for i in range(first, self.group_start_id[group_id + 1]):
            x = widened(self.parameters[i])
            slope = like(-gradients[i] if group["maximize"] else gradients[i], x)
            mean = moving_average(self.exp_avg[i], slope, beta1)
            mean_square = moving_average(self.exp_avg_sq[i], slope * slope, beta2)
            if group["amsgrad"]:
                largest = group["max_exp_avg_sq"][i - first]
                mean_square = ops.maximum(like(largest, x), mean_square)
                store(largest, mean_square)
            root = ops.sqrt(scaled(mean_square, square_scale)) + number(group["eps"], x.dtype)
            store(self.parameters[i], scaled(x, kept) - scaled(mean / root, step_size))
    return True
