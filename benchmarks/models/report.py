"""The table of whole models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import report

#: A "job" in one "mode" and with one kind of "settings", and its "times" by side.
Comparison = dict[str, Any]


_SIDES = ("torch", "built-ins", "ours")


def ratio(row: Comparison, rival: str) -> float | None:
    """None if the rival cannot run the job."""
    times = row["times"]
    return float(times[rival]["ms"] / times["ours"]["ms"]) if rival in times else None


def _cells(row: Comparison) -> list[str]:
    times = [row["times"].get(side) for side in _SIDES]
    return [
        row["job"],
        f"{row['mode']}, {row['settings']}",
        *(report.with_spread(each) or "cannot run" for each in times),
        *(report.as_times(ratio(row, rival)) for rival in _SIDES[:2]),
        " / ".join(f"{each['megabytes']:.0f}" if each else "-" for each in times),
    ]


def table(rows: Sequence[Comparison]) -> str:
    times = ["PyTorch, ms", "Built-ins, ms", "ms_ops, ms"]
    header = [
        "Job",
        "Mode",
        *times,
        "Against PyTorch",
        "Against built-ins",
        "Peak MiB of the three",
    ]
    return report.markdown(header, map(_cells, rows))
