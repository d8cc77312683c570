"""One nn.Dense, switched with `convert`."""

from __future__ import annotations

from functools import partial
from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

import ms_ops

from .job import Job, Step, random_tensor, with_seeded_weights

# Rows, inputs and outputs.
_SHAPES = ((1576, 192, 768), (1024, 2048, 2048), (64, 784, 128), (1, 4096, 4096), (100_000, 3, 64))


def _step(shape: tuple[int, int, int], has_gradients: bool, ours: bool, jit: bool) -> Step:
    rows, depth, width = shape
    layer = with_seeded_weights(nn.Dense(depth, width))
    layer = ms_ops.convert(layer) if ours else layer
    operands = random_tensor(rows, depth), random_tensor(rows, width, seed=1)
    differentiate = ops.GradOperation(get_all=True, get_by_list=True, sens_param=True)
    gradients = differentiate(layer, ms.ParameterTuple(layer.trainable_params()))

    def forward(x: Tensor, dout: Tensor) -> Any:
        return (layer(x),)

    def backward(x: Tensor, dout: Tensor) -> Any:
        by_input, by_parameters = gradients(x, dout)
        return by_input + by_parameters

    function = backward if has_gradients else forward
    run = ms.jit(function) if jit else function
    return lambda: [each.asnumpy() for each in reversed(run(*operands))]


JOBS = [
    Job(f"{shape[0]}x{shape[1]} to {shape[2]}, {label}", partial(_step, shape, has_gradients))
    for shape in _SHAPES
    for has_gradients, label in ((False, "forward"), (True, "gradients"))
]
