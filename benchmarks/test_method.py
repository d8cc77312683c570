"""The rules of docs/performance.md's method."""

import os
import resource
from typing import Any

import numpy as np
import pytest

from benchmarks import measure, published, remote, report


class PageFaults:
    def of_a_second_large_result(self) -> int:
        np.ones(2**24)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        np.ones(2**24)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def test_a_rival_keeps_its_memory() -> None:
    faults = []
    for variables in ({}, remote.KEEP_MEMORY):
        with remote.start(PageFaults, variables=variables) as rival:
            faults.append(rival.ask("of_a_second_large_result"))
    # The result is 64 huge pages.
    assert faults[0] >= 64 and faults[1] < 8


@pytest.mark.parametrize("failure", [(os._exit, 1), (os.close, -1)], ids=["crash", "error"])
def test_a_process_that_has_failed_is_replaced(failure: tuple[Any, int]) -> None:
    with remote.Restarting() as worker:
        first = worker.call(os.getpid)
        assert worker.call(os.getpid) == first != os.getpid()
        with pytest.raises((RuntimeError, OSError)):
            worker.call(*failure)
        assert worker.call(os.getpid) != first


def test_even_a_slow_call_is_made_five_times() -> None:
    times = measure.time_in_turns({"slow": lambda seconds: [100.0]}, 0.3)
    assert times["slow"]["calls"] == 5
    assert measure.time_calls(lambda: None, 0)["calls"] == 5


def _entry(ours: float, **rivals: float) -> report.Entry:
    times = {name: {"ms": ms, "composed": name == "loop"} for name, ms in rivals.items()}
    return {"times": {"ours-jit": {"ms": ours}, **times}}


def test_both_passes_cannot_be_faster_than_one() -> None:
    forward = _entry(2, torch=10)
    assert not report.is_contradictory([forward, _entry(4, torch=20)])
    assert report.is_contradictory([forward, _entry(1.5, torch=20)])
    assert report.is_contradictory([forward, _entry(4, torch=9)])


def test_a_row_goes_with_the_kind_of_its_fastest_rival() -> None:
    own, composed = _entry(1, opencv=2, loop=30), _entry(1, scipy=40, loop=30)
    assert report.by_kind_of_rival([composed, own]) == ([own], [composed])


def test_figures_of_another_processor_or_commit_are_dropped() -> None:
    commits, parts = {"operators": "1", "models": "1"}, {"gelu": [1], "dense": [2], "vit": [4]}
    old = {"processor": "a", "commits": commits, "versions": {}, "parts": parts}
    new = {**old, "commits": {"operators": "1"}, "parts": {"gelu": [3]}}
    assert published.merged(old, new)["parts"] == {**parts, "gelu": [3]}
    assert published.merged(old, {**new, "processor": "b"})["parts"] == {"gelu": [3]}
    later = published.merged(old, {**new, "commits": {"operators": "2"}})
    assert later["parts"] == {"gelu": [3], "vit": [4]}
    assert later["commits"] == {"operators": "2", "models": "1"}
