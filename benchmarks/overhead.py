"""Times eager calls on tiny tensors, where the kernel is nothing and the way to it is all."""

from __future__ import annotations

import argparse
from functools import partial

import mindspore as ms

from . import libraries, measure, published, report
from .operators import WORKLOADS
from .workload import Workload

_LIBRARIES = ("mindspore-eager", "ours-eager")


def _sampler(library: str, workload: Workload) -> measure.Sampler | None:
    row = workload.rows()[0].tiny()
    prepared = libraries.prepare(library, workload, row, measure.draw(workload, row)[0], None, 1)
    return prepared and partial(measure.sample_calls, prepared.call)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    published.add_option(parser)
    arguments = parser.parse_args()
    ms.set_device("CPU")
    rows = []
    for name, workload in WORKLOADS.items():
        samplers = {x: sampler for x in _LIBRARIES if (sampler := _sampler(x, workload))}
        if len(samplers) == len(_LIBRARIES):
            times = measure.time_in_turns(samplers, 0.5)
            rows.append(report.comparison(name, "eager", *(times[x]["ms"] for x in _LIBRARIES)))
    print(report.comparisons(rows, unit="µs"), end="\n\n")
    if arguments.publish:
        published.publish({"tiny calls": rows})


if __name__ == "__main__":
    main()
