"""A step of AdamW on all the parameters of mindcv's ResNet-50, with gradients that are given."""

from __future__ import annotations

from typing import Any

import numpy as np

from .job import Job, Step, Weights, random_array
from .moving_average import as_result, resnet

_RATE, _EPS = 1e-6, 1e-8


def _update(net: Any, ours: bool, jit: bool) -> Step:
    import mindspore as ms

    import ms_ops

    optimizer = ms.nn.AdamWeightDecay(net.trainable_params(), _RATE, eps=_EPS, weight_decay=0.01)
    gradients = tuple(ms.Tensor(random_array(*each.shape)) for each in optimizer.parameters)
    if ours:
        ms_ops.convert(optimizer)

    def update(*given: ms.Tensor) -> ms.Tensor:
        optimizer(given)
        return as_result(optimizer.parameters[-1])

    run = ms.jit(update) if jit else update
    return lambda: [run(*gradients).asnumpy()]


def _torch_update(weights: Weights) -> Step:
    import torch

    parameters = [torch.tensor(x) for name, x in weights.items() if "moving_" not in name]
    for each in parameters:
        each.grad = torch.tensor(random_array(*each.shape))
    optimizer = torch.optim.AdamW(parameters, _RATE, eps=_EPS, fused=True)

    def step() -> list[np.ndarray]:
        optimizer.step()
        return [parameters[-1].numpy()]

    return step


JOBS = [Job("ResNet-50, AdamW", resnet, _update, _torch_update)]
