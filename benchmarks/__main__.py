"""Times ms_ops on CPU beside its rivals, each library in a process of its own."""

from __future__ import annotations

import argparse
import ast
import json
import os
import platform
import re
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from . import limits, measure, report, worker
from .libraries import IN_RIVALS_ENVIRONMENT, OURS, RIVALS
from .operators import WORKLOADS
from .workload import GROUPS, Row


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./build.sh bench", description=__doc__)
    add = parser.add_argument
    add(
        "operators",
        nargs="*",
        help=f"any of {', '.join(WORKLOADS)}; by default all, tiny calls and a training step",
    )
    add("--groups", nargs="+", choices=GROUPS, default=GROUPS, help="which rows to run")
    add("--shape", help="your own row for one operator, such as 8x32x100x100")
    add("--option", action="append", default=[], metavar="NAME=VALUE",
        help="with --shape: window=3,3, axis=0, count=4, points=1000, activation=relu")  # fmt: skip
    add("--dtype", default="float32", choices=("float16", "bfloat16", "float32", "float64"))
    add("--libraries", nargs="+", choices=OURS + RIVALS, default=OURS + RIVALS)
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--seconds", type=float, default=0.3, help="how long to time each call for")
    add("--json", type=Path, default=Path("build/bench.json"))
    add("--chart", type=Path, default=Path("build/bench.png"))
    add("--rivals-python", default=os.environ.get("MS_OPS_RIVALS_PYTHON", sys.executable),
        help="the interpreter that has NumPy 2 and ONNX Runtime")  # fmt: skip
    arguments = parser.parse_args()
    if set(arguments.operators) - set(WORKLOADS):
        parser.error(f"the operators are {', '.join(WORKLOADS)}")
    if arguments.shape and len(arguments.operators) != 1:
        parser.error("--shape needs exactly one operator")
    return arguments


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _choose_rows(arguments: argparse.Namespace) -> list[Row]:
    workloads = [WORKLOADS[name] for name in arguments.operators or WORKLOADS]
    if not arguments.shape:
        return [row for each in workloads for row in each.rows() if row.group in arguments.groups]
    given = {name: _literal(text) for name, text in (each.split("=") for each in arguments.option)}
    shape = tuple(int(size) for size in arguments.shape.split("x"))
    options = {**workloads[0].rows()[0].options, **given}
    return [Row(workloads[0].name, "main", shape, options, arguments.dtype)]


def _time_pass(
    row: Row, name: str, answer: Any, workers: dict[str, worker.Remote], settings: Any
) -> tuple[dict[str, Any], float]:
    """Each library's time, and that of the faster copy of the same bytes."""
    times = {
        library: outcome
        for library, each in workers.items()
        if (outcome := each.ask("prepare", row, name, answer))
    }
    moved = WORKLOADS[row.operator].elements_moved(row, name == "both") * row.element_bytes
    copies = {
        f"copy-{threads}": partial(measure.sample_calls, limits.prepare_copy(moved, threads))
        for threads in {1, settings.threads}
    }
    able = [library for library in times if "error" not in times[library]]
    samplers = {library: partial(workers[library].ask, "sample") for library in able}
    timed = measure.time_in_turns({**samplers, **copies}, settings.seconds)
    for library in able:
        times[library].update(timed[library])
    return times, min(timed[copy]["ms"] for copy in copies)


def _measure(arguments: argparse.Namespace, rows: list[Row]) -> dict[str, Any]:
    versions: dict[str, str] = {}

    def start(library: str, stack: ExitStack) -> worker.Remote:
        python = arguments.rivals_python if library in IN_RIVALS_ENVIRONMENT else sys.executable
        remote = stack.enter_context(worker.start(python, library, arguments.threads))
        versions.update(remote.ask("configure"))
        return remote

    def workers_for(row: Row, stack: ExitStack) -> dict[str, worker.Remote]:
        # A large row has a new process, whose peak memory is then the row's.
        if row.group == "large":
            return {"ours-jit": start("ours-jit", stack)}
        slow = WORKLOADS[row.operator].slow_rivals
        return {library: each for library, each in workers.items() if library not in slow}

    def time_alone(library: str, row: Row, name: str, answer: Any) -> dict[str, Any]:
        with ExitStack() as own:
            try:
                return _time_pass(row, name, answer, {library: start(library, own)}, arguments)[0]
            except (EOFError, ConnectionError):
                return {library: {"error": "its process died, perhaps for lack of memory"}}

    entries = []
    with ExitStack() as stack:
        oracle = start("torch-eager", stack)
        workers = {library: start(library, stack) for library in arguments.libraries}
        rate = oracle.ask("operations_per_ms", arguments.seconds)
        for row, name in [(each, name) for each in rows for name in each.passes]:
            print(row.operator, row.label, name, file=sys.stderr, flush=True)
            answer = None if row.group == "large" else oracle.ask("answer", row, name)
            with ExitStack() as own:
                times, copy_ms = _time_pass(row, name, answer, workers_for(row, own), arguments)
            for library in WORKLOADS[row.operator].slow_rivals if row.group == "main" else ():
                if library in workers:
                    times.update(time_alone(library, row, name, answer))
            arithmetic_ms = WORKLOADS[row.operator].operations(row, name == "both") / rate
            entries.append(report.entry(row, name, max(copy_ms, arithmetic_ms), times))
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": model[1] if model else platform.machine(),
        "threads": arguments.threads,
        "versions": versions,
        "gigaflops": rate / 1e6,
        "entries": entries,
    }


def main() -> None:
    arguments = _parse_arguments()
    results = _measure(arguments, _choose_rows(arguments))
    entries = results["entries"]
    for path in (arguments.json, arguments.chart):
        path.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps(results, indent=1))
    machine = f"{results['processor']}, {results['threads']} threads"
    print(machine, results["versions"], report.table(entries), report.summary(entries), sep="\n\n")
    if {"main", "large"} <= {each["group"] for each in entries}:
        print("", report.growth(entries), sep="\n")
    report.draw_chart(entries, f"Speed against the fastest rival ({machine})", arguments.chart)
    if not arguments.operators:
        print(flush=True)
        for module in ("benchmarks.overhead", "benchmarks.training"):
            subprocess.run([sys.executable, "-m", module], check=True)
    report.exit_if_ours_disagree(entries)


if __name__ == "__main__":
    main()
