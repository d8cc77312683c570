"""A small network with every operator and layer in it, written as a user would."""

import mindspore as ms
import numpy as np
from mindspore import nn, ops

import ms_ops

ANY_BATCH = [None, 3, 4, 5, 6]


class Network(nn.Cell):
    def __init__(self):
        super().__init__()
        self.grid = ms.Parameter(ops.zeros((1, 4, 4, 2)), name="grid")
        self.bias = ms.Parameter(ops.zeros(4), name="bias")
        self.conv2d = ms_ops.nn.IntegratedConv2d(2, 3)
        self.blend = ms_ops.nn.WeightedSum(2)
        self.conv1d = ms_ops.nn.IntegratedConv1d(1, 5)
        self.dense = ms_ops.nn.Dense(16, 3, activation="gelu")
        rng = np.random.default_rng(0)
        for weight in self.get_parameters():
            weight.set_data(ms.Tensor(rng.uniform(-0.5, 0.7, weight.shape), ms.float32))

    def construct(self, frames):
        image = ms_ops.median(frames, 1)[0]
        features = ms_ops.bias_add(ms_ops.grid_sample(image, self.grid), self.bias, "NCHW", "silu")
        blended = self.blend([self.conv2d(features), features[:, :2]])
        return self.dense(self.conv1d(blended.reshape(-1, 2, 16)).reshape(-1, 16))


def frames(batch):
    """The first rows are the same whatever the batch."""
    return ms.Tensor(np.random.default_rng(1).standard_normal((batch, 3, 4, 5, 6)), ms.float32)


def loss_gradients(net):
    """A function from frames to the gradients of the mean square of the output."""

    def loss(x):
        return ops.square(net(x).float()).mean()

    return ms.grad(loss, None, net.trainable_params())
