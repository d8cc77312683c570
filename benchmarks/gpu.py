"""Times the CUDA kernels beside PyTorch and a device copy, without MindSpore.

First every row is timed through each path that can take it, and in eager PyTorch. Then other
processes compile the rows, which fills torch.compile's cache on disk, and last the compiled rivals
are timed on the idle card. The results are written after every row, and a rival that failed or was
not reached is marked.

With --simulate the same code runs on the host, against the virtual GPU and on tiny shapes.
That keeps it working where there is no GPU; its times mean nothing.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import functools
import itertools
import json
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from tools.libraries import each_path

from . import measure, report
from .card import Card, DeviceSource, agrees
from .libraries import prepare_torch
from .operators import ON_CUDA, WORKLOADS
from .remote import Restarting
from .workload import Row

_LIBRARIES = ("ours", "torch-eager", "torch-compile")
_MOST_COMPILING_PROCESSES = 12
# Of the time that is left after the eager rows. The rest is for timing what was compiled.
_COMPILING_SHARE = 0.55
# No row starts with less time left than this, in seconds.
_RESERVE = 15

Call = Callable[[], Sequence[Any]]


class Task:
    """One pass of one row."""

    def __init__(self, row: Row, name: str) -> None:
        self.row, self.name = row, name
        self.entry = report.entry(
            row, name, 0, {each: {"error": "out of time"} for each in _LIBRARIES}
        )

    def __str__(self) -> str:
        return f"{self.row.operator} {self.row.label} {self.name}"

    def prepare(self, library: str, card: Card) -> Call:
        """Draws the data anew, the same each time."""
        row, workload = self.row, WORKLOADS[self.row.operator]
        inputs, dout = measure.draw(workload, row, DeviceSource(card.device))
        if self.name == "forward":
            dout = None
        if library == "ours":
            first = 0 if dout is None else 1
            return lambda: workload.kernels(row, card.launch, inputs, dout)[first:]
        compiled = library == "torch-compile"
        function = workload.oracle(row) if library == "oracle" else workload.torch(row)
        return prepare_torch(function, compiled, row.dtype, inputs, dout).call

    def time(self, library: str, simulate: bool) -> dict[str, Any]:
        card = _card(simulate)
        expected = [each.detach() for each in self.prepare("oracle", card)()]
        call = self.prepare(library, card)
        # Only our own calls have paths, so for a rival this is one turn.
        turns = [
            (forced, log, {"agrees": agrees(call(), expected), **card.time(call)})
            for forced, log in each_path(card.library)
        ]
        (_, log, result), *others = turns
        result["paths"] = log.taken
        if library == "ours":
            result["other_paths"] = {" ".join(forced): time for forced, _, time in others}
            moved = WORKLOADS[self.row.operator].elements_moved(self.row, self.name == "both")
            result["limit_ms"] = card.copy_ms(moved * self.row.element_bytes)
        return result


_card = functools.cache(Card)


def _compile(job: tuple[int, Task, bool]) -> int:
    """Runs in another process. A failure here shows again when the row is timed."""
    number, task, simulate = job
    with contextlib.suppress(Exception):
        task.prepare("torch-compile", Card(simulate))()
    torch.cuda.empty_cache()
    return number


def _compile_in_parallel(tasks: list[Task], simulate: bool, seconds: float) -> Iterator[Task]:
    """Yields the tasks that finish in time."""
    deadline = time.monotonic() + seconds
    processes = min(len(os.sched_getaffinity(0)), len(tasks), _MOST_COMPILING_PROCESSES)
    jobs = [(number, task, simulate) for number, task in enumerate(tasks)]
    with multiprocessing.get_context("spawn").Pool(processes) as pool:
        finished = pool.imap_unordered(_compile, jobs)
        with contextlib.suppress(multiprocessing.TimeoutError):
            for _ in tasks:
                yield tasks[finished.next(max(deadline - time.monotonic(), 0))]


def _rows(operators: list[str], simulate: bool) -> list[Row]:
    rows = [row for name in operators for row in WORKLOADS[name].rows()]
    main, neighbours = ([x for x in rows if x.group == group] for group in ("main", "neighbour"))
    if simulate:
        return list(map(Row.tiny, main))
    return main + list(map(_sixteen_times, main)) + neighbours


def _sixteen_times(row: Row) -> Row:
    axis = -1 if row.options.get("axis") == 0 else 0
    shape = list(row.shape)
    shape[axis] *= 16
    return dataclasses.replace(row, group="16x", shape=tuple(shape))


def _write(entries: list[report.Entry], path: Path) -> str:
    """The figures, and beside them their tables, which it also returns."""
    incomplete = sum(any("error" in time for time in each["times"].values()) for each in entries)
    sections = [
        report.table(entries, with_absences=True),
        report.summary(entries),
        report.paths(entries),
        f"{incomplete} of {len(entries)} rows lack a time. Ratios are against the rivals that ran.",
    ]
    path.write_text(json.dumps(entries, indent=1))
    path.with_suffix(".md").write_text("\n\n".join(sections) + "\n")
    return "\n\n".join(sections)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", default=ON_CUDA)
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--json", type=Path, default=Path("build/gpu/bench.json"))
    parser.add_argument("--seconds", type=float, default=400, help="the time that it may take")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds - _RESERVE
    rows = _rows(arguments.operators, arguments.simulate)
    tasks = [Task(row, name) for row in rows for name in row.passes]
    entries = [task.entry for task in tasks]
    arguments.json.parent.mkdir(parents=True, exist_ok=True)

    def time_all(chosen: list[Task], *libraries: str) -> None:
        # After a fault in a kernel, CUDA fails every later call of the process.
        with Restarting() as worker:
            for task, library in itertools.product(chosen, libraries):
                if time.monotonic() > deadline:
                    return
                try:
                    result = worker.call(task.time, library, arguments.simulate)
                except Exception as error:  # the other rows still count
                    result = measure.failure(error)
                task.entry["limit_ms"] = result.pop("limit_ms", task.entry["limit_ms"])
                task.entry["times"][library] = result
                print(task, library, result, flush=True)
                _write(entries, arguments.json)

    time_all(tasks, "ours", "torch-eager")
    # The processes are the parallelism.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    seconds = (deadline - time.monotonic()) * _COMPILING_SHARE
    wanted = tasks[:1] if arguments.simulate else tasks
    compiled = list(_compile_in_parallel(wanted, arguments.simulate, seconds))
    time_all([task for task in tasks if task in compiled], "torch-compile")
    print(_write(entries, arguments.json))
    report.exit_if_ours_disagree(entries)


if __name__ == "__main__":
    main()
