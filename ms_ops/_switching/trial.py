"""Runs a network on built-ins and on ours, and leaves it as it was."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn

from .._mindspore import cells
from . import survey
from .convert import switch_to_built_in, switch_to_ours
from .patch import patch, suspended
from .supplied.creation import clone
from .supplied.writing import write

_TIMED_CALLS = 5


@dataclasses.dataclass(frozen=True)
class Trial:
    #: Median seconds of a forward pass.
    our_time: float
    #: None if the built-ins cannot run the network.
    built_in_time: float | None
    largest_difference: float | None
    #: Of our time, by class name. A cell's share does not include its children's.
    shares: Mapping[str, float]
    cell_calls: int


def run_trial(net: nn.Cell, inputs: tuple[Any, ...], named_inputs: dict[str, Any]) -> Trial:
    def forward() -> list[np.ndarray]:
        """On copies of the inputs, which a network may write to."""
        return _arrays(net(*map(_copy, inputs), **{k: _copy(x) for k, x in named_inputs.items()}))

    with _switched(net, to_ours=True), patch():
        ours, our_time = _measure(forward)
        seconds = _seconds_in_cells(forward)
    total = sum(map(sum, seconds.values()))
    shares = {kind: sum(each) / total for kind, each in seconds.items()}
    cell_calls = sum(map(len, seconds.values()))
    try:
        with _switched(net, to_ours=False), suspended():
            theirs, built_in_time = _measure(forward)
    except (RuntimeError, TypeError, ValueError):
        # How MindSpore reports a missing kernel, type or option.
        return Trial(our_time, None, None, shares, cell_calls)
    difference = float(np.max([0, *map(_largest_difference, ours, theirs)]))
    return Trial(our_time, built_in_time, difference, shares, cell_calls)


@contextlib.contextmanager
def _switched(net: nn.Cell, to_ours: bool) -> Iterator[None]:
    """Also eager and in evaluation mode. Afterwards all is as it was, the values too."""
    everything = survey.all_cells("report", net)
    restore_cells = [cells.snapshot(cell) for cell in everything]
    tensors = list({id(x): x for cell in everything for x in _tensors(vars(cell))}.values())
    values = [clone(each) for each in tensors]
    mode, random_state = ms.get_context("mode"), ms.get_rng_state()
    try:
        ms.set_context(mode=ms.PYNATIVE_MODE)
        for site in survey.sites(net):
            if site.is_ours != to_ours and not site.obstacle:
                (switch_to_ours if to_ours else switch_to_built_in)(site)
        for cell in everything:
            vars(cell)["training"] = False
            cells.forget_compiled_graphs(cell)
        yield
    finally:
        for restore in restore_cells:
            restore()
        ms.set_context(mode=mode)
        ms.set_rng_state(random_state)
        for tensor, value in zip(tensors, values):
            if not np.array_equal(tensor.asnumpy(), value.asnumpy()):
                write(tensor, value)


def _copy(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_copy, value))
    if type(value) is dict:
        return {key: _copy(each) for key, each in value.items()}
    return clone(value) if type(value) is Tensor else value


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (Mapping, tuple, list)):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(each)


def _arrays(value: Any) -> list[np.ndarray]:
    """Reading a result is the only way to wait for it on CPU."""
    return [each.asnumpy() for each in _tensors(value)]


def _measure(forward: Callable[[], list[np.ndarray]]) -> tuple[list[np.ndarray], float]:
    outputs, seconds = [each.copy() for each in forward()], []
    for _ in range(_TIMED_CALLS):
        start = time.perf_counter()
        forward()
        seconds.append(time.perf_counter() - start)
    return outputs, statistics.median(seconds)


def _seconds_in_cells(forward: Callable[[], Any]) -> dict[str, list[float]]:
    """By class name, each call's time outside its children. Hooks would prevent fusions."""
    seconds = collections.defaultdict(list)
    in_children = [0.0]
    call = nn.Cell.__call__

    def timed(cell: nn.Cell, *args: Any, **kwargs: Any) -> Any:
        _arrays(args)
        in_children.append(0.0)
        start = time.perf_counter()
        outputs = call(cell, *args, **kwargs)
        _arrays(outputs)
        elapsed = time.perf_counter() - start
        seconds[type(cell).__name__].append(elapsed - in_children.pop())
        in_children[-1] += elapsed
        return outputs

    with mock.patch.object(nn.Cell, "__call__", timed):
        forward()
    return seconds


def _largest_difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Equal infinities, and NaN on both sides, do not differ."""
    if ours.shape != theirs.shape:
        return np.inf
    a, b = (x.astype(np.complex128 if np.iscomplexobj(x) else np.float64) for x in (ours, theirs))
    differs = ~np.isclose(a, b, 0, 0, equal_nan=True)
    return float(np.abs(a[differs] - b[differs]).max(initial=0))
