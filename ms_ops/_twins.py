"""The table of twins: the functions, layers and primitives of MindSpore that we have a version of.

Each operator declares its own row. `convert`, `revert`, `patch`, `report`, mixed precision and the
manual's table all read it, and keep no list of their own.

A built-in is named by its path in `mindspore`. Its twin has the same path in `ms_ops`, except that
"ops." is dropped from a function and becomes "operations." for a primitive.
"""

from __future__ import annotations

import dataclasses
import functools
import importlib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mindspore import ops

from ._mindspore.primitives import gradient_primitive


@dataclasses.dataclass(frozen=True)
class Twin:
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def our_path(self) -> str:
        return self.path.removeprefix("ops.")

    def find_ours(self) -> Any:
        return look_up("ms_ops", self.our_path)

    def find_built_in(self) -> Any:
        """None if this release of MindSpore lacks it."""
        return look_up("mindspore", self.path)


@dataclasses.dataclass(frozen=True)
class Function(Twin):
    #: For a twin that has no public name.
    private_twin: Callable[..., Any] | None = None
    #: The names of the primitives that decide the built-in's types under mixed precision. Level
    #: "auto" goes by the first.
    amp_as: Sequence[str] = ()

    def find_ours(self) -> Any:
        return self.private_twin or super().find_ours()


@dataclasses.dataclass(frozen=True)
class Layer(Twin):
    """The twin is a subclass with no state of its own, so a layer switches by changing class."""

    #: The primitives that the built-in calls and the twin does not, each as the built-in makes it,
    #: or a test of that. A layer in which one of them differs is customised, and is not switched.
    bypassed: Mapping[str, ops.Primitive | Callable[[Any], bool]] = dataclasses.field(
        default_factory=dict
    )
    #: As for a function. The twin also heeds its `amp_dtype`, which level O1 may set.
    amp_as: Sequence[str] = ()
    #: Whether the built-in is as good on a GPU, where it then stays.
    is_for_cpu: bool = False


@dataclasses.dataclass(frozen=True)
class Primitive(Twin):
    """The twin is a Cell with the same constructor and call."""

    #: The constructor's arguments, which both keep as attributes.
    arguments: Sequence[str] = ()
    #: The values of those that are strings. The built-in keeps them as codes.
    choices: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)

    @property
    def amp_as(self) -> Sequence[str]:
        return (self.name,)

    @property
    def our_path(self) -> str:
        return f"operations.{self.name}"

    def find_built_in(self) -> Any:
        is_gradient = self.name.endswith("Grad")
        return gradient_primitive(self.name) if is_gradient else super().find_built_in()


@dataclasses.dataclass(frozen=True)
class Row:
    twins: tuple[Twin, ...]
    #: How our results differ from the built-ins', for the manual.
    changes: str


TABLE: list[Row] = []


def declare(*twins: Twin, changes: str) -> None:
    TABLE.append(Row(twins, changes))


def is_plain(name: str) -> Callable[[Any], bool]:
    """For `bypassed`: whether a part is MindSpore's primitive of that name, with any settings."""
    return lambda part: (
        type(part).__module__.startswith("mindspore.") and part.name.startswith(name)
    )


class Setting:
    """A twin's view of a setting of the primitive that it bypasses, such as "softmax.axis". It is
    not a `property`, whose source a graph would try to compile."""

    def __init__(self, path: str) -> None:
        self._read = operator.attrgetter(path)

    def __get__(self, layer: Any, owner: type) -> Any:
        return self if layer is None else self._read(layer)


def of_kind(kind: type) -> list[Any]:
    return [twin for row in TABLE for twin in row.twins if isinstance(twin, kind)]


def look_up(package: str, path: str) -> Any:
    """`package.path`, or None."""
    root: Any = importlib.import_module(package)
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), root)
