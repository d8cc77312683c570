"""Finds what in a network has a twin, and whether that twin would compute the same."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from mindspore import nn, ops

from .._mindspore import cells, context
from . import libraries, primitives
from .counterparts import BUILT_IN_CLASSES, BUILT_IN_FUNCTIONS, LAYERS, OUR_FUNCTIONS, PRIMITIVES

#: How a primitive's `shard`, `set_device`, `recompute` and offloading show among its attributes.
_PLACEMENTS = {"in_strategy", "in_layout", "primitive_target", "recompute", "offload"}


@dataclasses.dataclass(frozen=True)
class Site:
    """A layer, or a primitive or function that a cell stores, that has a twin or is one."""

    cell: nn.Cell
    #: The attribute of `cell` that holds it, or None for the cell itself.
    attribute: str | None
    #: The name of its class or function.
    kind: str
    is_ours: bool
    #: Why it must stay as it is, or None.
    obstacle: str | None

    @property
    def value(self) -> Any:
        return self.cell if self.attribute is None else vars(self.cell)[self.attribute]


def all_cells(function_name: str, net: Any) -> list[nn.Cell]:
    if not isinstance(net, nn.Cell):
        raise TypeError(f"{function_name}: net must be a Cell, got {type(net)}")
    return [cell for _, cell in net.cells_and_names()]


def sites(net: nn.Cell, skip: Iterable[Any] = ()) -> list[Site]:
    off_limits, skipped = _off_limits(net, skip)
    found = []
    for _, cell in net.cells_and_names():
        for site in (*_as_layer(cell), *_stored_in(cell)):
            is_skipped = (id(cell), site.attribute) in skipped
            obstacle = "skipped" if is_skipped else off_limits.get(id(cell), site.obstacle)
            found.append(dataclasses.replace(site, obstacle=obstacle))
    return found


def stored_function(value: Any) -> Any:
    """The function that `value` is or that it is a partial of, or None."""
    function = value.func if type(value) is functools.partial else value
    return function if inspect.isfunction(function) else None


def _off_limits(net: nn.Cell, skip: Iterable[Any]) -> tuple[dict[int, str], set[tuple[int, Any]]]:
    """Why nothing in a cell may change, by its id; and the single attributes that are skipped."""
    entries = [skip] if isinstance(skip, (str, type)) else list(skip)
    if wrong := [each for each in entries if not isinstance(each, (str, type))]:
        raise TypeError(f"convert: skip must hold names of cells, or classes, got {wrong[0]!r}")
    classes = tuple(each for each in entries if isinstance(each, type))
    roots = [_find(net, name) for name in entries if isinstance(name, str)]
    attributes = {each for each in roots if isinstance(each, tuple)}
    reasons = {}
    for _, cell in net.cells_and_names():
        attributes |= {(id(cell), k) for k, x in vars(cell).items() if isinstance(x, classes)}
        is_skipped = isinstance(cell, classes) or any(cell is root for root in roots)
        if is_skipped or cells.is_sharded(cell):
            reason = "skipped" if is_skipped else "sharded"
            reasons.update({id(inner): reason for _, inner in cell.cells_and_names()})
    return reasons, attributes


def _find(net: nn.Cell, name: str) -> Any:
    """The cell of that name, or else the id of a cell and the name of one of its attributes."""
    cell, parts = net, name.split(".") if name else []
    for depth, part in enumerate(parts, 1):
        child = dict(cells.children(cell)).get(part)
        if child is None and depth == len(parts) and part in vars(cell):
            return id(cell), part
        if child is None:
            raise ValueError(f"convert: skip holds {name!r}, and the net has no cell of that name")
        cell = child
    return cell


def _as_layer(cell: nn.Cell) -> Iterator[Site]:
    kind = type(cell)
    wrapped = "its construct is wrapped" if cells.has_wrapped_construct(cell) else None
    if kind in BUILT_IN_CLASSES:
        yield Site(cell, None, BUILT_IN_CLASSES[kind].__name__, True, wrapped)
    elif kind in LAYERS:
        yield Site(cell, None, kind.__name__, False, wrapped or _customisation(cell))
    elif kind is primitives.PrimitiveCell:
        yield Site(cell, None, cell.primitive.name, False, wrapped)
    elif libraries.is_adapted(cell) or libraries.adapted_class(kind):
        is_ours = libraries.is_adapted(cell)
        obstacle = wrapped or (None if is_ours else _replaced_method(cell))
        yield Site(cell, None, kind.__name__, is_ours, obstacle)
    elif isinstance(cell, tuple(LAYERS)):
        yield Site(cell, None, kind.__name__, isinstance(cell, tuple(BUILT_IN_CLASSES)), "subclass")


def _replaced_method(layer: nn.Cell) -> str | None:
    """An adapter stands for the methods of the layer's class."""
    methods = (x for x in vars(layer) if inspect.isfunction(getattr(type(layer), x, None)))
    return next((f"its {name} is replaced" for name in methods if name != "construct"), None)


def _customisation(layer: nn.Cell) -> str | None:
    """What has been changed in a built-in layer that its twin would pass over."""
    construct = type(layer).construct
    twin = LAYERS[type(layer)]
    is_built_in = inspect.isfunction(construct) and _is_mindspores(
        construct.__globals__["__name__"]
    )
    # A patch may have given the built-in class our method already.
    if not is_built_in and construct is not twin.find_ours().construct:
        return "its construct is wrapped"
    if twin.is_for_cpu and context.device_target() != "CPU":
        return "MindSpore's is as fast here"
    for path, expected in twin.bypassed.items():
        part = functools.reduce(_part, path.split("."), layer)
        if part is not None and not _is_like(part, expected):
            return f"its {path} is customised"
    for _, cell in layer.cells_and_names():
        for name, value in vars(cell).items():
            if isinstance(value, ops.Primitive) and _PLACEMENTS & set(value.attrs):
                return f"its {name} is customised"
    return None


def _part(owner: Any, name: str) -> Any:
    """What the owner stores, even if a patch shows a stand-in in its place."""
    return getattr(owner, "__dict__", {}).get(name, getattr(owner, name, None))


def _is_like(part: Any, expected: Any) -> bool:
    if not isinstance(expected, ops.Primitive):
        return bool(expected(part))
    return type(part) is type(expected) and part.attrs == expected.attrs


def _stored_in(cell: nn.Cell) -> Iterator[Site]:
    if type(cell) is primitives.PrimitiveCell:
        return
    for name, value in vars(cell).items():
        if type(value) in PRIMITIVES and _may_change_primitives(cell):
            plain = type(value)(**primitives.arguments_of(value))
            obstacle = None if _is_like(value, plain) else "it has settings of its own"
            yield Site(cell, name, value.name, False, obstacle)
        elif type(value) in BUILT_IN_CLASSES and BUILT_IN_CLASSES[type(value)] in PRIMITIVES:
            obstacle = None if cells.can_be_fused(value, cell) else "it has settings of its own"
            yield Site(cell, name, type(value).__name__, True, obstacle)
        elif (function := stored_function(value)) in OUR_FUNCTIONS:
            yield Site(cell, name, f"{OUR_FUNCTIONS[function].__name__}()", False, None)
        elif function in BUILT_IN_FUNCTIONS:
            yield Site(cell, name, f"{function.__name__}()", True, None)


def _may_change_primitives(cell: nn.Cell) -> bool:
    """MindSpore's own layers rely on theirs being primitives: it fuses a convolution with its
    BiasAdd, for one."""
    return next(each for each in type(cell).__mro__ if _is_mindspores(each.__module__)) is nn.Cell


def _is_mindspores(module_name: str) -> bool:
    return module_name.startswith("mindspore.")
