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


def worst(entries: Sequence[report.Entry], count: int = 20) -> str:
    return report.table(report.from_the_worst(entries)[:count])


def summary(entries: Sequence[report.Entry]) -> str:
    lines = []
    for operator in dict.fromkeys(each["operator"] for each in entries):
        own = [each for each in entries if each["operator"] == operator]
        means = (report.mean_ratio(own, operator, "random", call) for call in OURS)
        mean_cell = " / ".join(map(report.as_times, means))
        rated = report.from_the_worst(own)
        lowest = (
            [report.as_times(report.ratio(rated[0])), f"{rated[0]['label']}, {rated[0]['pass']}"]
            if rated
            else ["", ""]
        )
        lines.append([operator, str(len(own)), mean_cell, str(len(rated)), *lowest])
    header = ["Operator", "Calls", "Eager / jit", "Of a millisecond or more", "Lowest ratio", "On"]
    return report.markdown(header, lines)
