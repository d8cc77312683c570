"""What a model supplies to the benchmark. Each side imports only its own framework."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

#: Runs once, waits for the end, and gives results that must not depend on who computed them. Of
#: PyTorch's, only the first is compared.
Step = Callable[[], Sequence[np.ndarray]]
#: By MindSpore's names.
Weights = dict[str, np.ndarray]

_LEARNING_RATE, _MOMENTUM = 1e-4, 0.9


class Job(NamedTuple):
    label: str
    #: From whether to use ms_ops, to a Cell with seeded weights.
    make_net: Callable[[bool], Any]
    #: From that, whether to use ms_ops, and whether to use jit.
    make_step: Callable[[Any, bool, bool], Step]
    make_torch_step: Callable[[Weights], Step]
    #: The relative L2 error by which each result may differ.
    tolerance: float = 1e-3
    #: False if MindSpore's built-ins cannot run it at all.
    has_built_ins: bool = True
    #: False if the model's own code does not compile.
    compiles: bool = True


def random_array(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def with_seeded_weights(net: Any) -> Any:
    """The same in every copy of a model. Vectors keep their constant initial values plus noise."""
    from mindspore import Tensor

    for seed, parameter in enumerate(net.get_parameters()):
        noise = 0.02 * random_array(*parameter.shape, seed=seed)
        is_scale = parameter.name.endswith(("gamma", "norm.weight", "variance"))
        parameter.set_data(Tensor(noise + is_scale, parameter.dtype))
    return net


def with_torch_weights(module: Any, weights: Weights) -> Any:
    """A norm's parameters have other names in PyTorch. All the rest must fit as they are."""
    import torch

    state = {
        name.replace(".gamma", ".weight").replace(".beta", ".bias"): torch.tensor(value)
        for name, value in weights.items()
    }
    module.load_state_dict(state)
    return module


def training_step(net: Any, loss: Callable[[], Any], jit: bool, optimizer: Any = None) -> Step:
    """The loss, all gradients and an update, by default of SGD with momentum."""
    import mindspore as ms

    net.set_train()
    if optimizer is None:
        optimizer = ms.nn.Momentum(net.trainable_params(), _LEARNING_RATE, _MOMENTUM)
    differentiate = ms.value_and_grad(loss, None, optimizer.parameters)

    def step() -> Any:
        value, gradients = differentiate()
        optimizer(gradients)
        return (value,) + gradients

    run = ms.jit(step) if jit else step

    def run_and_wait() -> list[np.ndarray]:
        results = run()
        # The first layer's gradient comes last. A wait for anything else would spin on a core.
        results[1].asnumpy()
        optimizer.parameters[-1].asnumpy()
        return [each.asnumpy() for each in results]

    return run_and_wait


def torch_training_step(module: Any, loss: Callable[[], Any], optimizer: Any = None) -> Step:
    import torch

    module.train()
    optimizer = optimizer or torch.optim.SGD(module.parameters(), _LEARNING_RATE, _MOMENTUM)

    def step() -> list[np.ndarray]:
        optimizer.zero_grad()
        value = loss()
        value.backward()
        optimizer.step()
        return [value.detach().numpy()]

    return step
