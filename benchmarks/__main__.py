"""Times ms_ops on CPU beside its rivals, each library in a process of its own."""

from __future__ import annotations

import argparse
import ast
import itertools
import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from . import chart, published, report, sweep
from .benchmark import Benchmark
from .libraries import OURS, RIVALS
from .operators import WORKLOADS
from .workload import GROUPS, Row


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./build.sh bench", description=__doc__)
    add = parser.add_argument
    add("operators", nargs="*", help=f"any of {', '.join(WORKLOADS)}; by default all")
    add("--groups", nargs="+", choices=GROUPS, default=GROUPS, help="which rows to run")
    add("--shape", help="your own row for one operator, such as 8x32x100x100")
    add("--option", action="append", default=[], metavar="NAME=VALUE",
        help="with --shape: window=3,3, axis=0, count=4, points=1000, activation=relu")  # fmt: skip
    add("--dtype", default="float32", help="a float type, or for median_filter an integer type")
    add(
        "--libraries",
        nargs="+",
        choices=OURS + RIVALS,
        help="by default all, or with --sweep eager PyTorch",
    )
    add("--sweep", type=int, metavar="N", help="N random rows of each operator; lists the worst")
    add("--seed", type=int, default=0, help="of the sweep")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--seconds", type=float, default=0.2, help="how long to time each call for")
    add("--json", type=Path, default=Path("build/bench.json"))
    add("--chart", type=Path, default=Path("build/bench.png"))
    add("--rivals-python", default=os.environ.get("MS_OPS_RIVALS_PYTHON", sys.executable),
        help="the interpreter that has NumPy 2 and ONNX Runtime")  # fmt: skip
    published.add_option(parser)
    arguments = parser.parse_args()
    if set(arguments.operators) - set(WORKLOADS):
        parser.error(f"the operators are {', '.join(WORKLOADS)}")
    if arguments.shape and len(arguments.operators) != 1:
        parser.error("--shape needs exactly one operator")
    is_partial = arguments.shape or arguments.libraries or arguments.groups != GROUPS
    if arguments.publish and is_partial:
        parser.error("--publish takes all the rows of an operator, and all its rivals")
    arguments.libraries = arguments.libraries or OURS + (RIVALS[:1] if arguments.sweep else RIVALS)
    return arguments


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _choose_rows(arguments: argparse.Namespace) -> list[Row]:
    workloads = [WORKLOADS[name] for name in arguments.operators or WORKLOADS]
    if arguments.sweep:
        return [
            row for x in workloads for row in sweep.draw_rows(x, arguments.sweep, arguments.seed)
        ]
    if not arguments.shape:
        return [row for each in workloads for row in each.rows() if row.group in arguments.groups]
    given = {name: _literal(text) for name, text in (each.split("=") for each in arguments.option)}
    shape = tuple(int(size) for size in arguments.shape.split("x"))
    options = {**workloads[0].rows()[0].options, **given}
    return [Row(workloads[0].name, "main", shape, options, arguments.dtype)]


def _measure(arguments: argparse.Namespace, rows: list[Row]) -> dict[str, Any]:
    """Each operator has new processes, since all of them keep the memory that they have used."""
    entries: list[report.Entry] = []
    for _, its_rows in itertools.groupby(rows, lambda row: row.operator):
        with ExitStack() as stack:
            benchmark = Benchmark(
                stack,
                arguments.libraries,
                arguments.threads,
                arguments.seconds,
                arguments.rivals_python,
            )
            entries += [entry for row in its_rows for entry in benchmark.run(row)]
    return {
        "processor": published.processor(),
        "threads": arguments.threads,
        "versions": benchmark.versions,
        "gigaflops": benchmark.operations_per_ms / 1e6,
        "entries": entries,
    }


def main() -> None:
    arguments = _parse_arguments()
    commit = arguments.publish and published.commit()
    results = _measure(arguments, _choose_rows(arguments))
    entries = results["entries"]
    for path in (arguments.json, arguments.chart):
        path.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps(results, indent=1))
    if arguments.sweep:
        print(sweep.worst(entries), sweep.summary(entries), sep="\n\n")
        report.exit_if_ours_disagree(entries)
        if commit:
            published.publish(commit, results["versions"], {"sweep": entries})
        return
    machine = f"{results['processor']}, {results['threads']} threads"
    print(machine, results["versions"], report.table(entries), sep="\n\n")
    for rival, some in zip(
        ("a library's own operator", "a composition"), report.by_kind_of_rival(entries)
    ):
        if some:
            print("", f"Against {rival}:", "", report.summary(some), sep="\n")
    if {"main", "large"} <= {each["group"] for each in entries}:
        print("", report.growth(entries), sep="\n")
    chart.draw(machine, entries, [], arguments.chart)
    report.exit_if_ours_disagree(entries)
    if commit:
        names = arguments.operators or WORKLOADS
        parts = {name: [each for each in entries if each["operator"] == name] for name in names}
        published.publish(commit, results["versions"], parts)


if __name__ == "__main__":
    main()
