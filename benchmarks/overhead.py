"""Times eager calls on tiny tensors, where the kernel is nothing and the way to it is all."""

from __future__ import annotations

from functools import partial

import mindspore as ms

from . import libraries, measure, report
from .operators import WORKLOADS
from .workload import Workload

_LIBRARIES = ("ours-eager", "mindspore-eager")


def _sampler(library: str, workload: Workload) -> measure.Sampler | None:
    row = workload.rows()[0].tiny()
    prepared = libraries.prepare(library, workload, row, measure.draw(workload, row)[0], None, 1)
    return prepared and partial(measure.sample_calls, prepared.call)


def main() -> None:
    ms.set_device("CPU")
    lines = []
    for name, workload in WORKLOADS.items():
        samplers = {x: sampler for x in _LIBRARIES if (sampler := _sampler(x, workload))}
        times = measure.time_in_turns(samplers, 0.5)
        lines.append(
            [name, *(f"{1e3 * times[x]['ms']:.0f}" if x in times else "" for x in _LIBRARIES)]
        )
    print(report.markdown(["Tiny eager call, µs", "ms_ops", "MindSpore"], lines), end="\n\n")


if __name__ == "__main__":
    main()
