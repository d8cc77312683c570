"""Where `patch` puts each of our functions."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from mindspore import nn, ops

from .. import _twins as twins
from .._mindspore import context, recovery
from . import supplied
from .counterparts import SUPPLIED_FUNCTIONS

#: A module or a class, the name of one of its attributes, and the new value.
Replacement = tuple[Any, str, Any]

_PACKAGE = __name__.partition(".")[0]
_ROWS = {id(function): row for function, row in SUPPLIED_FUNCTIONS.items()}
#: For each module that was searched, how many globals it had and which held a supplied function.
_searched: dict[str, tuple[int, list[str]]] = {}


class _StoredOperator:
    """A class's view of an operator that each of its layers keeps. A customised one stays."""

    def __init__(self, name: str, stand_in: Callable[..., Any]) -> None:
        self.name, self.stand_in = name, stand_in

    def __get__(self, layer: nn.Cell | None, owner: type) -> Any:
        if layer is None or self.name not in vars(layer):
            raise AttributeError(self.name)
        stored = vars(layer)[self.name]
        is_built_in = str(getattr(stored, "__module__", "")).startswith("mindspore.")
        return self.stand_in if is_built_in else stored

    def __set__(self, layer: nn.Cell, value: Any) -> None:
        vars(layer)[self.name] = value

    def __delete__(self, layer: nn.Cell) -> None:
        del vars(layer)[self.name]


def replacements() -> list[Replacement]:
    found = list(_twins())
    if context.device_target() != "Ascend":
        found += [*_members_of_classes(), *_supplied_functions(), *recovery.replacements()]
    return found


def _twins() -> Iterator[Replacement]:
    """Only under their public names, since MindSpore's own code may rely on its version."""
    for twin in twins.of_kind(twins.Function):
        module = twins.look_up("mindspore", twin.path.rpartition(".")[0])
        for owner in (ops, ops.functional, ops.function) if module is ops else (module,):
            if twin.name in vars(owner):
                yield owner, twin.name, twin.find_ours()


def _members_of_classes() -> Iterator[Replacement]:
    for row in supplied.TABLE:
        path, _, name = row.path.rpartition(".")
        owner = twins.look_up("mindspore", path.removesuffix("()"))
        if isinstance(owner, type):
            is_stored = path.endswith("()")
            yield owner, name, _StoredOperator(name, row.stand_in) if is_stored else row.stand_in


def _supplied_functions() -> Iterator[Replacement]:
    """Under every name that a module has for them. mint's layers call them by private names, and
    models import them with `from`."""
    for module_name, module in list(sys.modules.items()):
        if module_name.partition(".")[0] == _PACKAGE or not issubclass(type(module), ModuleType):
            continue
        # Not `vars`, which would make a lazy module load.
        members = object.__getattribute__(module, "__dict__")
        size, names = _searched.get(module_name, (0, []))
        # A script's own globals change all the time.
        if size != len(members) or module_name == "__main__":
            names = [name for name, value in list(members.items()) if id(value) in _ROWS]
            _searched[module_name] = len(members), names
        is_internal = module_name.startswith("mindspore.") and ".mint" not in module_name
        for name in names:
            row = _ROWS.get(id(members.get(name)))
            if row and not (row.partly and is_internal):
                yield module, name, row.stand_in
