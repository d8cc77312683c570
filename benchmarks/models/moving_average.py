"""The moving average of all the parameters of mindcv's ResNet-50."""

from __future__ import annotations

from typing import Any

import numpy as np

from .job import Job, Step, Weights, with_seeded_weights

_DECAY = 0.999


def resnet(ours: bool) -> Any:
    from mindcv.models import resnet50

    return with_seeded_weights(resnet50())


def as_result(parameter: Any) -> Any:
    """A copy to wait for after an update. A wait for the Parameter itself would spin on a core."""
    return (parameter + parameter) / 2


def _update(net: Any, ours: bool, jit: bool) -> Step:
    import mindspore as ms
    from mindspore import ops

    import ms_ops

    values = ms.ParameterTuple(net.get_parameters())
    averages = values.clone("average", init="zeros")

    def with_ours() -> ms.Tensor:
        ms_ops.moving_average_(averages, values, _DECAY)
        return as_result(averages[-1])

    def with_built_ins() -> ms.Tensor:
        for average, value in zip(averages, values):
            ops.assign(average, average * _DECAY + value * (1 - _DECAY))
        return as_result(averages[-1])

    update = with_ours if ours else with_built_ins
    run = ms.jit(update) if jit else update
    return lambda: [run().asnumpy()]


def _torch_update(weights: Weights) -> Step:
    import torch
    from torch.optim.swa_utils import get_ema_multi_avg_fn

    values = list(map(torch.tensor, weights.values()))
    averages, update = list(map(torch.zeros_like, values)), get_ema_multi_avg_fn(_DECAY)

    def step() -> list[np.ndarray]:
        update(averages, values, 0)
        return [averages[-1].numpy()]

    return step


JOBS = [Job("ResNet-50, moving average", resnet, _update, _torch_update)]
