"""Tables, from the results as they are written to JSON."""

from __future__ import annotations

import math
import statistics
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from .workload import Row

Entry = dict[str, Any]

#: A shorter call mostly times MindSpore.
_SHORTEST_MS = 1.0


def entry(row: Row, name: str, limit_ms: float, times: dict[str, Any]) -> Entry:
    """One pass of one row, with its `times` by library."""
    place = {"operator": row.operator, "group": row.group, "label": row.label, "pass": name}
    return {**place, "limit_ms": limit_ms, "times": times}


def exit_if_ours_disagree(entries: Iterable[Entry]) -> None:
    times = (pair for each in entries for pair in each["times"].items())
    ours = [time for library, time in times if library.startswith("ours")]
    ours += [other for time in ours for other in time.get("other_paths", {}).values()]
    if not all(time.get("agrees") for time in ours):
        sys.exit("ms_ops failed, or disagrees with PyTorch, on the rows so marked")


def best(entry: Entry, ours: bool) -> tuple[str, float] | None:
    """The fastest of our calls or of the rivals'. A rival with a wrong answer still counts."""
    times = [
        (library, time["ms"])
        for library, time in entry["times"].items()
        if "ms" in time and library.startswith("ours") == ours
    ]
    return min(times, key=lambda pair: pair[1], default=None)


def ratio(entry: Entry, library: str | None = None) -> float | None:
    """The fastest rival's time over one of our calls', by default the faster."""
    ours, rival = best(entry, True), best(entry, False)
    if not ours or not rival or "ms" not in (time := entry["times"].get(library or ours[0], {})):
        return None
    return float(rival[1] / time["ms"])


def is_contradictory(entries: Sequence[Entry]) -> bool:
    """Whether ours or a fastest rival took less for both passes of a row than for the first."""
    if len(entries) < 2:
        return False
    forward, both = (each["times"] for each in entries)
    rivals = [found[0] for each in entries if (found := best(each, False))]
    return any(
        both.get(library, {}).get("ms", math.inf) < forward.get(library, {}).get("ms", 0)
        for library in _our_calls(entries) + rivals
    )


def by_kind_of_rival(entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Those whose fastest rival is a library's own operator, and those where it is composed."""
    own: list[Entry] = []
    composed: list[Entry] = []
    for each in entries:
        if rival := best(each, False):
            (composed if each["times"][rival[0]]["composed"] else own).append(each)
    return own, composed


def from_the_worst(entries: Iterable[Entry]) -> list[Entry]:
    """From the lowest ratio up, those where ours takes long enough to time the kernel."""
    rated = (x for x in entries if ratio(x) and (ours := best(x, True)) and ours[1] >= _SHORTEST_MS)
    return sorted(rated, key=lambda each: ratio(each) or 0)


def worst_of_each(entries: Iterable[Entry]) -> list[Entry]:
    by_operator = {each["operator"]: each for each in reversed(from_the_worst(entries))}
    return [by_operator[name] for name in sorted(by_operator)]


def mean_ratio(entries: Iterable[Entry], operator: str, group: str, library: str) -> float | None:
    chosen = (each for each in entries if (each["operator"], each["group"]) == (operator, group))
    ratios = [value for each in chosen if (value := ratio(each, library))]
    return statistics.geometric_mean(ratios) if ratios else None


def _our_calls(entries: Iterable[Entry]) -> list[str]:
    return sorted({name for each in entries for name in each["times"] if name.startswith("ours")})


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in rows)


def as_times(value: float | None) -> str:
    return "" if value is None else f"{value:.{2 if value < 2 else 1}f}x"


def _ms(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def with_spread(time: dict[str, Any] | None) -> str:
    if not time:
        return ""
    if "error" in time:
        return "failed"
    return f"{_ms(time['ms'])} ±{time['spread'] / 2:.0%}" + (
        "" if time.get("agrees", True) else " (wrong)"
    )


def _share_of_limit(entry: Entry, library: str) -> str:
    return f"{entry['limit_ms'] / entry['times'][library]['ms']:.0%}"


def _absences(entry: Entry) -> str:
    """Who has no time for this row, and why."""
    times = entry["times"].items()
    return "; ".join(f"{library}: {time['error']}" for library, time in times if "error" in time)


def table(entries: Sequence[Entry], with_absences: bool = False) -> str:
    """Milliseconds, with half the interquartile range."""
    columns = _our_calls(entries)
    lines = []
    for entry in entries:
        ours, rival = best(entry, True), best(entry, False)
        lines.append(
            [
                entry["operator"],
                entry["label"],
                entry["pass"] + (" (unsteady)" if entry.get("unsteady") else ""),
                ", ".join(entry["times"][ours[0]]["paths"]) if ours else "",
                *(with_spread(entry["times"].get(name)) for name in columns),
                f"{with_spread(entry['times'][rival[0]])} {rival[0]}" if rival else "",
                " / ".join(as_times(ratio(entry, name)) for name in columns) if rival else "",
                _share_of_limit(entry, ours[0]) if ours else "",
                *([_absences(entry)] if with_absences else []),
            ]
        )
    header = [
        "Operator",
        "Workload",
        "Pass",
        "Path",
        *columns,
        "Fastest rival",
        "Ratio",
        "Of limit",
    ]
    return markdown(header + (["Did not run"] if with_absences else []), lines)


def paths(entries: Sequence[Entry]) -> str:
    """Each path that could have run in place of a chosen one, with its time over the chosen's."""
    lines = []
    for entry in entries:
        ours = entry["times"]["ours"]
        for forced, time in ours.get("other_paths", {}).items():
            place = [entry["operator"], entry["label"], entry["pass"], ", ".join(ours["paths"])]
            lines.append([*place, forced, with_spread(time), as_times(time["ms"] / ours["ms"])])
    header = ["Operator", "Workload", "Pass", "Chosen", "Forced", "ms", "Over the chosen"]
    return markdown(header, lines)


def growth(entries: Sequence[Entry]) -> str:
    """Each large row against its operator's first, which is a tenth of the size."""
    first: dict[tuple[str, str], Entry] = {}
    lines = []
    for entry in entries:
        small = first.setdefault((entry["operator"], entry["pass"]), entry)["times"].get("ours-jit")
        if entry["group"] == "large" and small:
            large = entry["times"]["ours-jit"]
            cells = [as_times(large["ms"] / small["ms"]), f"{large['peak_mb']:.0f}"]
            lines.append([entry["operator"], entry["label"], entry["pass"], *cells])
    return markdown(["Operator", "Ten times the size", "Pass", "Time", "Peak MiB"], lines)


def summary(entries: Sequence[Entry]) -> str:
    """The geometric mean of the ratios, by operator and group of rows, for each of our calls."""
    groups = list(dict.fromkeys(each["group"] for each in entries if ratio(each)))
    calls = _our_calls(entries)

    def cell(operator: str, group: str) -> str:
        means = [mean_ratio(entries, operator, group, call) for call in calls]
        return " / ".join(map(as_times, means)) if any(means) else ""

    operators = dict.fromkeys(each["operator"] for each in entries)
    lines = [[operator, *(cell(operator, group) for group in groups)] for operator in operators]
    return markdown([f"Operator ({' / '.join(calls)})", *groups], lines)


def tiny_calls(entries: Sequence[Entry]) -> str:
    libraries = ("ours-eager", "mindspore-eager", "torch-eager")

    def cell(time: dict[str, Any]) -> str:
        return _ms(time["ms"] * 1e3) if "ms" in time else ""

    tiny = (each for each in entries if each["group"] == "tiny")
    lines = [[x["operator"], *(cell(x["times"].get(each, {})) for each in libraries)] for x in tiny]
    return markdown(["Operator", "ms_ops, µs", "MindSpore, µs", "PyTorch, µs"], lines)
