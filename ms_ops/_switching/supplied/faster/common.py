"""How a faster function takes a built-in's place, and when it may."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Optional

import mindspore as ms
from mindspore import Tensor

from .... import _twins as twins
from ...._mindspore import amp
from ...._runtime.strided import can_launch
from ..table import TABLE, Supplied

#: It must take any arguments after the first.
Faster = Callable[..., Optional[Tensor]]


def trying(
    faster: Faster, built_in: Callable[..., Any], first: type = Tensor
) -> Callable[..., Any]:
    """Calls `built_in` where `faster` gives None, or the first argument is not a `first`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        result = faster(*args, **kwargs) if args and isinstance(args[0], first) else None
        return built_in(*args, **kwargs) if result is None else result

    return call


def trying_eagerly(faster: Faster, built_in: Callable[..., Any]) -> Callable[..., Any]:
    """For a function, of which a graph compiles `built_in` itself, through `__wrapped__`. A method
    must lack that, or `jit(capture_mode="bytecode")` gives up on its caller."""
    call = functools.update_wrapper(trying(faster, built_in), faster)
    call.__wrapped__ = built_in
    return call


def speeds_up(*paths: str) -> Callable[[Faster], Callable[..., Any]]:
    """Enters a stand-in for each path in the table. The decorated name becomes the first of them,
    so that a pickle can find it, and no longer gives None."""

    def stand_in_for(path: str, faster: Faster) -> Callable[..., Any]:
        owner, built_in = (twins.look_up("mindspore", x) for x in (path.rpartition(".")[0], path))
        if isinstance(owner, type):
            return trying(faster, built_in, owner)
        return trying_eagerly(faster, built_in)

    def enter(faster: Faster) -> Callable[..., Any]:
        rows = [Supplied(path, stand_in_for(path, faster), partly=True) for path in paths]
        TABLE.extend(rows)
        return rows[0].stand_in

    return enter


def may_be_cast() -> bool:
    return amp.auto_strategy() is not None or amp.enclosing_float_type() is not None


def can_compute(x: Tensor, *others: Tensor) -> bool:
    dtype = x.dtype
    if dtype not in (ms.float32, ms.float64) or any(each.dtype != dtype for each in others):
        return False
    return can_launch() and not may_be_cast()
