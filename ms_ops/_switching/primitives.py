"""Between MindSpore's primitives and their twins in `ms_ops.operations`."""

from __future__ import annotations

from typing import Any

from mindspore import nn, ops

from .. import operations
from .._mindspore.primitives import gradient_primitive

_SAMPLER = ("interpolation_mode", "padding_mode", "align_corners")
#: The arguments that each pair has in common, which both keep as attributes.
_ARGUMENTS = {
    "BiasAdd": ("data_format",),
    "BiasAddGrad": ("data_format",),
    "GeLU": (),
    "GridSampler2D": _SAMPLER,
    "GridSampler3D": _SAMPLER,
    "GridSampler2DGrad": (*_SAMPLER, "output_mask"),
    "GridSampler3DGrad": (*_SAMPLER, "output_mask"),
    "Median": ("global_median", "axis", "keep_dims", "ignore_nan"),
    "MedianGrad": ("global_median", "axis", "keep_dims"),
}
#: A primitive keeps these as codes, which a new primitive of each spelling reveals.
_SPELLINGS = {
    "data_format": ("NCHW", "NHWC", "NCDHW"),
    "interpolation_mode": ("bilinear", "nearest", "bicubic"),
    "padding_mode": ("zeros", "border", "reflection"),
}


def _built_in(name: str) -> Any:
    return gradient_primitive(name) if name.endswith("Grad") else getattr(ops, name)


def _argument(primitive: ops.Primitive, name: str) -> Any:
    value = getattr(primitive, name)
    for spelling in _SPELLINGS.get(name, ()):
        if getattr(type(primitive)(**{name: spelling}), name) == value:
            return spelling
    return value


def our_twin(primitive: ops.Primitive) -> nn.Cell | None:
    """None also for a subclass, and for one with settings that a Cell cannot carry, such as
    `shard`, `set_device` or its own `recompute`."""
    name = primitive.name
    if name not in _ARGUMENTS or type(primitive) is not _built_in(name):
        return None
    arguments = {each: _argument(primitive, each) for each in _ARGUMENTS[name]}
    if set(primitive.attrs) & {"in_strategy", "primitive_target", "recompute", "offload"}:
        return None
    return getattr(operations, name)(**arguments)


def built_in_twin(cell: nn.Cell) -> ops.Primitive | None:
    """None also where the built-in lacks one of the Cell's options."""
    name = type(cell).__name__
    if name not in _ARGUMENTS or type(cell) is not getattr(operations, name):
        return None
    arguments = {each: getattr(cell, each) for each in _ARGUMENTS[name]}
    if any(arguments[each] not in _SPELLINGS[each] for each in arguments.keys() & _SPELLINGS):
        return None
    if "output_mask" in arguments:
        arguments["output_mask"] = tuple(map(int, cell.output_mask))
    return _built_in(name)(**arguments)
