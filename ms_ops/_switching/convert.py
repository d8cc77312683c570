"""convert and revert.

A layer changes its class and stays the same object, which keeps everything that MindSpore or the
user has attached to it. A primitive cannot, since its twin is a Cell, and is replaced.
"""

from __future__ import annotations

from typing import Any, TypeVar

from mindspore import mint, nn, ops

from .. import mint as our_mint
from .. import nn as our_nn
from .. import operations
from .._mindspore import cells
from . import primitives

Net = TypeVar("Net", bound=nn.Cell)

_OUR_LAYERS = {
    nn.Dense: our_nn.Dense,
    nn.GELU: our_nn.GELU,
    mint.nn.Linear: our_mint.nn.Linear,
    mint.nn.GELU: our_mint.nn.GELU,
}
_BUILT_IN_LAYERS = {ours: theirs for theirs, ours in _OUR_LAYERS.items()}


def convert(net: Net) -> Net:
    """Switches a network's layers and primitives to ours, in place.

    Those are ``nn.Dense``, ``mint.nn.Linear``, both GELUs, and the primitives that have a namesake
    in :mod:`ms_ops.operations`. Parameters and their names, hooks, `to_float`, `recompute` and the
    training flag are kept. Subclasses of those layers, and the insides of MindSpore's other layers,
    are left alone. For calls of functions, see :func:`patch`.

    Args:
        net (Cell): A network, or a single layer.

    Returns:
        `net`.

    Raises:
        TypeError: If `net` is not a Cell.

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
    for cell in _all_cells("convert", net):
        if type(cell) in _OUR_LAYERS:
            cells.change_class(cell, _OUR_LAYERS[type(cell)])
        elif isinstance(cell, PrimitiveCell):
            cells.change_class(cell, getattr(operations, cell.primitive.name))
            del cell.primitive
        elif _may_change_primitives(cell):
            for name, primitive in list(vars(cell).items()):
                if isinstance(primitive, ops.Primitive) and (
                    twin := primitives.our_twin(primitive)
                ):
                    cells.put_cell_for_primitive(cell, name, twin)
        cells.forget_compiled_graphs(cell)
    return net


def revert(net: Net) -> Net:
    """Switches our layers back to MindSpore's, in place, for ONNX export or another device.

    It keeps what :func:`convert` keeps. Layers that MindSpore lacks stay as they are.

    Args:
        net (Cell): A network, or a single layer.

    Returns:
        `net`.

    Raises:
        TypeError: If `net` is not a Cell.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> print(ms_ops.revert(ms_ops.nn.Dense(4, 3)))
        Dense(input_channels=4, output_channels=3, has_bias=True)
    """
    everything = _all_cells("revert", net)
    for cell in everything:
        if type(cell) in _BUILT_IN_LAYERS:
            cells.change_class(cell, _BUILT_IN_LAYERS[type(cell)])
        elif (twin := primitives.built_in_twin(cell)) is not None:
            cell.primitive = twin
            cells.change_class(cell, PrimitiveCell)
        cells.forget_compiled_graphs(cell)
    for parent in filter(_may_change_primitives, everything):
        for name, child in cells.children(parent):
            if isinstance(child, PrimitiveCell) and cells.can_be_fused(child, parent):
                delattr(parent, name)
                setattr(parent, name, child.primitive)
    return net


class PrimitiveCell(nn.Cell):
    """A built-in primitive where it must be a Cell: in a container, or with hooks."""

    def construct(self, *inputs: Any) -> Any:
        return self.primitive(*inputs)

    def extend_repr(self) -> str:
        return self.primitive.name


def _all_cells(display_name: str, net: Any) -> list[nn.Cell]:
    if not isinstance(net, nn.Cell):
        raise TypeError(f"{display_name}: net must be a Cell, got {type(net)}")
    return [cell for _, cell in net.cells_and_names()]


def _may_change_primitives(cell: nn.Cell) -> bool:
    """MindSpore's own layers rely on theirs being primitives: it fuses a convolution with its
    BiasAdd, for one."""
    built_in = (each for each in type(cell).__mro__ if each.__module__.startswith("mindspore."))
    return next(built_in) is nn.Cell
