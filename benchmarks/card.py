"""Data, launches, checks and timing on a GPU, through PyTorch. Nothing large visits the host."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from tools import virtual_card
from tools.libraries import Spec, open_library

from . import measure
from .workload import Shape, Source

# An element is off if it misses by this share of its own size and the typical one.
_TOLERANCE = 2e-3
# Libraries choose differently at a tie of the median, and at a point that lies on a pixel's edge.
_SHARE_OFF = 5e-3


class DeviceSource(Source):
    def __init__(self, device: str) -> None:
        super().__init__()
        self._device, self._generator = device, torch.Generator(device).manual_seed(0)

    def normal(self, shape: Shape) -> Any:
        return self.empty(shape).normal_(generator=self._generator)

    def uniform(self, shape: Shape) -> Any:
        return self.empty(shape).uniform_(-1, 1, generator=self._generator)

    def empty(self, shape: Shape) -> Any:
        return torch.empty(shape, device=self._device)

    def from_host(self, array: np.ndarray) -> Any:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)


def agrees(found: Sequence[Any], expected: Sequence[Any]) -> bool:
    """Whether all but a few elements of each result are close. The tests hold ours to far more."""
    return len(found) == len(expected) and all(map(_is_close, found, expected))


@torch.no_grad()
def _is_close(got: Any, want: Any) -> bool:
    if got.shape != want.shape:
        return False
    nonzero = torch.count_nonzero(want).clamp(min=1)
    typical = torch.linalg.vector_norm(want) / nonzero.sqrt()
    close = (got - want).abs() <= _TOLERANCE * (want.abs() + typical)
    return bool(torch.count_nonzero(~close) <= _SHARE_OFF * nonzero)


def _run_on_virtual_gpu(
    kernel: Any, specs: list[Any], operands: Sequence[Any], outputs: list[Any]
) -> None:
    """Copies the operands there, and the outputs back but for the last, which is scratch."""
    arrays = [x.detach().reshape(-1).view(torch.uint8).numpy() for x in (*operands, *outputs)]
    memory = [virtual_card.Allocation(each.size) for each in arrays]
    for index in range(len(operands)):
        memory[index].write(0, arrays[index])
    kernel.run(specs, [0, *(each.address for each in memory)], virtual_card.new_stream())
    for index in range(len(operands), len(arrays) - 1):
        arrays[index][:] = memory[index].read(0, arrays[index].size)


class Card:
    """With `simulate`, the host and the virtual GPU stand in, and times mean nothing."""

    def __init__(self, simulate: bool) -> None:
        self.device = "cpu" if simulate else "cuda"
        self.library = open_library("virtual" if simulate else "cuda")

    def launch(self, name: str, options: dict[str, Any], *operands: Any) -> list[Any]:
        kernel = self.library.kernels[name]
        specs = [Spec(tuple(x.shape), str(x.dtype).removeprefix("torch.")) for x in operands]
        given = [kernel.header(options, 0, len(specs), specs[0].dtype), *specs]
        made = kernel.infer(given)
        outputs = [
            torch.empty(x.shape, dtype=getattr(torch, x.dtype), device=self.device) for x in made
        ]
        if self.device == "cuda":
            addresses = [0, *(x.data_ptr() for x in (*operands, *outputs))]
            kernel.run(given + made, addresses, torch.cuda.current_stream().cuda_stream)
        else:
            _run_on_virtual_gpu(kernel, given + made, operands, outputs)
        return outputs[:-1]

    def time(self, call: Callable[[], Any]) -> dict[str, Any]:
        if self.device == "cpu":
            return measure.time_calls(call, 0)
        return measure.time_calls(call, 0.03, self._time_with_events)

    def copy_ms(self, bytes_moved: int) -> float:
        source, target = (torch.rand(max(bytes_moved // 8, 1), device=self.device) for _ in "ab")
        return float(self.time(lambda: target.copy_(source))["ms"])

    @functools.cached_property
    def _larger_than_the_cache(self) -> Any:
        return torch.rand(64 << 20, device="cuda")

    def _time_with_events(self, call: Callable[[], Any]) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        # Reading empties the cache without leaving lines that the timed call would write back.
        self._larger_than_the_cache.sum()
        # Holds the GPU for a millisecond, so that Python's launches are queued before the start.
        torch.cuda._sleep(2_000_000)
        start.record()
        call()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3
