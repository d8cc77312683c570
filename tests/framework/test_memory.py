"""Our calls keep no memory, where MindSpore keeps none of its own."""

import sys

import mindspore as ms
import numpy as np
import pytest
from mindspore import nn, ops

import ms_ops
from tests.harness.framework import resident_megabytes, run_python
from tests.harness.network import Network, frames


def _eager_step():
    """MindSpore leaks with each gradient that it fills with ones, so `sens` is given."""
    burst, grid = ops.ones((2, 3, 4, 5, 6)), ops.zeros((1, 5, 6, 2))
    bias, mix, dout = ops.ones(4), ops.ones(2), ops.ones((2, 2, 5, 6))
    pos_add, pos_mul = ops.zeros((2, 3, 3)), ops.ones((2, 3, 3))

    def function(burst):
        image = ms_ops.median(burst, 1)[0]
        features = ms_ops.bias_add(ms_ops.grid_sample(image, grid), bias, "NCHW", "silu")
        return ms_ops.integrated_conv(ms_ops.weighted_sum([features, image], mix), pos_add, pos_mul)

    # A live graph would keep what each eager gradient adds to a primitive that they share.
    graph = ms.jit(ops.GradOperation(sens_param=True)(function))
    graph(burst, dout).asnumpy()
    gradient = ops.GradOperation(sens_param=True)(function)
    return lambda keep=graph: gradient(burst, dout)


def _training_step():
    ms.set_context(mode=ms.GRAPH_MODE)
    net, x, target = Network(), frames(2), ops.zeros((2, 3))
    loss = nn.WithLossCell(net, nn.MSELoss())
    step = nn.TrainOneStepCell(loss, nn.SGD(net.trainable_params(), 1e-3))
    return lambda: step(x, target)


def _bytes_per_step(step, steps):
    """In each of several runs. A leak shows in all of them, and a pool that grows once does not."""
    resident = []
    for _ in range(5):
        for _ in range(steps):
            step().asnumpy()
        resident.append(resident_megabytes() * 2**20)
    return np.diff(resident) / steps


# With none of our code too, MindSpore loses one small Python object for each node of an eager tape.
_LOST_BY_EIGHT_NODES = 8 * 72


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("way", "steps", "most"), [("eager", 300, _LOST_BY_EIGHT_NODES + 150), ("graph", 1500, 40)]
)
def test_memory_is_flat(way, steps, most):
    # In a new process, whose heap has no free space that would hide a leak.
    run = run_python("-m", "tests.framework.test_memory", way, steps)
    assert run.returncode == 0, run.stderr
    assert sorted(map(float, run.stdout.splitlines()[-1].split()))[1] < most


if __name__ == "__main__":
    ms.set_device("CPU")
    make_step = {"eager": _eager_step, "graph": _training_step}[sys.argv[1]]
    print(*_bytes_per_step(make_step(), int(sys.argv[2])))
