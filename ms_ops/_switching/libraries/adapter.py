"""The table of adapters, and the subclasses that are made from it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from mindspore import nn

from ... import nn as public_layers
from .fingerprint import fingerprint

_LIBRARIES = ("mindone.", "mindcv.")


class Adapter(nn.Cell):
    """It has no state of its own. For a call that it has no faster way for, it runs the layer's own
    code, as `self.their_construct`."""

    their_class: type
    their_construct: Any


#: By fingerprint, the adapter and a class that has that code, as "module:name".
TABLE: dict[str, tuple[type[Adapter], str]] = {}
AdapterClass = TypeVar("AdapterClass", bound=type[Adapter])


def stands_for(package: str, examples: Mapping[str, str]) -> Callable[[AdapterClass], AdapterClass]:
    """`examples` are by fingerprint, and are inside `package`."""

    def enter(adapter: AdapterClass) -> AdapterClass:
        TABLE.update({code: (adapter, f"{package}.{name}") for code, name in examples.items()})
        return adapter

    return enter


def is_adapted(cell: Any) -> bool:
    return "their_class" in vars(type(cell))


def adapted_class(theirs: Any) -> type | None:
    """None if no adapter stands for the code that the class has now."""
    code = fingerprint(theirs) if theirs.__module__.startswith(_LIBRARIES) else None
    return _subclass(code, theirs) if code in TABLE else None


@functools.cache
def _subclass(code: str, theirs: Any) -> type:
    adapter = TABLE[code][0]

    def reduce(self: nn.Cell, protocol: Any) -> Any:
        return (_unpickle_adapted, (theirs,), *object.__reduce_ex__(self, max(protocol, 2))[2:])

    # It keeps the name, by which libraries look for their layers.
    members = {"their_class": theirs, "their_construct": theirs.construct, "__reduce_ex__": reduce}
    return type(theirs.__name__, (adapter, theirs), {**members, "__module__": adapter.__module__})


def _unpickle_adapted(theirs: type) -> nn.Cell:
    """If the library has changed since, the layer runs its own code."""
    return nn.Cell.__new__(adapted_class(theirs) or theirs)


# Pickles name it, so it has a public place, as the layers' own do.
_unpickle_adapted.__module__ = public_layers.__name__
vars(public_layers)["_unpickle_adapted"] = _unpickle_adapted
