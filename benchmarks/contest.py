"""Times the libraries side by side, one pass of one row at a time."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from . import limits, measure, report, worker
from .libraries import IN_RIVALS_ENVIRONMENT
from .operators import WORKLOADS
from .workload import Row


class Contest:
    """Starts a process for each library, which lives as long as `stack`."""

    def __init__(
        self,
        stack: ExitStack,
        libraries: Sequence[str],
        threads: int,
        seconds: float,
        rivals_python: str,
    ) -> None:
        self._threads, self._seconds, self._rivals_python = threads, seconds, rivals_python
        self.versions: dict[str, str] = {}
        self._oracle = self._start("torch-eager", stack)
        self._workers = {library: self._start(library, stack) for library in libraries}
        self.operations_per_ms: float = self._oracle.ask("operations_per_ms", seconds)

    def run(self, row: Row, name: str) -> report.Entry:
        workload, both = WORKLOADS[row.operator], name == "both"
        moved = workload.elements_moved(row, both) * row.element_bytes
        copies: dict[str, measure.Sampler] = {
            f"copy-{threads}": partial(measure.sample_calls, limits.prepare_copy(moved, threads))
            for threads in {1, self._threads}
        }
        answer = None if row.group == "large" else self._oracle.ask("answer", row, name)
        with ExitStack() as own:
            times = self._time(row, name, answer, self._workers_for(row, own), copies)
        copy_ms = min(times.pop(copy)["ms"] for copy in copies)
        for library in workload.slow_rivals:
            if row.group in ("main", "random") and library in self._workers:
                times.update(self._time_alone(row, name, answer, library))
        arithmetic_ms = workload.operations(row, both) / self.operations_per_ms
        return report.entry(row, name, max(copy_ms, arithmetic_ms), times)

    def _start(self, library: str, stack: ExitStack) -> worker.Remote:
        python = self._rivals_python if library in IN_RIVALS_ENVIRONMENT else sys.executable
        remote = stack.enter_context(worker.start(python, library, self._threads))
        self.versions.update(remote.ask("configure"))
        return remote

    def _workers_for(self, row: Row, stack: ExitStack) -> dict[str, worker.Remote]:
        # A large row has a new process, whose peak memory is then the row's.
        if row.group == "large":
            return {"ours-jit": self._start("ours-jit", stack)}
        slow = WORKLOADS[row.operator].slow_rivals
        return {library: each for library, each in self._workers.items() if library not in slow}

    def _time(
        self,
        row: Row,
        name: str,
        answer: Any,
        workers: Mapping[str, worker.Remote],
        others: Mapping[str, measure.Sampler],
    ) -> dict[str, Any]:
        """The time or the error of each library that has the row, and the times of `others`."""
        outcomes = {
            library: outcome
            for library, each in workers.items()
            if (outcome := each.ask("prepare", row, name, answer))
        }
        able = [library for library in outcomes if "error" not in outcomes[library]]
        samplers = {library: partial(workers[library].ask, "sample") for library in able}
        for key, time in measure.time_in_turns({**samplers, **others}, self._seconds).items():
            outcomes.setdefault(key, {}).update(time)
        return outcomes

    def _time_alone(self, row: Row, name: str, answer: Any, library: str) -> dict[str, Any]:
        with ExitStack() as own:
            try:
                return self._time(row, name, answer, {library: self._start(library, own)}, {})
            except (EOFError, ConnectionError):
                return {library: {"error": "its process died, perhaps for lack of memory"}}
