"""Two local workers under MindSpore's msrun. Run as a script, this file is a worker."""

import os
import socket
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from mindspore import communication, nn, ops

from tests.harness.arrays import Array, assert_close
from tests.harness.framework import run_python
from tests.harness.network import Network, frames, loss_gradients

MODES = {"graph": ms.GRAPH_MODE, "pynative": ms.PYNATIVE_MODE}


class Step(nn.Cell):
    def __init__(self, workers):
        super().__init__()
        self.net, self.workers = Network(), workers
        self.gradients = loss_gradients(self.net)
        self.optimiser = nn.SGD(self.net.trainable_params(), 0.1)
        self.all_reduce = ops.AllReduce() if workers > 1 else ops.Identity()

    def construct(self, x):
        self.optimiser(tuple([self.all_reduce(each) / self.workers for each in self.gradients(x)]))
        return x


def trained_weights(rank, workers):
    step = Step(workers)
    for _ in range(3):
        step(ms.Tensor(frames(8).asnumpy()[rank::workers].copy()))
    return np.concatenate([each.asnumpy().ravel() for each in step.net.get_parameters()])


@pytest.mark.slow
def test_two_workers_match_one_process_on_the_joined_batch(tmp_path):
    if ms.get_context("device_target") != "CPU":
        pytest.skip("two workers would need two cards")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    workers = ["--worker_num=2", "--local_worker_num=2", "--join=True", f"--log_dir={tmp_path}"]
    address = ["--master_addr=127.0.0.1", f"--master_port={port}"]
    launch = "from mindspore.parallel.cluster.run import main; main()"
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run = run_python("-c", launch, *workers, *address, __file__, folder=tmp_path, PATH=path)
    assert run.returncode == 0, run.stdout + run.stderr
    expected = trained_weights(0, 1)
    for mode in MODES:
        for rank in range(2):
            assert_close(Array.of(np.load(tmp_path / f"{mode}{rank}.npy"), "float32"), expected)


if __name__ == "__main__":
    ms.set_device("CPU")
    communication.init()
    for name, code in MODES.items():
        ms.set_context(mode=code)
        own = communication.get_rank()
        np.save(Path(f"{name}{own}.npy"), trained_weights(own, 2))
