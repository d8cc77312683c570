"""Pickles name our layers by their public names, so that the modules behind those can change."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

from mindspore import nn

# Up to 0.2.1 a pickle named the module that defined a class. These have left theirs since, and
# stored layers must go on opening.
_OLD_MODULES = {
    "_ops.bias_add": ("operations.BiasAdd", "operations.BiasAddGrad"),
    "_ops.grid_sample": (
        "operations.GridSampler2D",
        "operations.GridSampler2DGrad",
        "operations.GridSampler3D",
        "operations.GridSampler3DGrad",
    ),
    "_ops.median": ("operations.Median", "operations.MedianGrad"),
    "_ops.weighted_sum": ("operations.WeightedSum",),
}


def pickle_as(layer: type[nn.Cell], full_name: str) -> None:
    """Its pickles then start with a call such as `_unpickle_GELU()` of `ms_ops.nn`. Setting the
    class's `__module__` instead would hide its source, which AMP level O1 reads. A user's subclass
    keeps its own name."""

    def unpickle() -> nn.Cell:
        return nn.Cell.__new__(layer)

    def reduce(self: nn.Cell, protocol: Any) -> Any:
        recipe = object.__reduce_ex__(self, max(protocol, 2))
        return (unpickle, (), *recipe[2:]) if type(self) is layer else recipe

    unpickle.__module__, _, name = full_name.rpartition(".")
    unpickle.__qualname__ = f"_unpickle_{name}"
    setattr(importlib.import_module(unpickle.__module__), unpickle.__qualname__, unpickle)
    layer.__reduce_ex__ = reduce  # type: ignore[assignment]


def keep_old_names(package: str, members: Mapping[str, Any]) -> None:
    """Puts classes where old pickles look for them. `members` is by public name."""
    for old_module, public_names in _OLD_MODULES.items():
        module = importlib.import_module(f"{package}.{old_module}")
        for name in public_names:
            setattr(module, name.rpartition(".")[2], members[f"{package}.{name}"])
