"""The committed results, from which docs/performance.md and the README's chart are written.

results.json has one part for each thing that can be timed on its own: an operator, a whole
model, the training step, the tiny calls and the sweep. `--publish` replaces the parts that a run
has measured. Run as a module, this writes the page again after a change of its text in page.md.
"""

from __future__ import annotations

import argparse
import json
import platform
import re
from collections import defaultdict
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import Any

from tools.libraries import ROOT

from . import chart, report, sweep
from .operators import WORKLOADS

RESULTS = Path(__file__).with_name("results.json")
PAGE, CHART = ROOT / "docs" / "performance.md", ROOT / "docs" / "pictures" / "speed.png"
MODELS = ("vit", "mask2former", "moving_average")

#: By name. Each has "rows", and the "processor" and "versions" that they were measured with.
Parts = dict[str, dict[str, Any]]


def add_option(parser: argparse.ArgumentParser) -> None:
    text = "also write the figures into benchmarks/results.json and docs/performance.md"
    parser.add_argument("--publish", action="store_true", help=text)


def processor() -> str:
    """A virtual machine may hide the model's name, so its numbers are given too."""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def load() -> Parts:
    parts: Parts = json.loads(RESULTS.read_text())
    return parts


def publish(rows_by_part: Mapping[str, Any], versions: Mapping[str, str] | None = None) -> None:
    parts = load()
    versions = {**{name: version(name) for name in ("ms_ops", "mindspore")}, **(versions or {})}
    for name, rows in rows_by_part.items():
        parts[name] = {"processor": processor(), "versions": versions, "rows": rows}
    rounded = json.loads(json.dumps(parts), parse_float=lambda text: float(f"{float(text):.4g}"))
    # A line for each row, so that a diff shows which have moved.
    RESULTS.write_text(
        re.sub(r'(\{"operator"|\{"job"|"rows":)', r"\n\1", json.dumps(rounded)) + "\n"
    )
    _write(rounded)


def _rows(parts: Parts, *names: str) -> list[Any]:
    return [row for name in names if name in parts for row in parts[name]["rows"]]


def _machines(parts: Parts) -> str:
    names: dict[str, list[str]] = defaultdict(list)
    versions: dict[str, set[str]] = defaultdict(set)
    for name, part in sorted(parts.items()):
        names[part["processor"]].append(name)
        versions[part["processor"]].update(map(" ".join, part["versions"].items()))
    lines = [
        [each, ", ".join(sorted(versions[each])), ", ".join(measured) if len(names) > 1 else "All"]
        for each, measured in names.items()
    ]
    return report.markdown(["Processor", "Versions", "Figures"], lines)


def page(parts: Parts) -> str:
    entries, swept = _rows(parts, *WORKLOADS), _rows(parts, "sweep")
    return Template(Path(__file__).with_name("page.md").read_text()).substitute(
        summary=report.summary(entries),
        models=report.comparisons(_rows(parts, *MODELS)),
        dense=report.comparisons(_rows(parts, "dense")),
        training=report.comparisons(_rows(parts, "training")),
        tiny_calls=report.comparisons(_rows(parts, "tiny calls"), unit="µs"),
        sweep_summary=sweep.summary(swept),
        sweep_worst=sweep.worst(swept, 10),
        growth=report.growth(entries),
        rows=report.table([each for each in entries if each["group"] != "large"]),
        machines=_machines(parts),
    )


def _write(parts: Parts) -> None:
    PAGE.write_text(page(parts))
    chart.draw(_rows(parts, *WORKLOADS), _rows(parts, *MODELS), CHART)


if __name__ == "__main__":
    _write(load())
