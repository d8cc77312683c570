"""What MindSpore keeps inside Cells."""

from __future__ import annotations

import time
import types
from collections.abc import Callable
from typing import Any

from mindspore import nn

from . import getter, private, private_names

_FEATURE = "convert and revert"
_mark_recomputed = private("nn.Cell._recompute", _FEATURE)
_CHILDREN, _PRIMITIVES, _CREATED, _SIGNATURE, _RECOMPUTER, _IS_RECOMPUTED, _SHARDED, _GRAPHS = (
    private_names(
        "nn.Cell",
        "_cells _primitives _create_time _lazy_construct_sig _recompute_cell _has_config_recompute "
        "_shard_fn phase_cache",
        _FEATURE,
    )
)
_FLOAT_TYPE, *_HOOKS = private_names(
    "nn.Cell",
    "mixed_precision_type _forward_pre_hook _forward_hook _backward_pre_hook _backward_hook",
    "fusing a layer's activation",
)
_hooks = getter(*_HOOKS)


def can_be_fused(cell: nn.Cell, parent: nn.Cell) -> bool:
    """Whether the Cell has its class's `construct` and gradient, no hooks, and no `to_float` but
    its parent's. False if that cannot be told, which costs a fusion and nothing else."""
    if has_wrapped_construct(cell) or "bprop" in vars(cell) or not _FLOAT_TYPE:
        return False
    own_type = getattr(cell, _FLOAT_TYPE)
    keeps_type = own_type is None or own_type == getattr(parent, _FLOAT_TYPE)
    return keeps_type and not any(_hooks(cell))


def has_wrapped_construct(cell: nn.Cell) -> bool:
    """mindone wraps it for the length of a call, and then stores the bare method in its place."""
    stored = vars(cell).get("construct")
    return stored is not None and getattr(stored, "__func__", None) is not type(cell).construct


def is_sharded(cell: nn.Cell) -> bool:
    return getter(_SHARDED)(cell) is not None


def children(parent: nn.Cell) -> list[tuple[str, Any]]:
    """Unlike `name_cells`, it gives a Cell under each of its names."""
    return list(vars(parent)[_CHILDREN].items())


def change_class(cell: nn.Cell, new_class: Any) -> None:
    old_construct = cell.construct
    if not has_wrapped_construct(cell):
        vars(cell).pop("construct", None)
    vars(cell)[_SIGNATURE] = None
    cell.__class__ = new_class
    # Eager `recompute` holds on to the old class's method.
    wrapper = getter(_RECOMPUTER)(cell)
    if isinstance(wrapper, nn.Cell):
        wrapper.wrap_cell.function = cell.construct
    elif isinstance(wrapper, types.FunctionType):
        for variable in wrapper.__closure__ or ():
            if variable.cell_contents == old_construct:
                variable.cell_contents = cell.construct


def put_cell_for_primitive(parent: nn.Cell, name: str, cell: nn.Cell) -> None:
    """As a plain attribute and no child, since a network may call each of its `cells()`."""
    vars(parent)[_PRIMITIVES].pop(name, None)
    vars(parent)[name] = cell
    if getter(_IS_RECOMPUTED)(parent):
        _mark_recomputed(cell, False, True)


def forget_compiled_graphs(cell: nn.Cell) -> None:
    """MindSpore finds a Cell's graphs by its time of creation."""
    vars(cell)[_CREATED] = time.time_ns()
    getter(_GRAPHS)(cell).clear()


def snapshot(cell: nn.Cell) -> Callable[[], None]:
    """A function that gives the Cell back its class, its attributes, and the members of those that
    are dicts or lists. Its children, Parameters and compiled graphs are in such dicts."""
    old_class, attributes = type(cell), dict(vars(cell))
    tables = [(each, dict(each)) for each in attributes.values() if isinstance(each, dict)]
    lists = [(each, list(each)) for each in attributes.values() if isinstance(each, list)]

    def restore() -> None:
        if type(cell) is not old_class:
            change_class(cell, old_class)
        for table, entries in ((vars(cell), attributes), *tables):
            table.clear()
            table.update(entries)
        for each, members in lists:
            each[:] = members

    return restore
