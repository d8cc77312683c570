"""The example's network, which uses all five operators, trains on the real digits data.

Run as a module, this file saves the CPU's losses.
"""

import sys

import mindspore as ms
import numpy as np
import pytest
from mindspore import nn, ops

from tests.harness.framework import TARGET, run_python

pytest.importorskip("sklearn", reason="the digits come with scikit-learn, in the `examples` extra")
from examples.digits import data
from examples.digits.network import Reader

STEPS, BATCH = 40, 32


class _Step(nn.Cell):
    def __init__(self, reader):
        super().__init__(auto_prefix=False)
        cross_entropy = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
        self.loss = nn.WithLossCell(reader, cross_entropy)
        weights = reader.trainable_params()
        slow = [each for each in weights if each.name.startswith("straighten.")]
        fast = [each for each in weights if not each.name.startswith("straighten.")]
        # Not Adam, which would blow a gradient that is 0 but for rounding up to a whole step.
        self.optimiser = nn.Momentum([{"params": slow, "lr": 1e-3}, {"params": fast}], 0.05, 0.9)
        self.gradients = ops.GradOperation(get_by_list=True)(self.loss, self.optimiser.parameters)

    def construct(self, frames, labels):
        loss = self.loss(frames, labels)
        return ops.depend(loss, self.optimiser(self.gradients(frames, labels)))


def _losses():
    rng = np.random.default_rng(0)
    bursts, _ = data.load(rng)
    ms.set_seed(0)
    step, batches = _Step(Reader()), rng.integers(len(bursts.labels), size=(4, BATCH))
    return [
        float(step(ms.Tensor(bursts.frames[chosen]), ms.Tensor(bursts.labels[chosen])))
        for chosen in np.resize(batches, (STEPS, BATCH))
    ]


@pytest.fixture(scope="module")
def cpu_losses(tmp_path_factory):
    """A process has one device target."""
    path = tmp_path_factory.mktemp("digits") / "losses.npy"
    run = run_python("-m", "tests.framework.test_digits", path)
    assert run.returncode == 0, run.stderr
    return np.load(path)


@pytest.mark.skipif(TARGET != "GPU", reason="compares the GPU target with the CPU")
@pytest.mark.usefixtures("mode")
def test_the_loss_falls_and_is_the_cpus_step_for_step(cpu_losses):
    losses = _losses()
    # The devices round differently, so sooner or later a relu opens on one only. From there on
    # training magnifies the difference.
    np.testing.assert_allclose(losses[:10], cpu_losses[:10], rtol=2e-5)
    np.testing.assert_allclose(losses, cpu_losses, rtol=2e-3)
    assert np.mean(losses[-4:]) < 0.85 * np.mean(losses[:4])


if __name__ == "__main__":
    ms.set_device("CPU")
    np.save(sys.argv[1], _losses())
