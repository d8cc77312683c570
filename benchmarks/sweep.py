"""Seeded random rows, to find the shapes on which ms_ops is slow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from . import report
from .libraries import OURS
from .workload import Row, Shape, Workload

_TYPES = ("float32",) * 5 + ("float16", "bfloat16", "float64")
#: Shorter calls mostly time MindSpore.
_SHORTEST_MS = 1.0


def _shape(rng: np.random.Generator, elements: float, rank: int, divisor: float = 1) -> Shape:
    """Uneven shares of the size, so that axes of 1 and very long ones are both common."""
    shares = rng.dirichlet([0.7] * rank)
    return tuple(max(round((elements / divisor) ** share), 1) for share in shares.tolist())


def draw_rows(workload: Workload, count: int, seed: int) -> list[Row]:
    rng, rows = np.random.default_rng([seed, *workload.name.encode()]), []
    for _ in range(count):
        elements = math.exp(rng.uniform(math.log(2e5), math.log(8e6)))
        shape, options = workload.random_row(rng, partial(_shape, rng, elements))
        dtype = str(rng.choice([each for each in _TYPES if each in workload.torch_types]))
        rows.append(Row(workload.name, "random", shape, options, dtype))
    return rows


def _rated(entries: Sequence[report.Entry]) -> list[tuple[float, report.Entry]]:
    """From the lowest ratio up, the rows where ours takes a millisecond or more."""
    rated = [
        (ratio, each)
        for each in entries
        if (ratio := report.ratio(each))
        and (ours := report.best(each, True))
        and ours[1] >= _SHORTEST_MS
    ]
    return sorted(rated, key=lambda pair: pair[0])


def worst(entries: Sequence[report.Entry], count: int = 20) -> str:
    return report.table([each for _, each in _rated(entries)[:count]])


def summary(entries: Sequence[report.Entry]) -> str:
    lines = []
    for operator in dict.fromkeys(each["operator"] for each in entries):
        own = [each for each in entries if each["operator"] == operator]
        means = (report.mean_ratio(own, operator, "random", call) for call in OURS)
        ratios = [ratio for ratio, _ in _rated(own)]
        mean_cell = " / ".join(f"{mean:.1f}x" for mean in means if mean)
        lowest = f"{ratios[0]:.1f}x" if ratios else ""
        lines.append([operator, str(len(own)), mean_cell, str(len(ratios)), lowest])
    header = ["Operator", "Calls", "Eager / jit", "Of a millisecond or more", "Lowest ratio"]
    return report.markdown(header, lines)
