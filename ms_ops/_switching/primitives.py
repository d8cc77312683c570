"""Between MindSpore's primitives and their twins in `ms_ops.operations`."""

from __future__ import annotations

from typing import Any

from mindspore import nn, ops

from .counterparts import BUILT_IN_CLASSES, PRIMITIVES


class PrimitiveCell(nn.Cell):
    """A built-in primitive in the place of a twin that was a child of another Cell."""

    def construct(self, *inputs: Any) -> Any:
        return self.primitive(*inputs)

    def extend_repr(self) -> str:
        return self.primitive.name


def arguments_of(primitive: ops.Primitive) -> dict[str, Any]:
    """What a primitive that has a twin was made with. It keeps a string as a code, which a new
    primitive of each spelling reveals."""
    twin = PRIMITIVES[type(primitive)]
    arguments = {name: getattr(primitive, name) for name in twin.arguments}
    for name, choices in twin.choices.items():
        code = arguments[name]
        spellings = (x for x in choices if getattr(type(primitive)(**{name: x}), name) == code)
        arguments[name] = next(spellings, code)
    return arguments


def our_twin(primitive: ops.Primitive) -> nn.Cell:
    return PRIMITIVES[type(primitive)].find_ours()(**arguments_of(primitive))


def built_in_twin(cell: nn.Cell) -> ops.Primitive | None:
    """None also where the built-in lacks one of the Cell's options."""
    built_in = BUILT_IN_CLASSES.get(type(cell))
    if built_in not in PRIMITIVES:
        return None
    twin = PRIMITIVES[built_in]
    arguments = {name: getattr(cell, name) for name in twin.arguments}
    if "output_mask" in arguments:
        arguments["output_mask"] = tuple(map(int, cell.output_mask))
    try:
        return built_in(**arguments)
    except ValueError:
        return None
