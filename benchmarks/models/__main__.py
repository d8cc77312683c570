"""Times whole models on CPU, on built-ins and on ms_ops, with MindSpore's default settings."""

from __future__ import annotations

import argparse
import itertools
import sys
import time
from functools import partial

import mindspore as ms
import numpy as np

from .. import measure, published, report
from . import dense, mask2former, moving_average, vit
from .job import Job

_MODELS = {"vit": vit, "mask2former": mask2former, "moving_average": moving_average, "dense": dense}
# On a shared machine, the ratio from four training steps moves by a fifth between runs.
_MIN_STEPS = 16


def _compare(job: Job, jit: bool, seconds: float) -> report.Comparison:
    steps = {name: job.make_step(name == "ours", jit) for name in ("theirs", "ours")}
    results, first_seconds = [], []
    for step in steps.values():
        start = time.perf_counter()
        results.append([each.copy() for each in step()])
        first_seconds.append(time.perf_counter() - start)
    for want, got in zip(*results):
        if not np.linalg.norm(got - want) <= job.tolerance * np.linalg.norm(want):
            sys.exit(f"{job.label}: the two models disagree")
    samplers = {name: partial(measure.sample_calls, step) for name, step in steps.items()}
    times = measure.time_in_turns(samplers, seconds, _MIN_STEPS)
    theirs, ours = (each["ms"] for each in times.values())
    row = report.comparison(job.label, "jit" if jit else "eager", theirs, ours)
    return {**row, "first_seconds": first_seconds}


def main() -> None:
    parser = argparse.ArgumentParser("./build.sh models", description=__doc__)
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(_MODELS)}")
    parser.add_argument("--seconds", type=float, default=10, help="how long to time each step for")
    published.add_option(parser)
    arguments = parser.parse_args()
    if set(arguments.models) - set(_MODELS):
        parser.error(f"the models are {', '.join(_MODELS)}")
    ms.set_device("CPU")
    parts: dict[str, list[report.Comparison]] = {}
    for name in arguments.models or _MODELS:
        rows = parts.setdefault(name, [])
        for job, jit in itertools.product(_MODELS[name].JOBS, (False, True)):
            print(job.label, "jit" if jit else "eager", file=sys.stderr, flush=True)
            rows.append(_compare(job, jit, arguments.seconds))
    print(*map(report.comparisons, parts.values()), sep="\n\n")
    if arguments.publish:
        published.publish(parts)
    # At exit MindSpore's Cell.__del__ fails once for each layer, which would bury the table.
    sys.unraisablehook = lambda failure: None


if __name__ == "__main__":
    main()
