"""What only MindSpore's GPU target can show."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import nn, ops

import ms_ops
from tests.harness.arrays import assert_close
from tests.harness.framework import TARGET, Net, array, run_python, tensor
from tests.harness.network import Network, frames
from tests.virtual_gpu import card
from tools import virtual_card

pytestmark = pytest.mark.skipif(TARGET != "GPU", reason="runs on the GPU target")
virtual_only = pytest.mark.skipif(not card.IS_MINDSPORES_GPU, reason="asks the virtual GPU")

X, BIAS = np.arange(12.0).reshape(3, 4), np.arange(4.0)


@pytest.mark.usefixtures("mode")
def test_constants_are_not_folded_on_the_host():
    x, bias = tensor(X), tensor(BIAS)

    def call():
        return ms_ops.bias_add(x, bias) + 1

    assert_close(array(Net(call)()), X + BIAS + 1)


@pytest.mark.usefixtures("mode")
def test_between_operators_that_run_on_the_host():
    negate = ops.Neg().set_device("CPU")

    def call(x, bias):
        return negate(ms_ops.bias_add(negate(x), negate(bias)))

    assert_close(array(Net(call)(tensor(X), tensor(BIAS))), X + BIAS)
    assert_close(array(ms.grad(Net(call), 1)(tensor(X), tensor(BIAS))), [3] * 4)


@pytest.mark.usefixtures("mode")
def test_an_operand_that_was_moved_to_the_host():
    moved = (tensor(X) * 1).move_to("CPU")
    assert_close(array(Net(ms_ops.bias_add)(moved, tensor(BIAS))), X + BIAS)


class _Average(nn.Cell):
    def __init__(self):
        super().__init__()
        self.value = ms.Parameter(tensor(X), name="value")

    def construct(self, x):
        return ms_ops.weighted_sum_([self.value, x], [0.5, 0.5])


@pytest.mark.usefixtures("mode")
def test_the_host_sees_each_write_in_place(tmp_path):
    net, expected, path = _Average(), X, str(tmp_path / "average.ckpt")
    for step in range(4):
        assert_close(array(net.value), expected)
        if step == 2:
            expected = -X
            net.value.set_data(tensor(expected))
        net(tensor(X * step))
        expected = (expected + X * step) / 2
        ms.save_checkpoint(net, path)
        assert_close(array(ms.load_checkpoint(path)["value"]), expected)


@virtual_only
def test_kernels_follow_the_current_stream():
    def stream_of_a_call():
        assert_close(array(ms_ops.bias_add(tensor(X), tensor(BIAS))), X + BIAS)
        return virtual_card.runtime().virtual_gpu_last_stream()

    default = stream_of_a_call()
    with ms.runtime.StreamCtx(ms.runtime.Stream()):
        assert stream_of_a_call() != default
    assert stream_of_a_call() == default


@virtual_only
def test_a_second_card():
    script = (
        "import mindspore as ms; ms.set_device('GPU', 1); import ms_ops.__main__ as m; m.main()"
    )
    run = run_python("-c", script)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "device target: GPU" in run.stdout


def test_eager_gradients_keep_no_device_memory():
    net, x, dout = Network(), frames(2), ops.ones((2, 16))
    # The backward pass of MindSpore's own MatMul keeps 6 KB each time.
    net.dense = nn.Identity()
    gradient = ops.GradOperation(get_by_list=True, sens_param=True)(net, net.trainable_params())
    allocated = []
    for _ in range(2):
        for _ in range(20):
            gradient(x, dout)[0].asnumpy()
        ms.runtime.synchronize()
        allocated.append(ms.runtime.memory_allocated())
    assert allocated[0] == allocated[1] > 0


@virtual_only
@pytest.mark.parametrize(
    ("release", "diagnosis"),
    [(None, "CUDA_HOME is not set"), ("", "has no bin/nvcc"), ("13.0", "is CUDA 13.0")],
    ids=["unset", "no-toolkit", "too-new"],
)
def test_the_self_check_explains_why_mindspore_found_no_gpu(
    release, diagnosis, tmp_path, monkeypatch
):
    monkeypatch.delenv("CUDA_HOME")
    if release is not None:
        monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    if release:
        nvcc = tmp_path / "bin" / "nvcc"
        nvcc.parent.mkdir()
        nvcc.write_text(
            f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.1'"
        )
        nvcc.chmod(0o755)
    silent = run_python("-m", "ms_ops")
    assert "device target: CPU" in silent.stdout and diagnosis in silent.stdout
    asked = run_python("-m", "ms_ops", "--device=GPU")
    assert asked.returncode != 0 and diagnosis in asked.stderr
