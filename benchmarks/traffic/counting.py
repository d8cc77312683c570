"""Runs one pass of one row on the virtual GPU, and sums up its counters."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from tools import machine_code, virtual_card
from tools.libraries import watch_paths

from .. import measure
from ..card import Card
from ..libraries import to_torch
from ..operators import WORKLOADS
from ..workload import Row

_SAMPLED_BLOCKS = 64


@dataclasses.dataclass
class Counts:
    row: Row
    #: "forward", or "backward" for the gradients alone.
    name: str
    paths: Sequence[str]
    #: Each tensor read or written once.
    least_bytes: int
    records: list[virtual_card.Record]

    def total(self, *counters: str) -> int:
        return sum(record.get(name, 0) for record in self.records for name in counters)

    @property
    def launches(self) -> list[virtual_card.Record]:
        return [record for record in self.records if "kernel" in record]

    @property
    def main_launch(self) -> virtual_card.Record:
        return max(self.launches, key=lambda record: record["instructions"])

    @property
    def registers(self) -> int:
        kernel = self.main_launch["kernel"]
        return [each.registers for each in machine_code.resources() if each.kernel == kernel][-1]

    @property
    def sector_bytes(self) -> int:
        """What the warps ask of the caches, which serve much of it without device memory."""
        return self.total("load_sector_bytes", "atomic_sector_bytes") + self.written_sector_bytes

    @property
    def written_sector_bytes(self) -> int:
        return self.total("store_sector_bytes", "memset_bytes")

    @property
    def store_fill(self) -> float:
        return self.total("store_bytes", "memset_bytes") / self.written_sector_bytes

    @property
    def bank_conflicts(self) -> float:
        """Shared memory's cycles over the fewest that its loads and stores could take."""
        return max(self.total("shared_cycles"), 1) / max(self.total("ideal_shared_cycles"), 1)


class _Launcher:
    """A workload's `launch`, for PyTorch's tensors on the host. It keeps each call's counts."""

    def __init__(self, most_blocks: int) -> None:
        self._card, self._most_blocks = Card(simulate=True), most_blocks
        self.calls: list[tuple[Sequence[str], list[virtual_card.Record]]] = []

    def __call__(self, name: str, options: dict[str, Any], *operands: Any) -> list[Any]:
        with (
            watch_paths(self._card.library) as log,
            virtual_card.profile(self._most_blocks) as records,
        ):
            outputs = self._card.launch(name, options, *operands)
        self.calls.append((log.taken, records))
        return outputs


def count(row: Row) -> list[Counts]:
    """The row's forward pass, and its backward pass if it has one."""
    workload, has_gradients = WORKLOADS[row.operator], "both" in row.passes
    inputs, dout = measure.draw(workload, row)
    launch = _Launcher(2**31 - 1 if workload.steers_by_results else _SAMPLED_BLOCKS)
    tensors = [to_torch(each, row.dtype) for each in inputs]
    workload.kernels(row, launch, tensors, to_torch(dout, row.dtype) if has_gradients else None)
    forward, both = (
        workload.elements_moved(row, each) * row.element_bytes for each in (False, True)
    )
    (paths, records), *rest = launch.calls
    counts = [Counts(row, "forward", paths, forward, records)]
    if rest:
        paths = [path for taken, _ in rest for path in taken]
        records = [record for _, launches in rest for record in launches]
        counts.append(Counts(row, "backward", paths, both - forward, records))
    return counts
