"""convert and revert.

A layer changes its class and stays the same object, which keeps everything that MindSpore or the
user has attached to it. A primitive cannot, since its twin is a Cell, and is replaced.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, TypeVar

from mindspore import nn, ops

from .._mindspore import cells
from . import libraries, primitives, survey
from .counterparts import BUILT_IN_CLASSES, BUILT_IN_FUNCTIONS, LAYERS, OUR_FUNCTIONS, PRIMITIVES
from .primitives import PrimitiveCell

Net = TypeVar("Net", bound=nn.Cell)


def convert(net: Net, *, skip: Iterable[str | type] = ()) -> Net:
    """Switches a network's layers, and the primitives and functions that it stores, to ours.

    It works in place, and the network computes what it did before. Parameters and their names,
    hooks, `to_float`, `recompute` and the training flag are kept. Whatever has been customised in a
    way that our twin would not honour is left alone, and :func:`report` says why. For the functions
    that a network calls by name, see :func:`patch`.

    Args:
        net (Cell): A network, a single layer, or an optimizer.
        skip (Iterable[str | type]): Cells to leave alone with all that is in them: their names, as
            `cells_and_names` gives them, or their classes.

    Returns:
        `net`.

    Raises:
        TypeError: If `net` is not a Cell, or `skip` holds something else than names and classes.
        ValueError: If a name in `skip` is not in the network.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import nn
        >>> print(ms_ops.convert(nn.SequentialCell(nn.GELU(), nn.Flatten())))
        SequentialCell(
          (0): ms_ops.nn.GELU(approximate=True)
          (1): Flatten()
        )
    """
    everything = survey.all_cells("convert", net)
    for site in survey.sites(net, skip):
        if not site.is_ours and not site.obstacle:
            switch_to_ours(site)
    for cell in everything:
        cells.forget_compiled_graphs(cell)
    return net


def revert(net: Net) -> Net:
    """Undoes :func:`ms_ops.convert` in place, for ONNX export or another device, and returns `net`.

    It also switches the twins that were made by hand or under :func:`patch`, and keeps what
    `convert` keeps. Layers that MindSpore lacks, and customised ones, stay as they are.

    Examples:
        >>> import ms_ops
        >>> print(ms_ops.revert(ms_ops.nn.Dense(4, 3)))
        Dense(input_channels=4, output_channels=3, has_bias=True)
    """
    everything = survey.all_cells("revert", net)
    for site in survey.sites(net):
        if site.is_ours and not site.obstacle:
            switch_to_built_in(site)
    for cell in everything:
        cells.forget_compiled_graphs(cell)
    return net


def switch_to_ours(site: survey.Site) -> None:
    cell, value = site.cell, site.value
    if type(value) is PrimitiveCell:
        cells.change_class(cell, PRIMITIVES[type(vars(cell).pop("primitive"))].find_ours())
    elif site.attribute is None:
        twin = LAYERS.get(type(cell))
        cells.change_class(cell, twin.find_ours() if twin else libraries.adapted_class(type(cell)))
    elif isinstance(value, ops.Primitive):
        cells.put_cell_for_primitive(cell, site.attribute, primitives.our_twin(value))
    else:
        vars(cell)[site.attribute] = _with_function_from(OUR_FUNCTIONS, value)


def switch_to_built_in(site: survey.Site) -> None:
    cell, value = site.cell, site.value
    if not isinstance(value, nn.Cell):
        vars(cell)[site.attribute] = _with_function_from(BUILT_IN_FUNCTIONS, value)
    elif libraries.is_adapted(value):
        cells.change_class(cell, cell.their_class)
    elif BUILT_IN_CLASSES[type(value)] in LAYERS:
        cells.change_class(cell, BUILT_IN_CLASSES[type(cell)])
    elif (primitive := primitives.built_in_twin(value)) is None:
        return
    elif site.attribute is None:
        vars(cell)["primitive"] = primitive
        cells.change_class(cell, PrimitiveCell)
    else:
        setattr(cell, site.attribute, primitive)


def _with_function_from(counterparts: dict[Any, Any], value: Any) -> Any:
    function = counterparts[survey.stored_function(value)]
    if isinstance(value, functools.partial):
        return functools.partial(function, *value.args, **value.keywords)
    return function


def _become_built_in_when_customised(ours: type[nn.Cell], parts: Iterable[str]) -> None:
    """Our layer would pass over a part that is replaced after `convert`, and the built-in calls
    it."""

    def set_attribute(self: nn.Cell, name: str, value: Any) -> None:
        is_customised = name in parts and type(self) is ours and name in vars(self)
        nn.Cell.__setattr__(self, name, value)
        if is_customised:
            cells.change_class(self, BUILT_IN_CLASSES[ours])
            cells.forget_compiled_graphs(self)

    ours.__setattr__ = set_attribute  # type: ignore[assignment]


for _layer in LAYERS.values():
    if _layer.bypassed:
        _become_built_in_when_customised(_layer.find_ours(), _layer.bypassed)
