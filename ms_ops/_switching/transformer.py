"""Lets MindSpore's Transformer layers take either gelu, with or without a patch.

They refuse any function but the one that `ops.gelu` is at that moment, and a TransformerEncoder
makes new layers with the function that its first layer stores.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from mindspore import nn, ops

from .counterparts import TWIN_FUNCTIONS

_GELUS = (ops.gelu, TWIN_FUNCTIONS[ops.gelu])


def _current(argument: Any) -> Any:
    return ops.gelu if any(argument is each for each in _GELUS) else argument


def _with_current_gelu(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def __init__(self: nn.Cell, *args: Any, **kwargs: Any) -> None:
        init(self, *map(_current, args), **{name: _current(x) for name, x in kwargs.items()})

    return __init__


for _layer in (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer):
    _layer.__init__ = _with_current_gelu(_layer.__init__)
