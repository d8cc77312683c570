"""The network and its training step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

import ms_ops

from .data import CANVAS

GLIMPSE, CHANNELS = 12, 16


class Straightener(nn.Cell):
    """A spatial transformer: it looks at the digit, then samples it upright and centred."""

    def __init__(self) -> None:
        super().__init__()
        self.pool = nn.AvgPool2d(2, 2)
        self.hidden = ms_ops.nn.Dense((CANVAS // 2) ** 2, 64, activation="relu")
        zoom = Tensor([0.7, 0, 0, 0, 0.7, 0], ms.float32)
        self.affine = ms_ops.nn.Dense(64, 6, weight_init="zeros", bias_init=zoom)
        # Multiplies the affine map's six numbers to give the (x, y) of every output pixel.
        y, x = (np.indices((GLIMPSE, GLIMPSE)).reshape(2, -1) * 2 + 1) / GLIMPSE - 1
        points = np.stack([x, y, np.ones_like(x)])
        self.to_grid = Tensor(
            np.einsum("ab,kp->akpb", np.eye(2), points).reshape(6, -1), ms.float32
        )

    def construct(self, image: Tensor) -> Tensor:
        affine = self.affine(self.hidden(ops.flatten(self.pool(image))))
        grid = ops.matmul(affine, self.to_grid).reshape(-1, GLIMPSE, GLIMPSE, 2)
        return ms_ops.grid_sample(image, grid)


class Reader(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.straighten = Straightener()
        self.conv = nn.Conv2d(1, 2 * CHANNELS, 3)
        self.conv_bias = ms.Parameter(ops.zeros(2 * CHANNELS), name="conv_bias")
        self.integrated = ms_ops.nn.IntegratedConv2d(CHANNELS, 3)
        self.blend = ms_ops.nn.WeightedSum(2)
        self.pool = nn.MaxPool2d(2, 2)
        self.hidden = ms_ops.nn.Dense(CHANNELS * (GLIMPSE // 2) ** 2, 64, activation="relu")
        self.scores = ms_ops.nn.Dense(64, 10)

    def denoise(self, frames: Tensor) -> Tensor:
        return ms_ops.median(frames, 1, True)[0]

    def construct(self, frames: Tensor) -> Tensor:
        upright = self.straighten(self.denoise(frames))
        features = ms_ops.bias_add(self.conv(upright), self.conv_bias)
        blended = self.blend([self.integrated(features), ops.relu(features[:, :CHANNELS])])
        return self.scores(self.hidden(ops.flatten(self.pool(blended))))


def make_training_step(
    reader: Reader, steps: int, reduce_gradients: Callable[[Any], Any] | None = None
) -> nn.Cell:
    """Adam with cosine decay; slower for the transformer, which can lose the digit for good."""

    def decay(start: float) -> Tensor:
        return Tensor(start * (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2, ms.float32)

    weights = reader.trainable_params()
    slow = [each for each in weights if each.name.startswith("straighten.")]
    fast = [each for each in weights if not each.name.startswith("straighten.")]
    groups = [{"params": slow, "lr": decay(2e-3)}, {"params": fast, "lr": decay(1e-2)}]
    loss = nn.WithLossCell(reader, nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean"))
    return _TrainingStep(loss, nn.Adam(groups), reduce_gradients).set_train()


class _TrainingStep(nn.Cell):
    def __init__(self, loss: nn.Cell, optimiser: nn.Optimizer, reduce_gradients: Any) -> None:
        super().__init__(auto_prefix=False)
        self.loss, self.optimiser, self.reduce_gradients = loss, optimiser, reduce_gradients
        self.differentiate = ms.value_and_grad(loss, None, optimiser.parameters)

    def construct(self, frames: Tensor, labels: Tensor) -> Tensor:
        loss, gradients = self.differentiate(frames, labels)
        if self.reduce_gradients is not None:
            gradients = self.reduce_gradients(gradients)
        self.optimiser(gradients)
        return loss
