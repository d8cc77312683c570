"""What every public function and layer needs, without each having to ask for it."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from mindspore import nn

from . import _pickling
from ._mindspore import bytecode

#: The modules in which whatever is imported without an underscore is public.
_SUBMODULES = ("nn", "operations", "mint", "functional", "optim")


def public_names(module_name: str) -> Iterator[tuple[str, Any]]:
    """The full name and the value of each function and class, in the submodules too."""
    module = sys.modules[module_name]
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_names(value.__name__)
        else:
            yield f"{module_name}.{name}", value


def _list_exports(module: ModuleType) -> None:
    names = []
    for name, value in sorted(vars(module).items()):
        if name in _SUBMODULES:
            _list_exports(value)
        elif name.startswith("_") or inspect.ismodule(value):
            continue
        names.append(name)
    vars(module)["__all__"] = names


def _print_as(layer: type[nn.Cell], full_name: str) -> None:
    """A printed net then shows which layers are ours. A user's subclass keeps its own name."""

    def describe(self: nn.Cell) -> str:
        text: str = nn.Cell.__repr__(self)
        return text.replace(layer.__name__, full_name, 1) if type(self) is layer else text

    layer.__repr__ = describe  # type: ignore[assignment]


def register_public_api(package: str) -> None:
    _list_exports(sys.modules[package])
    members = dict(public_names(package))
    bytecode.keep_tracer_out(members.values())
    for name, value in members.items():
        if inspect.isclass(value):
            _print_as(value, name)
            _pickling.pickle_as(value, name)
    _pickling.keep_old_names(package, members)
