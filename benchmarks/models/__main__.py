"""Times whole models on CPU: in PyTorch, on MindSpore's built-ins and on ms_ops."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from .. import measure, published, remote
from . import MODELS, UPDATES, report
from .job import Job
from .runner import SETTINGS, Runner

#: The settings and the mode of each row. `launch_blocking` does nothing for a graph.
_WAYS = (("default", "eager"), ("tuned", "eager"), ("tuned", "jit"))


def _compare(job: Job, seconds: float) -> list[report.Comparison]:
    """Each side has a process for each way, and all take turns."""
    threads = {"OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)))}
    sides = ("built-ins", "ours") if job.has_built_ins else ("ours",)
    ways = [each for each in _WAYS if job.compiles or each[1] == "eager"]
    with ExitStack() as stack:

        def start(side: str, settings: str) -> remote.Remote:
            variables = {**threads, **remote.KEEP_MEMORY} if side == "torch" else SETTINGS[settings]
            return stack.enter_context(remote.start(Runner, side, settings, variables=variables))

        runners = {(side, *way): start(side, way[0]) for way in ways for side in sides}
        weights = (
            runners["built-ins", "default", "eager"].ask("weights", job)
            if job.has_built_ins
            else {}
        )
        pytorch = start("torch", "default")
        # Loading and compiling take most of the time, so two processes do that at once.
        print(job.label, file=sys.stderr, flush=True)
        with ThreadPoolExecutor(2) as pool:
            first = {
                key: pool.submit(runners[key].ask, "prepare", job, key[2], {})
                for key in reversed(runners)
            }
            expected = pool.submit(pytorch.ask, "prepare", job, "eager", weights).result()[0]
        for settings, mode in ways:
            results = [first[side, settings, mode].result() for side in sides]
            for want, got in [*zip(results[0], results[-1]), (expected, results[-1][0])]:
                if not np.linalg.norm(got - want) <= job.tolerance * np.linalg.norm(want):
                    sys.exit(f"{job.label}, {mode}, {settings}: the models disagree")
        everyone: dict[Any, remote.Remote] = {"torch": pytorch}
        everyone.update(runners)
        samplers = {key: partial(each.ask, "sample") for key, each in everyone.items()}
        times = measure.time_in_turns(samplers, seconds)
        for key, each in everyone.items():
            times[key]["megabytes"] = each.ask("peak_megabytes")
    return [
        {
            "job": job.label,
            "settings": settings,
            "mode": mode,
            "times": {"torch": times["torch"], **{x: times[x, settings, mode] for x in sides}},
        }
        for settings, mode in ways
    ]


def main() -> None:
    names = MODELS + UPDATES
    parser = argparse.ArgumentParser("./build.sh models", description=__doc__)
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(names)}")
    parser.add_argument("--seconds", type=float, default=2, help="how long to time each step for")
    published.add_option(parser)
    arguments = parser.parse_args()
    if set(arguments.models) - set(names):
        parser.error(f"the models are {', '.join(names)}")
    commit = arguments.publish and published.commit()
    for name in arguments.models or names:
        jobs = importlib.import_module(f"{__package__}.{name}").JOBS
        rows = [row for job in jobs for row in _compare(job, arguments.seconds)]
        print(report.table(rows), end="\n\n", flush=True)
        if commit:
            packages = ("mindspore", "mindcv", "mindone", "transformers")
            published.publish(commit, {each: version(each) for each in packages}, {name: rows})


if __name__ == "__main__":
    main()
