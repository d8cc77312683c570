"""One side of a comparison of models, in a process of its own."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import measure
from .job import Job, Step, Weights

#: Their environment variables. "tuned" avoids two traps of MindSpore's. On AVX-512 its release 2.10
#: runs convolutions on oneDNN's reference kernel. And without `launch_blocking` its threads spin,
#: which on two cores takes one.
SETTINGS = {"default": {}, "tuned": {"ONEDNN_MAX_CPU_ISA": "AVX2"}}


class Runner:
    def __init__(self, side: str, settings: str) -> None:
        self._side = side
        self._steps: dict[str, Step] = {}
        if side != "torch":
            import mindspore as ms

            ms.set_device("CPU")
            if settings == "tuned":
                ms.runtime.launch_blocking()

    def weights(self, job: Job) -> Weights:
        return {x.name: x.asnumpy() for x in job.make_net(False).get_parameters()}

    def prepare(self, job: Job, mode: str, weights: Weights | None = None) -> Sequence[np.ndarray]:
        """Gives the first step's results. PyTorch's side needs the `weights`."""
        if weights is None:
            ours = self._side == "ours"
            step = job.make_step(job.make_net(ours), ours, mode == "jit")
        else:
            step = job.make_torch_step(weights)
        self._steps[mode] = step
        first = [each.copy() for each in step()]
        measure.warm_up(step)
        return first

    def sample(self, mode: str, seconds: float) -> list[float]:
        return measure.sample_calls(self._steps[mode], seconds)
