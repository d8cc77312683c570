"""Bars of speed-ups, eager beside jit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import report
from .models.report import Comparison, ratio

_COLOURS = {"eager": "#2a78b5", "jit": "#e8862a"}

#: By label, and then by mode.
Ratios = Mapping[str, Mapping[str, float]]


def _of_models(models: Sequence[Comparison], rival: str) -> Ratios:
    by_job: dict[str, dict[str, float]] = {}
    for each in models:
        if each["settings"] == "tuned" and (found := ratio(each, rival)):
            by_job.setdefault(each["job"], dict.fromkeys(_COLOURS, 0))[each["mode"]] = found
    return by_job


def _of_operators(entries: Sequence[report.Entry]) -> Ratios:
    return {
        name: {x: report.mean_ratio(entries, name, "main", f"ours-{x}") or 0 for x in _COLOURS}
        for name in dict.fromkeys(each["operator"] for each in entries)
    }


def draw(
    title: str, entries: Sequence[report.Entry], models: Sequence[Comparison], path: Path
) -> None:
    from matplotlib.figure import Figure

    own, composed = report.by_kind_of_rival([x for x in entries if x["group"] == "main"])
    panels = {
        "Whole models with launch_blocking, against PyTorch": _of_models(models, "torch"),
        "The same, against MindSpore's built-ins": _of_models(models, "built-ins"),
        "Operators, against the fastest library's own": _of_operators(own),
        "Operators, against a composition of others": _of_operators(composed),
    }
    heights = {heading: len(ratios) for heading, ratios in panels.items() if ratios}
    if not heights:
        return
    figure = Figure(figsize=(9, 2 + 0.38 * sum(heights.values())), layout="constrained")
    figure.suptitle(title, fontsize=10)
    column = figure.subplots(
        len(heights), height_ratios=list(heights.values()), squeeze=False, sharex=True
    )
    for heading, (axes,) in zip(heights, column):
        _draw_bars(axes, heading, panels[heading])
    column[0, 0].legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=100)


def _draw_bars(axes: Any, heading: str, ratios: Ratios) -> None:
    """On a logarithmic axis and from 1x, so that a loss shows as plainly as a gain."""
    labels = sorted(ratios, key=lambda label: -max(ratios[label].values()))
    axes.set_xscale("log")
    for (mode, colour), shift in zip(_COLOURS.items(), (-0.2, 0.2)):
        places = [index + shift for index in range(len(labels))]
        values = [ratios[x][mode] or 1 for x in labels]
        bars = axes.barh(places, [x - 1 for x in values], 0.38, left=1, color=colour, label=mode)
        texts = [report.as_times(ratios[x][mode] or None) for x in labels]
        axes.bar_label(bars, texts, padding=3, fontsize=8)
    axes.axvline(1, color="#555555", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(labels)), [label.replace(", ", ",\n") for label in labels], size=9)
    axes.tick_params(axis="x", which="both", bottom=False, labelbottom=False)
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.02)
    axes.set_title(heading, fontsize=10, loc="left", weight="bold")
    axes.spines[["top", "right", "bottom"]].set_visible(False)
