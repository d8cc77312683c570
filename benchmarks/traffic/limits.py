"""The limits on the counters. A timing on a card overrules any of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tools.machine_code import Listing

from .counting import Counts

# An H100's.
_MULTIPROCESSORS = 132
_STORE_FILL = "share of the written sectors that is stored"
_BANK_CONFLICTS = "shared-memory cycles over the ideal"


class Limit(NamedTuple):
    name: str
    applies: Callable[[Counts], bool]
    value: Callable[[Counts], float]
    least: float = 0
    most: float = float("inf")


def _is(operator: str, label: str, name: str = "forward") -> Callable[[Counts], bool]:
    return lambda x: (x.row.operator, x.row.label, x.name) == (operator, label, name)


def _is_main(counts: Counts) -> bool:
    return counts.row.group == "main"


def _writes_much(counts: Counts) -> bool:
    """A reduction writes a few scattered results, whose sectors are nothing beside its reads."""
    return _is_main(counts) and counts.written_sector_bytes > 0.05 * counts.least_bytes


def _could_fill_the_card(counts: Counts) -> bool:
    is_watched = _is_main(counts) or counts.row.label == "8x65536 axis=1"
    return is_watched and counts.main_launch["instructions"] > 1000 * _MULTIPROCESSORS


def _set_up_instructions(counts: Counts) -> int:
    listing = Listing(counts.main_launch["kernel"])
    return listing.fewest_instructions_before(listing.loop_over_memory().start)


def _loop_instructions(counts: Counts) -> int:
    return len(Listing(counts.main_launch["kernel"]).loop_over_memory())


def _no_larger_than_pytorchs(name: str, registers: int, set_up: int, loop: int) -> list[Limit]:
    """Against PyTorch 2.11's sm_90 kernel for float32 bilinear sampling of images, whose loop also
    takes four channels. On RAFT's lookup ours does the same work in the same way."""
    applies = _is("grid_sample", "17112x1x46x62 radius=4", name)
    return [
        Limit("registers", applies, lambda x: x.registers, most=registers),
        Limit("machine instructions of set-up", applies, _set_up_instructions, most=set_up),
        Limit("machine instructions for four channels", applies, _loop_instructions, most=loop),
    ]


LIMITS = [
    Limit(_STORE_FILL, _writes_much, lambda x: x.store_fill, 0.9),
    Limit(_BANK_CONFLICTS, _is_main, lambda x: x.bank_conflicts, most=1.15),
    Limit(
        "blocks",
        _could_fill_the_card,
        lambda x: x.main_launch["blocks"],
        _MULTIPROCESSORS,
    ),
    Limit(
        "taps' share of the instructions",
        _is("integrated_conv", "64x128x14x14 window=(3,3)"),
        lambda x: x.float_share,
        0.55,
    ),
    Limit(
        "megabytes of sectors",
        _is("grid_sample", "3x32x256x256 points=65536"),
        lambda x: x.sector_bytes / 1e6,
        most=200,
    ),
    *_no_larger_than_pytorchs("forward", registers=44, set_up=232, loop=122),
    *_no_larger_than_pytorchs("backward", registers=64, set_up=271, loop=290),
]

#: By operator, row, pass and limit: the limit that holds in its place, and why.
EXCEPTIONS = {
    ("bias_add", "32x128x56x56", "backward", "blocks"): (
        {"least": 128},
        "A block of 512 threads for each of the 128 channels leaves 4 multiprocessors idle, and "
        "saves the second launch.",
    ),
    (
        "integrated_conv",
        "64x128x14x14 window=(3,3)",
        "forward",
        "taps' share of the instructions",
    ): (
        {"least": 0.5},
        "Taps are 78% of the loop, and the rest is each block's set-up and copies. Two samples to "
        "a block would halve the set-up, but also the warps that hide the loads, and at four "
        "instructions a cycle an H100 already issues these sooner than it moves the bytes.",
    ),
    ("quantile", "4096x1024 axis=1 q=(0.25,0.5,0.75)", "forward", _STORE_FILL): (
        {"least": 0.2},
        "A warp stores its own row's few results. Their sectors are a tenth of what it reads, and "
        "the warps of a block fill them in the cache.",
    ),
    ("median_filter", "64x1x16000 size=31", "forward", _BANK_CONFLICTS): (
        {"most": 1.75},
        "A bitonic sort's short gaps take two cycles, and the data decide where the ordinals go "
        "and where each thread walks.",
    ),
}


class Verdict(NamedTuple):
    limit: Limit
    value: float
    reason: str

    @property
    def holds(self) -> bool:
        return self.limit.least <= self.value <= self.limit.most


def judge(counts: Counts) -> list[Verdict]:
    verdicts = []
    for limit in (each for each in LIMITS if each.applies(counts)):
        key = (counts.row.operator, counts.row.label, counts.name, limit.name)
        bounds, reason = EXCEPTIONS.get(key, ({}, ""))
        verdicts.append(Verdict(limit._replace(**bounds), limit.value(counts), reason))  # type: ignore[arg-type]
    return verdicts
