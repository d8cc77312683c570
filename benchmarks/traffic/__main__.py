"""Prints counters of nvcc's PTX on the benchmark's rows.

They are counts of what the instructions ask for. They are not times, and know nothing of caches.
"""

from __future__ import annotations

import argparse
import sys

from tools import virtual_card

from ..operators import ON_CUDA, WORKLOADS
from ..report import markdown
from ..workload import GROUPS
from .counting import Counts, count

_HEADER = [
    *("Operator", "Workload", "Pass", "Path", "Launches", "Blocks", "Registers"),
    *("Instructions, M", "Least MB", "Sectors, MB", "Store fill", "Bank conflicts", "Atomics, M"),
]


def _cells(counts: Counts) -> list[str]:
    memsets = len(counts.records) - len(counts.launches)
    return [
        *(counts.row.operator, counts.row.label, counts.name),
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


def main() -> None:
    parser = argparse.ArgumentParser("./build.sh traffic", description=__doc__)
    parser.add_argument("operators", nargs="*", help=f"any of {', '.join(ON_CUDA)}")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    arguments = parser.parse_args()
    if set(arguments.operators) - set(ON_CUDA):
        parser.error(f"the operators are {', '.join(ON_CUDA)}")
    if not virtual_card.IS_BUILT:
        sys.exit(virtual_card.NOT_BUILT)
    rows = [row for name in arguments.operators or ON_CUDA for row in WORKLOADS[name].rows()]
    counted = [each for row in rows if row.group in arguments.groups for each in count(row)]
    print(markdown(_HEADER, map(_cells, counted)))
    print("\nBlocks and registers are those of the launch with the most instructions.")


if __name__ == "__main__":
    main()
