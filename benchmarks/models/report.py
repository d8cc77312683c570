"""The table of whole models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import report

#: A "job" in one "mode" and with one kind of "settings", and its "times" by side.
Comparison = dict[str, Any]


def ratio(row: Comparison, rival: str) -> float:
    return float(row["times"][rival]["ms"] / row["times"]["ours"]["ms"])


def table(rows: Sequence[Comparison]) -> str:
    lines = [
        [
            *(row[key] for key in ("job", "settings", "mode")),
            *(report.with_spread(row["times"][side]) for side in ("torch", "built-ins", "ours")),
            *(report.as_times(ratio(row, rival)) for rival in ("torch", "built-ins")),
        ]
        for row in rows
    ]
    times = ["PyTorch, ms", "Built-ins, ms", "ms_ops, ms"]
    header = ["Job", "Settings", "Mode", *times, "Against PyTorch", "Against built-ins"]
    return report.markdown(header, lines)
