"""The moving average of all the parameters of mindcv's ResNet-50."""

from __future__ import annotations

import mindspore as ms
import numpy as np
from mindspore import ops

import ms_ops

from .job import Job, Step, with_seeded_weights

_DECAY = 0.999


def _update(ours: bool, jit: bool) -> Step:
    from mindcv.models import resnet50

    values = ms.ParameterTuple(with_seeded_weights(resnet50()).get_parameters())
    averages = values.clone("average", init="zeros")

    def with_ours() -> None:
        ms_ops.moving_average_(averages, values, _DECAY)

    def with_built_ins() -> None:
        for average, value in zip(averages, values):
            ops.assign(average, average * _DECAY + value * (1 - _DECAY))

    update = with_ours if ours else with_built_ins
    run = ms.jit(update) if jit else update

    def step() -> list[np.ndarray]:
        run()
        return [averages[-1].asnumpy()]

    return step


JOBS = [Job("ResNet-50, moving average", _update)]
