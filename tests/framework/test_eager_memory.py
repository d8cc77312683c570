"""Our eager calls keep no memory, where MindSpore keeps none of its own."""

import os

import mindspore as ms
from mindspore import ops

import ms_ops
from tests.harness.framework import resident_megabytes, run_python


def _growth_in_megabytes(calls):
    """MindSpore leaks with each gradient that it fills with ones, so `sens` is given."""
    frames, grid = ops.ones((2, 3, 4, 5, 6)), ops.zeros((1, 5, 6, 2))
    bias, mix, dout = ops.ones(4), ops.ones(2), ops.ones((2, 2, 5, 6))
    pos_add, pos_mul = ops.zeros((2, 3, 3)), ops.ones((2, 3, 3))

    def function(frames):
        image = ms_ops.median(frames, 1)[0]
        features = ms_ops.bias_add(ms_ops.grid_sample(image, grid), bias, "NCHW", "silu")
        return ms_ops.integrated_conv(ms_ops.weighted_sum([features, image], mix), pos_add, pos_mul)

    # A live graph would keep what each eager gradient adds to a primitive that they share.
    graph = ms.jit(ops.GradOperation(sens_param=True)(function))
    graph(frames, dout).asnumpy()
    gradient, resident = ops.GradOperation(sens_param=True)(function), []
    for count in (300, calls):
        for _ in range(count):
            gradient(frames, dout).asnumpy()
        resident.append(resident_megabytes())
    return resident[1] - resident[0]


def test_memory_is_flat_over_eager_gradients():
    # In a new process, whose heap has no free space that would hide a leak.
    run = run_python("-m", "tests.framework.test_eager_memory")
    assert run.returncode == 0, run.stderr
    assert float(run.stdout.split()[-1]) < 0.5


if __name__ == "__main__":
    ms.set_device("CPU")
    print(_growth_in_megabytes(10_000 if "MS_OPS_TEST_LONG" in os.environ else 1000))
