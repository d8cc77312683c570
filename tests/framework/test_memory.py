"""Our calls keep no memory, beyond what MindSpore keeps for such a step without them."""

import ctypes
import gc
import json
import sys

import mindspore as ms
import numpy as np
import pytest
from mindspore import nn, ops

import ms_ops
from ms_ops._mindspore.autograd import Function
from tests.harness.framework import run_python
from tests.harness.network import Network, frames

pytestmark = pytest.mark.cpu_only

# Bytes a step. If each of its five operators lost malloc's smallest block, that would be 160.
_MOST = {"eager": 80, "graph": 40}


def _gradient_step(function):
    """MindSpore leaks with each gradient that it fills with ones, so `sens` is given."""
    burst = ops.ones((2, 3, 4, 5, 6))
    dout = ops.ones_like(function(burst))
    gradient = ops.GradOperation(sens_param=True)(function)
    return lambda: gradient(burst, dout)


def _eager_steps():
    grid, bias, mix = ops.zeros((1, 5, 6, 2)), ops.ones(4), ops.ones(2)
    pos_add, pos_mul = ops.zeros((2, 3, 3)), ops.ones((2, 3, 3))

    def ours(burst):
        image = ms_ops.median(burst, 1)[0]
        features = ms_ops.bias_add(ms_ops.grid_sample(image, grid), bias, "NCHW", "silu")
        return ms_ops.integrated_conv(ms_ops.weighted_sum([features, image], mix), pos_add, pos_mul)

    # A live graph would keep what each eager gradient adds to a primitive that they share.
    graph = ms.jit(ops.GradOperation(sens_param=True)(ours))
    graph(ops.ones((2, 3, 4, 5, 6)), ops.ones((2, 2, 5, 6))).asnumpy()
    step = _gradient_step(ours)
    return (lambda keep=graph: step()), _gradient_step(_eight_nodes)


class _Double(Function):
    @staticmethod
    def forward(node, x, *unused):
        node.unused = unused
        return x + x

    @staticmethod
    def backward(node, dout):
        return dout + dout, *node.unused


def _eight_nodes(x):
    """Our step's tape, four nodes of which are grid_sample's, on built-ins. With each, MindSpore
    loses an object that grows with the arguments. Its own five operators lose three times as much,
    and would hide our leaks."""
    for arguments in (2, 4, 4, 2, 3, 3, 4, 4):
        x = _Double.apply(x, *[None] * (arguments - 1))
    return x


def _training_steps():
    def step_of(net):
        loss, x, target = nn.WithLossCell(net, nn.MSELoss()), frames(2), ops.zeros((2, 3))
        step = nn.TrainOneStepCell(loss, nn.SGD(net.trainable_params(), 1e-3))
        return lambda: step(x, target)

    ms.set_context(mode=ms.GRAPH_MODE)
    return step_of(Network()), step_of(nn.SequentialCell(nn.Flatten(), nn.Dense(360, 3)))


def _allocated_bytes():
    """Unlike the resident size, malloc's count does not depend on where its heap has gaps."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = type(
        "Counts", (ctypes.Structure,), {"_fields_": [("of", ctypes.c_int * 10)]}
    )
    mapped, in_heaps = np.take(mallinfo().of, (4, 7)).tolist()
    return mapped + in_heaps


def _bytes_per_step(step):
    """After some steps that fill the caches and the queues."""
    allocated = []
    for steps in (100, 600):
        for _ in range(steps):
            step().asnumpy()
        allocated.append(_allocated_bytes())
    return (allocated[1] - allocated[0]) / steps


def _with_a_leak(step, size):
    lost = []
    return lambda: lost.append(bytes(size)) or step()


@pytest.mark.slow
@pytest.mark.parametrize("way", _MOST)
def test_memory_is_flat(way):
    # In a new process, where Python's objects come from malloc too.
    run = run_python(
        "-m", "tests.framework.test_memory", way, PYTHONMALLOC="malloc", GLIBC_TUNABLES=""
    )
    assert run.returncode == 0, run.stderr
    shares = json.loads(run.stdout.splitlines()[-1])
    assert shares["ours"] < _MOST[way] < shares["with a planted leak"]


if __name__ == "__main__":
    ms.set_device("CPU")
    ms.device_context.cpu.op_tuning.threads_num(1)
    ours, built_in = {"eager": _eager_steps, "graph": _training_steps}[sys.argv[1]]()
    steps = {"ours": ours, "with a planted leak": _with_a_leak(ours, 2 * _MOST[sys.argv[1]])}
    baseline = _bytes_per_step(built_in)
    print(json.dumps({name: _bytes_per_step(step) - baseline for name, step in steps.items()}))
