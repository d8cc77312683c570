"""Prints counters of nvcc's PTX on the benchmark's rows, and fails if one is over its limit.

They are counts of what the instructions ask for. They are not times, and know nothing of caches.
"""

from __future__ import annotations

import argparse
import math
import sys

from tools import virtual_card

from ..operators import WORKLOADS
from ..report import markdown
from ..workload import GROUPS
from .counting import Counts, count
from .limits import Verdict, judge

_HEADER = [
    *("Operator", "Workload", "Pass", "Path", "Launches", "Blocks", "Registers"),
    *("Instructions, M", "Least MB", "Sectors, MB", "Store fill", "Bank conflicts", "Atomics, M"),
]


def _place(counts: Counts) -> list[str]:
    return [counts.row.operator, counts.row.label, counts.name]


def _cells(counts: Counts) -> list[str]:
    memsets = len(counts.records) - len(counts.launches)
    return [
        *_place(counts),
        ", ".join(counts.paths),
        f"{len(counts.launches)}" + (f" + {memsets} memset" if memsets else ""),
        f"{counts.main_launch['blocks']}",
        f"{counts.registers}",
        f"{counts.total('instructions') / 1e6:.1f}",
        f"{counts.least_bytes / 1e6:.0f}",
        f"{counts.sector_bytes / 1e6:.0f}",
        f"{counts.store_fill:.0%}",
        f"{counts.bank_conflicts:.2f}",
        f"{counts.total('atomics') / 1e6:.1f}",
    ]


def _verdict_cells(counts: Counts, verdict: Verdict) -> list[str]:
    limit = verdict.limit
    bound = f"at least {limit.least}" if math.isinf(limit.most) else f"at most {limit.most}"
    outcome = verdict.reason or "holds" if verdict.holds else "FAILS"
    return [*_place(counts), limit.name, f"{verdict.value:.4g}", bound, outcome]


def main() -> None:
    parser = argparse.ArgumentParser("./build.sh traffic", description=__doc__)
    parser.add_argument("operators", nargs="*", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    arguments = parser.parse_args()
    if set(arguments.operators) - set(WORKLOADS):
        parser.error(f"the operators are {', '.join(WORKLOADS)}")
    if not virtual_card.IS_BUILT:
        sys.exit(virtual_card.NOT_BUILT)
    rows = [row for name in arguments.operators or WORKLOADS for row in WORKLOADS[name].rows()]
    counted = [each for row in rows if row.group in arguments.groups for each in count(row)]
    print(markdown(_HEADER, map(_cells, counted)))
    print("\nBlocks and registers are those of the launch with the most instructions.\n")
    verdicts = [(counts, verdict) for counts in counted for verdict in judge(counts)]
    header = ["Operator", "Workload", "Pass", "Counter", "Value", "Limit", "Verdict"]
    print(markdown(header, (_verdict_cells(*each) for each in verdicts)))
    if failed := sum(not verdict.holds for _, verdict in verdicts):
        sys.exit(f"{failed} counters are over their limits")


if __name__ == "__main__":
    main()
