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

#: It must take any arguments after the first, which is a tensor.
Faster = Callable[..., Optional[Tensor]]


def trying(faster: Faster, built_in: Callable[..., Any]) -> Callable[..., Any]:
    """A graph compiles `built_in` itself, through `__wrapped__`."""

    @functools.wraps(faster)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = faster(*args, **kwargs) if args and isinstance(args[0], Tensor) else None
        return built_in(*args, **kwargs) if result is None else result

    call.__wrapped__ = built_in
    return call


def speeds_up(*paths: str) -> Callable[[Faster], Callable[..., Any]]:
    """Enters the decorated function in the table. Its name is then the first path's stand-in, which
    is where a pickle looks for that."""

    def enter(faster: Faster) -> Callable[..., Any]:
        stand_ins = [trying(faster, twins.look_up("mindspore", path)) for path in paths]
        TABLE.extend(Supplied(path, each, partly=True) for path, each in zip(paths, stand_ins))
        return stand_ins[0]

    return enter


def may_be_cast() -> bool:
    return amp.auto_strategy() is not None or amp.enclosing_float_type() is not None


def can_compute(x: Tensor, *others: Tensor) -> bool:
    dtype = x.dtype
    if dtype not in (ms.float32, ms.float64) or any(each.dtype != dtype for each in others):
        return False
    return can_launch() and not may_be_cast()
