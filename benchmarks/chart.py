"""Bars of speed-ups, eager beside jit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import report

_COLOURS = {"eager": "#2a78b5", "jit": "#e8862a"}

#: By label, and then by mode.
Ratios = Mapping[str, Mapping[str, float]]


def draw(entries: Sequence[report.Entry], models: Sequence[report.Comparison], path: Path) -> None:
    from matplotlib.figure import Figure

    by_job: dict[str, dict[str, float]] = {}
    for each in models:
        by_job.setdefault(each["job"], {})[each["mode"]] = each["built_ins_ms"] / each["ours_ms"]
    by_operator = {
        name: {x: report.mean_ratio(entries, name, "main", f"ours-{x}") or 0 for x in _COLOURS}
        for name in dict.fromkeys(each["operator"] for each in entries)
    }
    panels = {
        "Whole models, against the same model on MindSpore's built-ins": by_job,
        "Operators, against the fastest rival on each workload": by_operator,
    }
    heights = {title: len(ratios) for title, ratios in panels.items() if ratios}
    figure = Figure(figsize=(9, 1.4 + 0.4 * sum(heights.values())), layout="constrained")
    column = figure.subplots(len(heights), height_ratios=list(heights.values()), squeeze=False)
    for title, (axes,) in zip(heights, column):
        _draw_bars(axes, title, panels[title])
    column[-1, 0].legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=100)


def _draw_bars(axes: Any, title: str, ratios: Ratios) -> None:
    labels = sorted(ratios, key=lambda label: -max(ratios[label].values()))
    for (mode, colour), shift in zip(_COLOURS.items(), (-0.2, 0.2)):
        places = [index + shift for index in range(len(labels))]
        bars = axes.barh(places, [ratios[x][mode] for x in labels], 0.38, color=colour, label=mode)
        axes.bar_label(bars, fmt="%.1fx", padding=3, fontsize=8)
    axes.axvline(1, color="#555555", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(labels)), [label.replace(", ", ",\n") for label in labels], size=9)
    axes.set_xticks([])
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.02)
    axes.set_title(title, fontsize=10, loc="left", weight="bold")
    axes.spines[["top", "right", "bottom"]].set_visible(False)
