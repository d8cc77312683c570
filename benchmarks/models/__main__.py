"""Times whole models on CPU: in PyTorch, on MindSpore's built-ins and on ms_ops."""

from __future__ import annotations

import argparse
import importlib
import itertools
import os
import sys
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version

import numpy as np

from .. import measure, published, remote
from . import MODELS, UPDATES, report
from .job import Job
from .runner import SETTINGS, Runner

_MODES, _SIDES = ("eager", "jit"), ("built-ins", "ours")


def _compare(job: Job, seconds: float) -> list[report.Comparison]:
    """Each side has a process for each kind of settings, and all take turns."""
    threads = {"OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)))}
    with ExitStack() as stack:

        def start(side: str, settings: str) -> remote.Remote:
            variables = {**threads, **remote.KEEP_MEMORY} if side == "torch" else SETTINGS[settings]
            return stack.enter_context(remote.start(Runner, side, settings, variables=variables))

        pytorch = start("torch", "default")
        runners = {key: start(*key) for key in itertools.product(_SIDES, SETTINGS)}
        weights = runners["built-ins", "default"].ask("weights", job)
        first_result = pytorch.ask("prepare", job, "eager", weights)[0]
        samplers = {"torch": partial(pytorch.ask, "sample", "eager")}
        for mode, settings in itertools.product(_MODES, SETTINGS):
            print(job.label, mode, settings, file=sys.stderr, flush=True)
            expected, found = (runners[x, settings].ask("prepare", job, mode) for x in _SIDES)
            for want, got in [*zip(expected, found), (first_result, found[0])]:
                if not np.linalg.norm(got - want) <= job.tolerance * np.linalg.norm(want):
                    sys.exit(f"{job.label}: the models disagree")
            for side in _SIDES:
                sample = partial(runners[side, settings].ask, "sample", mode)
                samplers[f"{side} {settings} {mode}"] = sample
        times = measure.time_in_turns(samplers, seconds)
    return [
        {
            "job": job.label,
            "settings": settings,
            "mode": mode,
            "times": {
                "torch": times["torch"],
                **{side: times[f"{side} {settings} {mode}"] for side in _SIDES},
            },
        }
        for settings, mode in itertools.product(SETTINGS, _MODES)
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
