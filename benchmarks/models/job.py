"""What a model supplies to the benchmark."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn

#: Runs once, waits for the end, and gives results that must not depend on who computed them.
Step = Callable[[], Sequence[np.ndarray]]


class Job(NamedTuple):
    label: str
    #: From whether to use ms_ops, and whether to use jit.
    make_step: Callable[[bool, bool], Step]
    #: The relative L2 error by which each result may differ.
    tolerance: float = 1e-3


def random_tensor(*shape: int, seed: int = 0) -> Tensor:
    return Tensor(np.random.default_rng(seed).standard_normal(shape, np.float32))


def with_seeded_weights(net: nn.Cell) -> nn.Cell:
    """The same in every copy of a model. Vectors keep their constant initial values plus noise."""
    for seed, parameter in enumerate(net.get_parameters()):
        noise = 0.02 * random_tensor(*parameter.shape, seed=seed).asnumpy()
        is_scale = parameter.name.endswith(("gamma", "norm.weight", "variance"))
        parameter.set_data(Tensor(noise + is_scale, parameter.dtype))
    return net


def training_step(net: nn.Cell, loss: Callable[[], Tensor], jit: bool) -> Step:
    """The loss, all gradients and an update by SGD with momentum."""
    net.set_train()
    optimizer = nn.Momentum(net.trainable_params(), 1e-4, 0.9)
    differentiate = ms.value_and_grad(loss, None, optimizer.parameters)

    def step() -> Any:
        value, gradients = differentiate()
        optimizer(gradients)
        return (value,) + gradients

    run = ms.jit(step) if jit else step

    def run_and_wait() -> list[np.ndarray]:
        results = run()
        optimizer.parameters[-1].asnumpy()
        return [each.asnumpy() for each in results]

    return run_and_wait
