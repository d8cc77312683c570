"""report."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterator
from typing import Any

from mindspore import nn

from .._mindspore import context, convolution
from . import survey
from .counterparts import LAYERS
from .patch import is_patched
from .trial import Trial, run_trial

_NO_TWIN = "no twin"
#: Kinds without a twin are listed up to this many, the slowest or the most numerous first.
_OTHER_KINDS = 8
#: Below this many seconds for each call of a cell, much of the time goes to launching operators.
_SHORT_CALL = 0.02


@dataclasses.dataclass
class Kind:
    """The layers of one class, or the stored primitives or functions of one name."""

    ours: int = 0
    can_be_ours: int = 0
    #: How many are left alone for each reason.
    left_alone: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    #: Of the forward time on ours, if there were inputs.
    share: float | None = None

    @property
    def has_twin(self) -> bool:
        return bool(self.ours or self.can_be_ours or self.left_alone.keys() - {_NO_TWIN})


@dataclasses.dataclass(repr=False)
class Report:
    kinds: dict[str, Kind]
    trial: Trial | None
    #: The last would gain most.
    advice: list[str]

    def __repr__(self) -> str:
        return "\n".join([*self._table(), *self._times(), *self.advice])

    def _table(self) -> Iterator[str]:
        others = [name for name, kind in self.kinds.items() if not kind.has_twin]
        rows = [("Layer", "Ours", "Can be", "Time" if self.trial else "", "Left alone")]
        for name, kind in self.kinds.items():
            if name not in others[_OTHER_KINDS:]:
                share = "" if kind.share is None else f"{kind.share:.0%}"
                reasons = "; ".join(f"{count}: {why}" for why, count in kind.left_alone.items())
                rows.append((name, str(kind.ours), str(kind.can_be_ours), share, reasons))
        widths = [max(map(len, column)) for column in zip(*rows)]
        for name, *numbers, reasons in rows:
            aligned = [text.rjust(width) for text, width in zip(numbers, widths[1:]) if width]
            yield "  ".join([name.ljust(widths[0]), *aligned, reasons]).rstrip()
        if others[_OTHER_KINDS:]:
            yield f"and {len(others) - _OTHER_KINDS} more kinds with no twin"

    def _times(self) -> Iterator[str]:
        if self.trial is None:
            return
        ours = f"Eager forward pass: {self.trial.our_time * 1e3:.2f} ms on ours"
        if self.trial.built_in_time is None:
            yield f"{ours}. The built-ins cannot run it on {context.device_target()}."
        else:
            yield f"{ours}, {self.trial.built_in_time * 1e3:.2f} ms on built-ins."
            yield f"Largest difference between the outputs: {self.trial.largest_difference:.2g}"


def report(net: nn.Cell, /, *inputs: Any, **named_inputs: Any) -> Report:
    """Says what of a network is ours, what can be, and what that gains. It changes nothing.

    With inputs it runs the forward pass a dozen times, eagerly and in evaluation mode: as
    :func:`convert` and :func:`patch` would make it, and on built-ins alone. Meanwhile it keeps a
    copy of the parameters, and no other thread may use MindSpore.

    Args:
        net (Cell): A network, converted or not.
        *inputs: Arguments to call it with.
        **named_inputs: Keyword arguments to call it with.

    Returns:
        An object that prints as a table, with a row for each kind of layer. It ends with what would
        gain most.

    Raises:
        TypeError: If `net` is not a Cell.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import nn
        >>> print(ms_ops.report(nn.SequentialCell(nn.Dense(4, 4), ms_ops.nn.GELU(), nn.Flatten())))
        Layer    Ours  Can be  Left alone
        Dense       0       1
        GELU        1       0
        Flatten     0       0  1: no twin
        To gain: ms_ops.convert(net) would switch 1 more.
    """
    everything = survey.all_cells("report", net)
    kinds: dict[str, Kind] = collections.defaultdict(Kind)
    sites = survey.sites(net)
    for site in sites:
        if site.is_ours:
            kinds[site.kind].ours += 1
        elif site.obstacle:
            kinds[site.kind].left_alone[site.obstacle] += 1
        else:
            kinds[site.kind].can_be_ours += 1
    trial = run_trial(net, inputs, named_inputs) if inputs or named_inputs else None
    surveyed = {id(site.cell) for site in sites if site.attribute is None}
    for cell in everything:
        name = type(cell).__name__
        if id(cell) not in surveyed and (not cell.cells() or (trial and name in trial.shares)):
            if type(cell).__module__.startswith("ms_ops."):
                kinds[name].ours += 1
            else:
                kinds[name].left_alone[_NO_TWIN] += 1
    for name, kind in kinds.items():
        kind.share = trial.shares.get(name) if trial else None

    def rank(name: str) -> tuple[Any, ...]:
        kind = kinds[name]
        return -(kind.share or 0), not kind.has_twin, -sum(kind.left_alone.values())

    ordered = {name: kinds[name] for name in sorted(kinds, key=rank)}
    advice = list(_advice(ordered, trial))
    if any(map(_is_built_in_convolution, sites)) and convolution.has_slow_built_ins():
        advice.append(f"{convolution.SLOW_BUILT_INS}, as does ONEDNN_MAX_CPU_ISA=AVX2.")
    return Report(ordered, trial, [f"To gain: {each}" for each in advice])


def _is_built_in_convolution(site: survey.Site) -> bool:
    twins = (twin for kind, twin in LAYERS.items() if isinstance(site.value, kind))
    return not site.is_ours and any(twin.path.startswith("nn.Conv") for twin in twins)


def _advice(kinds: dict[str, Kind], trial: Trial | None) -> Iterator[str]:
    """From the least gain to the most."""
    switchable = sum(kind.can_be_ours for kind in kinds.values())
    built_in_time = trial and trial.built_in_time
    if trial and built_in_time and built_in_time < trial.our_time:
        yield "these inputs are too small for ours to be faster in eager mode. Try mindspore.jit."
    elif switchable:
        yield f"ms_ops.convert(net) would switch {switchable} more."
    elif trial:
        slowest = max(trial.shares, key=trial.shares.__getitem__)
        yield f"nothing is left to convert. {slowest} takes the most time."
    else:
        yield "nothing is left to convert. Pass inputs to see where the time goes."
    if trial is None:
        return
    if trial.our_time < _SHORT_CALL * trial.cell_calls and not context.is_launch_blocking():
        yield "call mindspore.runtime.launch_blocking() before the program's first operator."
    if built_in_time is None and not is_patched():
        yield "ms_ops.patch() supplies the calls that MindSpore cannot run here."
