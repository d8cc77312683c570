"""Causal attention on 8,192 tokens with its gradients, for its peak memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from .job import Job, Step, Weights, random_array

#: The scores would take 256 MiB for each head.
_SHAPE = (1, 4, 8192, 64)


def _operands() -> list[np.ndarray]:
    return [random_array(*_SHAPE, seed=seed) for seed in range(4)]


def _gradients(net: Any, ours: bool, jit: bool) -> Step:
    import mindspore as ms

    import ms_ops

    def attend(query: ms.Tensor, key: ms.Tensor, value: ms.Tensor) -> ms.Tensor:
        return ms_ops.scaled_dot_product_attention(query, key, value, is_causal=True)

    def gradients(*given: ms.Tensor) -> Any:
        return ms.ops.GradOperation(get_all=True, sens_param=True)(attend)(*given)

    run, operands = ms.jit(gradients) if jit else gradients, list(map(ms.Tensor, _operands()))
    return lambda: [run(*operands)[0].asnumpy()]


def _torch_gradients(weights: Weights) -> Step:
    import torch

    *leaves, dout = (torch.tensor(each, requires_grad=True) for each in _operands())

    def step() -> list[np.ndarray]:
        out = torch.nn.functional.scaled_dot_product_attention(*leaves, is_causal=True)
        return [torch.autograd.grad(out, leaves, dout)[0].numpy()]

    return step


def _no_net(ours: bool) -> None:
    return None


_LABEL = "Causal attention of 4 heads of 64 on 8,192 tokens, with its gradients"
JOBS = [Job(_LABEL, _no_net, _gradients, _torch_gradients, has_built_ins=False)]
