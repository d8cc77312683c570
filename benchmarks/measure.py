"""Inputs, the check of an answer, and timing: the same for every library and device."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .libraries import Prepared, from_torch, prepare_torch, to_torch
from .workload import Row, Source, Workload

# Wide enough for the rivals' roundings and their choices at ties; the tests hold ours to more.
_AGREEMENT = {"float16": 2e-2, "bfloat16": 5e-2}
_SAMPLES = 4096
MIN_CALLS = 5
_WARM_UP_CALLS, _WARM_UP_SECONDS = 12, 0.1

Key = TypeVar("Key")
Timer = Callable[[Callable[[], Any]], float]
# From seconds to the times of the calls made in them.
Sampler = Callable[[float], list[float]]


def draw(workload: Workload, row: Row, source: Source | None = None) -> tuple[list[Any], Any]:
    """The inputs and an incoming gradient, by default on the host."""
    source = source or Source()
    return workload.inputs(row, source), source.normal(workload.output_shape(row))


def summarise(results: Sequence[Any], to_numpy: Callable[[Any], np.ndarray]) -> list[list[float]]:
    """Sums of short runs of each result: small enough to pass between processes."""
    summaries = []
    for result in results:
        flat = to_numpy(result).reshape(-1).astype(np.float32, copy=False)
        starts = np.unique(np.linspace(0, flat.size - 1, _SAMPLES).astype(np.int64))
        summaries.append(np.add.reduceat(flat, starts, dtype=np.float64).tolist())
    return summaries


def expected_answer(
    workload: Workload, row: Row, inputs: list[np.ndarray], dout: Any
) -> list[list[float]]:
    """PyTorch's eager answer in float32, on inputs rounded to the row's type."""
    rounded: list[Any] = [
        each if each is None else from_torch(to_torch(each, row.dtype)) for each in (*inputs, dout)
    ]
    oracle = prepare_torch(workload.oracle(row), False, "float32", rounded[:-1], rounded[-1])
    return summarise(oracle.call(), oracle.to_numpy)


def agrees(found: list[list[float]], expected: list[list[float]], dtype: str) -> bool:
    tolerance = _AGREEMENT.get(dtype, 2e-3)
    return all(
        len(got) == len(want)
        and np.linalg.norm(np.subtract(got, want)) <= tolerance * np.linalg.norm(want)
        for got, want in zip(found, expected)
    )


def wall_clock(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def sample_calls(call: Callable[[], Any], seconds: float, timer: Timer = wall_clock) -> list[float]:
    """Calls for about `seconds`, and at least once; the first call counts only if it is alone."""
    deadline, samples = time.perf_counter() + seconds, [timer(call)]
    while time.perf_counter() < deadline:
        samples.append(timer(call))
    return samples[1:] or samples


def _statistics(samples: list[float]) -> dict[str, Any]:
    low, median, high = np.percentile(samples, [25, 50, 75])
    return {"ms": median * 1e3, "spread": (high - low) / median, "calls": len(samples)}


def warm_up(call: Callable[[], Any]) -> float:
    """Lets pools fill and libraries tune themselves. Gives the fastest call's seconds."""
    samples = [wall_clock(call)]
    while len(samples) < _WARM_UP_CALLS and sum(samples) < _WARM_UP_SECONDS:
        samples.append(wall_clock(call))
    return min(samples)


def time_calls(
    call: Callable[[], Any], seconds: float, timer: Timer = wall_clock
) -> dict[str, Any]:
    return time_in_turns({"": partial(sample_calls, call, timer=timer)}, seconds)[""]


def time_in_turns(samplers: Mapping[Key, Sampler], seconds: float) -> dict[Key, dict[str, Any]]:
    """Gives each `seconds` and at least MIN_CALLS calls, in short turns: a shared machine's speed
    can halve within a minute."""
    samples: dict[Key, list[float]] = {name: [] for name in samplers}
    for _ in range(MIN_CALLS):
        for name, sampler in samplers.items():
            samples[name] += sampler(seconds / MIN_CALLS)
    return {name: _statistics(each) for name, each in samples.items()}


def is_right(prepared: Prepared, expected: Any, dtype: str) -> bool:
    """`expected` is None for rows too large for the oracle."""
    results = prepared.call()
    return expected is None or agrees(summarise(results, prepared.to_numpy), expected, dtype)


def failure(error: Exception) -> dict[str, Any]:
    """In place of a rival's time."""
    return {"error": str(error).strip().split("\n")[0][:200]}
