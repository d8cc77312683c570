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


def _prepare_answers(row: Row, seconds: float) -> dict[str, Any]:
    """What the other processes compare with, and the times that nothing can beat."""
    workload = WORKLOADS[row.operator]
    drawn = None if row.group == "large" else measure.draw(workload, row)
    results = {}
    for name in row.passes:
        both = name == "both"
        bytes_moved = workload.elements_moved(row, both) * row.element_bytes
        answer = drawn and measure.expected_answer(
            workload, row, drawn[0], drawn[1] if both else None
        )
        results[name] = {"answer": answer, "copy_ms": limits.copy_ms(bytes_moved, seconds / 3)}
    return results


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
                answer = answers[name]["answer"]
                results[name] = measure.check_and_time(prepared, answer, row.dtype, job["seconds"])
                results[name]["peak_mb"] = _peak_megabytes() - before
        except Exception as error:
            # Rivals lack kernels for some types, and each says so in its own way.
            if job["library"] in libraries.OURS:
                raise
            results[name] = measure.failure(error)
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
        result["rows"] = [_prepare_answers(row, job["seconds"]) for row in rows]
        result["operations_per_ms"] = limits.operations_per_ms(job["seconds"])
    else:
        result["rows"] = [_time_library(job, *pair) for pair in zip(rows, job["answers"])]
    Path(result_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
