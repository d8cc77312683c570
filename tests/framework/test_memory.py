"""Our calls keep no memory, where MindSpore keeps none of its own."""

import sys

import mindspore as ms
import pytest
from mindspore import nn, ops

import ms_ops
from tests.harness.framework import resident_megabytes, run_python
from tests.harness.network import Network, frames


def _eager_growth_in_megabytes(calls):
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
    gradient, resident = ops.GradOperation(sens_param=True)(function), []
    for count in (300, calls):
        for _ in range(count):
            gradient(burst, dout).asnumpy()
        resident.append(resident_megabytes())
    return resident[1] - resident[0]


def _training_growth_in_megabytes(steps):
    ms.set_context(mode=ms.GRAPH_MODE)
    net, x, target = Network(), frames(2), ops.zeros((2, 3))
    loss = nn.WithLossCell(net, nn.MSELoss())
    step, resident = nn.TrainOneStepCell(loss, nn.SGD(net.trainable_params(), 1e-3)), []
    for count in (1000, steps):
        for _ in range(count):
            step(x, target).asnumpy()
        resident.append(resident_megabytes())
    return resident[1] - resident[0]


@pytest.mark.cpu_only
@pytest.mark.parametrize(("way", "steps"), [("eager", 2000), ("graph", 10_000)])
def test_memory_is_flat(way, steps):
    """Half a megabyte is 260 bytes for each eager gradient, and 52 for each step of the graph."""
    # In a new process, whose heap has no free space that would hide a leak.
    run = run_python("-m", "tests.framework.test_memory", way, steps)
    assert run.returncode == 0, run.stderr
    assert float(run.stdout.split()[-1]) < 0.5


if __name__ == "__main__":
    ms.set_device("CPU")
    measure = {"eager": _eager_growth_in_megabytes, "graph": _training_growth_in_megabytes}
    print(measure[sys.argv[1]](int(sys.argv[2])))
