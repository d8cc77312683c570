"""One library's side of a Benchmark."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tools.libraries import open_library, watch_paths

from . import libraries, limits, measure
from .operators import WORKLOADS
from .workload import Row

# MindSpore spends a kernel's first 30 calls on trying ways to share it among threads, and each
# try takes milliseconds.
_TINY_WARM_UP_CALLS = 64


class Worker:
    """What its process can be asked. Only plain Python values pass, since NumPy versions differ."""

    def __init__(self, library: str, threads: int) -> None:
        self._library, self._threads = library, threads
        self._row: Row | None = None
        self._drawn: tuple[Any, Any] = ([], None)
        self._calls: dict[str, Callable[[], Any]] = {}

    def configure(self) -> dict[str, str]:
        return libraries.configure(self._library, self._threads)

    def operations_per_ms(self, seconds: float) -> float:
        return limits.operations_per_ms(seconds)

    def answer(self, row: Row, name: str) -> list[list[float]]:
        return measure.expected_answer(WORKLOADS[row.operator], row, *self._operands(row, name))

    def prepare(self, row: Row, name: str, answer: Any) -> dict[str, Any] | None:
        """Sets up a pass for `sample`, checks it and warms it up. None if there is none."""
        operands, before = self._operands(row, name), _peak_megabytes()
        try:
            prepared = libraries.prepare(
                self._library, WORKLOADS[row.operator], row, *operands, self._threads
            )
            if prepared is None:
                return None
            outcome: dict[str, Any] = {"agrees": measure.is_right(prepared, answer, row.dtype)}
        except Exception as error:
            # Rivals lack kernels for some types, and each says so in its own way.
            if self._library in libraries.OURS:
                raise
            return measure.failure(error)
        if row.group == "large":
            outcome["peak_mb"] = _peak_megabytes() - before
        for _ in range(_TINY_WARM_UP_CALLS if row.group == "tiny" else 0):
            prepared.call()
        self._calls[name] = prepared.call
        return {**outcome, "warm_ms": measure.warm_up(prepared.call) * 1e3}

    def sample(self, name: str, seconds: float) -> list[float]:
        return measure.sample_calls(self._calls[name], seconds)

    def paths(self, name: str) -> Sequence[str]:
        """Those that ours has settled on."""
        with watch_paths(open_library("cpu")) as log:
            if self._library in libraries.OURS:
                self._calls[name]()
        return log.taken

    def _operands(self, row: Row, name: str) -> tuple[Any, Any]:
        if row != self._row:
            self._calls.clear()
            self._row, self._drawn = row, measure.draw(WORKLOADS[row.operator], row)
        inputs, dout = self._drawn
        return inputs, dout if name == "both" else None


def _peak_megabytes() -> float:
    """Not from getrusage, which starts at the parent's peak."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
