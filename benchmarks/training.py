"""Times one training step of the digits example, on ms_ops and on MindSpore's built-ins."""

from __future__ import annotations

import argparse
import sys
from functools import partial
from types import SimpleNamespace
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops

import ms_ops
from examples.digits import data, network

from . import measure, published, report
from .operators import WORKLOADS
from .workload import Row

BATCH = 64


class _ComposedConv(nn.Cell):
    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.pos_add = Parameter(ops.zeros((channels, size, size)), name="pos_add")
        self.pos_mul = Parameter(ops.zeros((channels, size, size)), name="pos_mul")
        shape = (BATCH, channels, network.GLIMPSE, network.GLIMPSE)
        row = Row("integrated_conv", "main", shape, {"window": (size, size)})
        self.composed: Any = WORKLOADS[row.operator].mindspore(row)

    def construct(self, x: Tensor) -> Tensor:
        return self.composed(x, self.pos_add, self.pos_mul)


class _ComposedPair(nn.Cell):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.weight = Parameter(ops.zeros(count), name="weight")

    def construct(self, inputs: list[Tensor]) -> Tensor:
        return inputs[0] * self.weight[0] + inputs[1] * self.weight[1]


BUILT_INS = SimpleNamespace(
    median=ops.median,
    grid_sample=ops.grid_sample,
    bias_add=ops.bias_add,
    nn=SimpleNamespace(Dense=nn.Dense, IntegratedConv2d=_ComposedConv, WeightedSum=_ComposedPair),
)


def _time_steps(seconds: float) -> list[float]:
    """Both networks start from the same weights, and must give the same first loss."""
    rng = np.random.default_rng(0)
    frames = Tensor(rng.random((BATCH, data.FRAMES, data.CANVAS, data.CANVAS), np.float32))
    labels = Tensor(rng.integers(10, size=BATCH, dtype=np.int32))
    ours, theirs = network.Reader(ms_ops), network.Reader(BUILT_INS)
    for source, target in zip(ours.get_parameters(), theirs.get_parameters()):
        target.set_data(Tensor(source.asnumpy().copy()))
    steps = [network.make_training_step(reader, 100_000) for reader in (ours, theirs)]
    first, second = (float(step(frames, labels)) for step in steps)
    if not np.isclose(first, second, rtol=1e-4):
        sys.exit("the two networks disagree")

    def sampler(step: nn.Cell) -> measure.Sampler:
        return partial(measure.sample_calls, lambda: float(step(frames, labels)))

    times = measure.time_in_turns(dict(zip(("ours", "theirs"), map(sampler, steps))), seconds)
    return [time["ms"] for time in times.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    published.add_option(parser)
    arguments = parser.parse_args()
    ms.set_device("CPU")
    rows = []
    for name, mode in (("graph", ms.GRAPH_MODE), ("pynative", ms.PYNATIVE_MODE)):
        ms.set_context(mode=mode)
        ours, theirs = _time_steps(seconds=2)
        rows.append(report.comparison(f"Digits, training on {BATCH} bursts", name, theirs, ours))
    print(report.comparisons(rows))
    if arguments.publish:
        published.publish({"training": rows})


if __name__ == "__main__":
    main()
