"""One library's process: `python -m benchmarks.worker JOB RESULT`, both JSON files."""

from __future__ import annotations

import json
import resource
import sys
from pathlib import Path
from typing import Any

from . import libraries, limits, measure
from .operators import WORKLOADS
from .workload import Row


def _expected_answers(row: Row) -> dict[str, Any]:
    """What the other processes compare with. A large row is a main one that has been checked."""
    if row.group == "large":
        return dict.fromkeys(row.passes)
    workload = WORKLOADS[row.operator]
    inputs, dout = measure.draw(workload, row)
    return {
        name: measure.expected_answer(workload, row, inputs, dout if name == "both" else None)
        for name in row.passes
    }


def _time_library(job: dict[str, Any], row: Row, answers: dict[str, Any]) -> dict[str, Any]:
    workload = WORKLOADS[row.operator]
    inputs, dout = measure.draw(workload, row)
    results: dict[str, Any] = {}
    before = _peak_megabytes()
    for name in row.passes:
        sens = dout if name == "both" else None
        try:
            prepared = libraries.prepare(
                job["library"], workload, row, inputs, sens, job["threads"]
            )
            if prepared:
                answer = answers[name]
                results[name] = measure.check_and_time(prepared, answer, row.dtype, job["seconds"])
                results[name]["peak_mb"] = _peak_megabytes() - before
        except Exception as error:
            # Rivals lack kernels for some types, and each says so in its own way.
            if job["library"] in libraries.OURS:
                raise
            results[name] = measure.failure(error)
    if job["library"] in libraries.OURS:
        # Beside the row, since memory bandwidth drifts on a shared machine.
        for name, time in results.items():
            moved = workload.elements_moved(row, name == "both") * row.element_bytes
            time["copy_ms"] = limits.copy_ms(moved, job["threads"], job["seconds"] / 2)
    return results


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(job_file: str, result_file: str) -> None:
    job = json.loads(Path(job_file).read_text())
    rows = [Row(**{**fields, "shape": tuple(fields["shape"])}) for fields in job["rows"]]
    is_oracle = job["library"] == "oracle"
    result: dict[str, Any] = {
        "versions": libraries.configure("torch" if is_oracle else job["library"], job["threads"])
    }
    if is_oracle:
        result["rows"] = [_expected_answers(row) for row in rows]
        result["operations_per_ms"] = limits.operations_per_ms(job["seconds"])
    else:
        result["rows"] = [_time_library(job, *pair) for pair in zip(rows, job["answers"])]
    Path(result_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
