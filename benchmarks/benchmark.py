"""Times the libraries side by side, one row at a time."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from . import limits, measure, remote, report
from .libraries import IN_RIVALS_ENVIRONMENT, OURS, family
from .operators import WORKLOADS
from .worker import Worker
from .workload import Row

# A slow rival whose warm call takes so many times another rival's cannot be the fastest. It is
# given no time, which saves most of a run.
_OUTPACED, _SLOW_MS = 3, 50
_MOST_ATTEMPTS = 3


class Benchmark:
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

    def run(self, row: Row) -> list[report.Entry]:
        """An entry for each pass. A row that contradicts itself is measured again, all of it."""
        for _ in range(_MOST_ATTEMPTS):
            print(row.operator, row.label, file=sys.stderr, flush=True)
            # A large row's pass has a process to itself, whose peak memory is then its own.
            groups = [[x] for x in row.passes] if row.group == "large" else [list(row.passes)]
            entries = [entry for passes in groups for entry in self._run_passes(row, passes)]
            if not report.is_contradictory(entries):
                return entries
        return [{**each, "unsteady": True} for each in entries]

    def _run_passes(self, row: Row, passes: Sequence[str]) -> list[report.Entry]:
        """All the passes take turns, and with them a copy of as many bytes as each moves."""
        workload = WORKLOADS[row.operator]
        with ExitStack() as own:
            workers = self._workers_for(row, own)
            times = {name: self._prepare(row, name, workers) for name in passes}
            contenders = [(name, x) for name in passes for x in _contenders(times[name])]
            samplers: dict[tuple[str, Any], measure.Sampler] = {
                (name, x): partial(workers[x].ask, "sample", name) for name, x in contenders
            }
            for name, threads in itertools.product(passes, {1, self._threads}):
                moved = workload.elements_moved(row, name == "both") * row.element_bytes
                copy = limits.prepare_copy(moved, threads)
                samplers[name, threads] = partial(measure.sample_calls, copy)
            measured = measure.time_in_turns(samplers, self._seconds)
            for name, x in contenders:
                times[name][x].update(measured[name, x], paths=workers[x].ask("paths", name))

        def limit_ms(name: str) -> float:
            copy_ms = min(measured[name, threads]["ms"] for threads in (1, self._threads))
            return max(copy_ms, workload.operations(row, name == "both") / self.operations_per_ms)

        return [report.entry(row, name, limit_ms(name), times[name]) for name in passes]

    def _start(self, library: str, stack: ExitStack) -> remote.Remote:
        python = self._rivals_python if library in IN_RIVALS_ENVIRONMENT else sys.executable
        variables = {"OMP_NUM_THREADS": str(self._threads)}
        if library not in OURS:
            variables.update(remote.KEEP_MEMORY)
        worker = remote.start(Worker, library, self._threads, variables=variables, python=python)
        started = stack.enter_context(worker)
        self.versions.update(started.ask("configure"))
        return started

    def _workers_for(self, row: Row, stack: ExitStack) -> dict[str, remote.Remote]:
        if row.group == "large":
            return {"ours-jit": self._start("ours-jit", stack)}
        is_tiny = row.group == "tiny"
        return {x: each for x, each in self._workers.items() if "eager" in x or not is_tiny}

    def _prepare(self, row: Row, name: str, workers: Mapping[str, remote.Remote]) -> dict[str, Any]:
        """The check of the answer, or the error, of each library that has the row."""
        answer = None if row.group == "large" else self._oracle.ask("answer", row, name)
        outcomes = {}
        for library, worker in workers.items():
            if outcome := worker.ask("prepare", row, name, answer):
                is_composed = family(library) in WORKLOADS[row.operator].composed_in
                outcomes[library] = {**outcome, "composed": is_composed}
        return outcomes


def _contenders(outcomes: dict[str, Any]) -> list[str]:
    """Who is worth timing. It takes each warm-up's time out of `outcomes`."""
    warm = {x: outcome.pop("warm_ms") for x, outcome in outcomes.items() if "error" not in outcome}
    fastest = min((ms for library, ms in warm.items() if library not in OURS), default=0)
    limit = max(_OUTPACED * fastest, _SLOW_MS)
    return [library for library, ms in warm.items() if library in OURS or ms <= limit]
