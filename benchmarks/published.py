"""The committed results, from which docs/performance.md and the README's chart are written.

results.json has a part for each operator, each whole model and the sweep. All are from one
processor, and those of a section of the page from one commit of the product. `--publish` replaces
the parts that a run has measured. At another commit it drops the rest of their section, and on
another processor all the rest. Run as a module, this writes the page again, as page.md now has it.
"""

from __future__ import annotations

import argparse
import json
import platform
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

from tools.libraries import ROOT

from . import chart, report, sweep
from .models import MODELS, UPDATES
from .models import report as model_report
from .operators import WORKLOADS

RESULTS = Path(__file__).with_name("results.json")
PAGE, CHART = ROOT / "docs" / "performance.md", ROOT / "docs" / "pictures" / "speed.png"
_PRODUCT = ("aot_kernels", "bprop", "ms_ops")

_TRANSFORMER = ("attention", "cross_entropy", "norm", "softmax")
_OTHER_OPERATORS = tuple(name for name in WORKLOADS if name not in _TRANSFORMER)
_SECTIONS = {
    **dict.fromkeys(MODELS + UPDATES, "models"),
    **dict.fromkeys(_TRANSFORMER, "transformer"),
    **dict.fromkeys((*_OTHER_OPERATORS, "sweep"), "operators"),
}

#: The "processor", the "versions", the "commits" by section, and the "parts", which are lists of
#: rows by name.
Results = dict[str, Any]


def add_option(parser: argparse.ArgumentParser) -> None:
    text = "also write the figures into benchmarks/results.json and docs/performance.md"
    parser.add_argument("--publish", action="store_true", help=text)


def processor() -> str:
    """A virtual machine may hide the model's name, so its numbers are given too."""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def commit() -> str:
    """The last that changed the product. Ask before measuring, since it exits if there is none."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments, "--", *_PRODUCT], cwd=ROOT, text=True)

    if git("status", "--porcelain"):
        sys.exit(f"--publish names a commit, so commit the changes in {', '.join(_PRODUCT)} first")
    return git("log", "-1", "--format=%h").strip()


def load() -> Results:
    results: Results = json.loads(RESULTS.read_text())
    return results


def merged(old: Results, new: Results) -> Results:
    if old["processor"] != new["processor"]:
        return new
    commits = {**old["commits"], **new["commits"]}
    kept = {
        name: rows
        for name, rows in old["parts"].items()
        if commits[_SECTIONS[name]] == old["commits"][_SECTIONS[name]]
    }
    versions = {**old["versions"], **new["versions"]}
    return {**new, "commits": commits, "versions": versions, "parts": {**kept, **new["parts"]}}


def publish(measured_commit: str, versions: Mapping[str, str], parts: Mapping[str, Any]) -> None:
    commits = {_SECTIONS[name]: measured_commit for name in parts}
    new = {"processor": processor(), "commits": commits, "versions": versions}
    text = json.dumps(merged(load(), {**new, "parts": parts}))
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.4g}"))
    # A line for each row, so that a diff shows which have moved.
    RESULTS.write_text(re.sub(r'(\{"operator"|\{"job")', r"\n\1", json.dumps(rounded)) + "\n")
    _write(rounded)


def _rows(results: Results, *names: str) -> list[Any]:
    return [row for name in names for row in results["parts"].get(name, ())]


def _rated(entries: list[report.Entry]) -> list[report.Entry]:
    """The other rows have tables of their own."""
    return [each for each in entries if each["group"] not in ("large", "tiny")]


def page(results: Results) -> str:
    entries, swept = _rows(results, *_OTHER_OPERATORS), _rows(results, "sweep")
    rated, transformer = _rated(entries), _rated(_rows(results, *_TRANSFORMER))
    own, composed = report.by_kind_of_rival(rated)
    return Template(Path(__file__).with_name("page.md").read_text()).substitute(
        processor=results["processor"],
        **{f"{each}_commit": results["commits"].get(each) for each in _SECTIONS.values()},
        transformer=report.summary(transformer),
        transformer_worst=report.table(report.worst_of_each(transformer)),
        versions=", ".join(map(" ".join, sorted(results["versions"].items()))),
        models=model_report.table(_rows(results, *MODELS)),
        updates=model_report.table(_rows(results, *UPDATES)),
        own=report.summary(own),
        composed=report.summary(composed),
        worst=report.table(report.worst_of_each(rated)),
        tiny_calls=report.tiny_calls(_rows(results, *WORKLOADS)),
        sweep_summary=sweep.summary(swept),
        growth=report.growth(entries),
    )


def _write(results: Results) -> None:
    PAGE.write_text(page(results))
    title = f"On CPU: two cores of an {results['processor']}"
    chart.draw(title, _rows(results, *WORKLOADS), _rows(results, *MODELS), CHART)


if __name__ == "__main__":
    _write(load())
