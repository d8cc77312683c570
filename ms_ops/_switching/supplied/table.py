"""Which stand-in takes the place of which of MindSpore's names."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .higher_order import with_higher_derivatives
from .narrowing import as_one_operator

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclasses.dataclass(frozen=True)
class Supplied:
    #: In `mindspore`: a function, a method such as "Tensor.clone", or, as in
    #: "mint.nn.Conv2d().conv2d", an operator that each layer of a class keeps as an attribute.
    path: str
    stand_in: Callable[..., Any]
    #: Whether MindSpore runs most calls of it. Its own code outside mint then goes on calling it.
    partly: bool


TABLE: list[Supplied] = []


def supplies(*paths: str, partly: bool = False) -> Callable[[Function], Function]:
    """Enters the decorated function in the table. A leading "F." is "mint.nn.functional."."""

    def enter(stand_in: Function) -> Function:
        stand_in = cast(Function, with_higher_derivatives(stand_in, partly))
        if not partly:
            stand_in = cast(Function, as_one_operator(stand_in))
        for path in paths:
            full = "mint.nn.functional" + path[1:] if path.startswith("F.") else path
            TABLE.append(Supplied(full, stand_in, partly))
        return stand_in

    return enter
