"""Tables, from the results as they are written to JSON."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from .workload import Row

Entry = dict[str, Any]
#: One job in one mode, on MindSpore's built-ins and on ms_ops.
Comparison = dict[str, Any]


def entry(row: Row, name: str, limit_ms: float, times: dict[str, Any]) -> Entry:
    """One pass of one row, with its `times` by library."""
    place = {"operator": row.operator, "group": row.group, "label": row.label, "pass": name}
    return {**place, "limit_ms": limit_ms, "times": times}


def exit_if_ours_disagree(entries: Iterable[Entry]) -> None:
    times = (pair for each in entries for pair in each["times"].items())
    if any(library.startswith("ours") and not time.get("agrees") for library, time in times):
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


def mean_ratio(entries: Iterable[Entry], operator: str, group: str, library: str) -> float | None:
    chosen = (each for each in entries if (each["operator"], each["group"]) == (operator, group))
    ratios = [value for each in chosen if (value := ratio(each, library))]
    return statistics.geometric_mean(ratios) if ratios else None


def _our_calls(entries: Iterable[Entry]) -> list[str]:
    return sorted({name for each in entries for name in each["times"] if name.startswith("ours")})


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in rows)


def _times(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}x"


def _ms(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _with_spread(time: dict[str, Any] | None) -> str:
    if not time:
        return ""
    if "error" in time:
        return "failed"
    return f"{_ms(time['ms'])} ±{time['spread'] / 2:.0%}" + ("" if time["agrees"] else " (wrong)")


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
                entry["pass"],
                ", ".join(entry["times"][ours[0]]["paths"]) if ours else "",
                *(_with_spread(entry["times"].get(name)) for name in columns),
                f"{_with_spread(entry['times'][rival[0]])} {rival[0]}" if rival else "",
                " / ".join(_times(ratio(entry, name)) for name in columns) if rival else "",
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


def growth(entries: Sequence[Entry]) -> str:
    """Each large row against its operator's first, which is a tenth of the size."""
    first: dict[tuple[str, str], Entry] = {}
    lines = []
    for entry in entries:
        small = first.setdefault((entry["operator"], entry["pass"]), entry)["times"].get("ours-jit")
        if entry["group"] == "large" and small:
            large = entry["times"]["ours-jit"]
            cells = [_times(large["ms"] / small["ms"]), f"{large['peak_mb']:.0f}"]
            lines.append([entry["operator"], entry["label"], entry["pass"], *cells])
    return markdown(["Operator", "Ten times the size", "Pass", "Time", "Peak MiB"], lines)


def summary(entries: Sequence[Entry]) -> str:
    """The geometric mean of the ratios, by operator and group of rows, for each of our calls."""
    groups = list(dict.fromkeys(each["group"] for each in entries if ratio(each)))
    calls = _our_calls(entries)

    def cell(operator: str, group: str) -> str:
        means = [mean_ratio(entries, operator, group, call) for call in calls]
        return " / ".join(map(_times, means)) if any(means) else ""

    operators = dict.fromkeys(each["operator"] for each in entries)
    lines = [[operator, *(cell(operator, group) for group in groups)] for operator in operators]
    return markdown([f"Operator ({' / '.join(calls)})", *groups], lines)


def comparison(job: str, mode: str, built_ins_ms: float, ours_ms: float) -> Comparison:
    return {"job": job, "mode": mode, "built_ins_ms": built_ins_ms, "ours_ms": ours_ms}


def comparisons(rows: Sequence[Comparison], unit: str = "ms") -> str:
    """A row may also have "first_seconds", the times of the two first calls, which compile."""
    scale, has_first = {"ms": 1, "µs": 1e3}[unit], any("first_seconds" in each for each in rows)
    lines = [
        [
            each["job"],
            each["mode"],
            _ms(each["built_ins_ms"] * scale),
            _ms(each["ours_ms"] * scale),
            f"{each['built_ins_ms'] / each['ours_ms']:.2f}x",
            *([" / ".join(f"{x:.1f}" for x in each["first_seconds"])] if has_first else []),
        ]
        for each in rows
    ]
    header = ["Job", "Mode", f"Built-ins, {unit}", f"ms_ops, {unit}", "Ratio"]
    return markdown(header + ["First call, s"] * has_first, lines)
