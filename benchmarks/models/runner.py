"""One side of a comparison of models, in a process of its own."""

from __future__ import annotations

import ctypes
import gc
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .. import measure
from .job import Job, Step, Weights

#: Their environment variables. "tuned" avoids two traps of MindSpore's. On AVX-512 its release 2.10
#: runs convolutions on oneDNN's reference kernel. And without `launch_blocking` its threads spin,
#: which on two cores takes one.
SETTINGS = {"default": {}, "tuned": {"ONEDNN_MAX_CPU_ISA": "AVX2"}}
#: The loss and the first layers' gradients, which have passed through all the others. A copy of
#: every gradient would count as the model's memory.
_COMPARED_RESULTS = 8


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


class Runner:
    def __init__(self, side: str, settings: str) -> None:
        self._side = side
        if side != "torch":
            import mindspore as ms

            ms.set_device("CPU")
            if settings == "tuned":
                ms.runtime.launch_blocking()

    def weights(self, job: Job) -> Weights:
        return {x.name: x.asnumpy() for x in job.make_net(False).get_parameters()}

    def prepare(self, job: Job, mode: str, weights: Weights) -> Sequence[np.ndarray]:
        """Gives the first step's results. Only PyTorch's side reads the `weights`."""
        if self._side == "torch":
            self._step: Step = job.make_torch_step(weights)
        else:
            ours = self._side == "ours"
            self._step = job.make_step(job.make_net(ours), ours, mode == "jit")
        # The peak is counted from here, and what loading has freed must not hide a part of it.
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        self._loaded = _megabytes("VmRSS")
        first = [each.copy() for each in self._step()[:_COMPARED_RESULTS]]
        measure.warm_up(self._step)
        return first

    def sample(self, seconds: float) -> list[float]:
        return measure.sample_calls(self._step, seconds)

    def peak_megabytes(self) -> float:
        return _megabytes("VmHWM") - self._loaded
