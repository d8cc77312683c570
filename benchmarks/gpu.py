"""Times the CUDA kernels beside PyTorch and a device copy, without MindSpore.

With --simulate the same code runs on the host, against the simulated library and on tiny shapes.
That keeps it working where there is no GPU; its times mean nothing.
"""

from __future__ import annotations

import argparse
import dataclasses
import functools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from tests.harness.backends import Spec, open_library

from . import measure, report
from .libraries import Prepared, from_torch, prepare_torch, to_torch
from .operators import WORKLOADS
from .workload import Row


class Bench:
    def __init__(self, simulate: bool) -> None:
        self.library = open_library("simulated" if simulate else "cuda")
        self.device = "cpu" if simulate else "cuda"
        self.seconds = 0.0 if simulate else 0.1
        self.timer: measure.Timer = measure.wall_clock if simulate else self._time_with_events
        self.infer = functools.cache(lambda kernel, specs: kernel.infer(specs))

    def launch(self, name: str, options: dict[str, Any], *operands: Any) -> list[Any]:
        kernel = self.library.kernels[name]
        specs = [Spec(tuple(x.shape), str(x.dtype).removeprefix("torch.")) for x in operands]
        given = [kernel.header(options, 0, len(specs), specs[0].dtype), *specs]
        made = self.infer(kernel, tuple(given))
        outputs = [
            torch.empty(x.shape, dtype=getattr(torch, x.dtype), device=self.device) for x in made
        ]
        stream = torch.cuda.current_stream().cuda_stream if self.device == "cuda" else 0
        kernel.run(given + made, [0, *(x.data_ptr() for x in (*operands, *outputs))], stream)
        return outputs[:-1]

    @functools.cached_property
    def _larger_than_the_cache(self) -> Any:
        return torch.empty(256 << 20, dtype=torch.uint8, device="cuda")

    def _time_with_events(self, call: Callable[[], Any]) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        self._larger_than_the_cache.zero_()
        # Holds the GPU for a millisecond, so that Python's launches are queued before the start.
        torch.cuda._sleep(2_000_000)
        start.record()
        call()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    def copy_ms(self, bytes_moved: int) -> float:
        source, target = torch.rand(2, max(bytes_moved // 8, 1), device=self.device)
        return float(
            measure.time_calls(lambda: target.copy_(source), self.seconds, self.timer)["ms"]
        )

    def time_row(self, row: Row, name: str, drawn: Any, compile_rival: bool) -> report.Entry:
        workload = WORKLOADS[row.operator]
        inputs, dout = drawn[0], drawn[1] if name == "both" else None
        expected = measure.expected_answer(workload, row, inputs, dout, self.device)
        tensors = [to_torch(each, row.dtype, self.device) for each in inputs]
        sens = None if dout is None else to_torch(dout, row.dtype, self.device)

        def ours() -> list[Any]:
            return workload.kernels(row, self.launch, tensors, sens)[sens is not None :]

        calls = {"ours": Prepared(ours, from_torch)}
        for library in ("torch-eager", "torch-compile")[: 1 + compile_rival]:
            compiled = library == "torch-compile"
            calls[library] = prepare_torch(
                workload.torch(row), compiled, row.dtype, inputs, dout, self.device
            )
        times = {}
        for library, prepared in calls.items():
            try:
                times[library] = {
                    "agrees": measure.is_right(prepared, expected, row.dtype),
                    **measure.time_calls(prepared.call, self.seconds, self.timer),
                }
            except Exception as error:
                # A rival may run out of memory or lack its compiler; the other rows still count.
                if library == "ours":
                    raise
                times[library] = measure.failure(error)
        limit = self.copy_ms(workload.elements_moved(row, name == "both") * row.element_bytes)
        return report.entry(row, name, limit, times)


def _rows(operators: list[str], simulate: bool) -> list[Row]:
    main = [row for name in operators for row in WORKLOADS[name].rows() if row.group == "main"]
    return list(map(Row.tiny, main)) if simulate else main + list(map(_sixteen_times, main))


def _sixteen_times(row: Row) -> Row:
    axis = -1 if row.options.get("axis") == 0 else 0
    shape = list(row.shape)
    shape[axis] *= 16
    return dataclasses.replace(row, group="16x", shape=tuple(shape))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--json", type=Path, default=Path("build/gpu/bench.json"))
    parser.add_argument("--seconds", type=float, default=200,
                        help="late rows go without torch.compile, then are left out")  # fmt: skip
    arguments = parser.parse_args()
    start, bench, entries = time.monotonic(), Bench(arguments.simulate), []
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    for row in _rows(arguments.operators, arguments.simulate):
        used = (time.monotonic() - start) / arguments.seconds
        if used > 0.85:
            print(f"out of time: {row.operator} {row.label}", file=sys.stderr)
            continue
        compile_rival = used < 0.6 and not arguments.simulate
        drawn = measure.draw(WORKLOADS[row.operator], row)
        for name in row.passes:
            try:
                entries.append(bench.time_row(row, name, drawn, compile_rival))
            except torch.cuda.OutOfMemoryError:
                print(f"out of memory: {row.operator} {row.label} {name}", file=sys.stderr)
            # After every row, so that a run that is cut short leaves its figures.
            arguments.json.write_text(json.dumps(entries, indent=1))
    print(report.table(entries), report.summary(entries, with_targets=False), sep="\n\n")
    report.exit_if_ours_disagree(entries)


if __name__ == "__main__":
    main()
