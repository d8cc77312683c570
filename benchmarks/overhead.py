"""Times eager calls on tiny tensors, where the kernel is nothing and the way to it is all."""

from __future__ import annotations

import mindspore as ms

from . import libraries, measure, report
from .operators import WORKLOADS
from .workload import Workload


def _microseconds(library: str, workload: Workload) -> float:
    row = workload.rows()[0].tiny()
    prepared = libraries.prepare(library, workload, row, measure.draw(workload, row)[0], None, 1)
    assert prepared is not None
    return 1e3 * float(measure.time_calls(prepared.call, 0.3)["ms"])


def main() -> None:
    ms.set_device("CPU")
    lines = []
    for name, workload in WORKLOADS.items():
        ours, theirs = (_microseconds(each, workload) for each in ("ours-eager", "mindspore-eager"))
        lines.append([name, f"{ours:.0f}", f"{theirs:.0f}"])
    print(report.markdown(["Tiny eager call, µs", "ms_ops", "MindSpore"], lines), end="\n\n")


if __name__ == "__main__":
    main()
