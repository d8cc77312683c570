"""Eager `to_float`, which casts the inputs of every primitive that runs inside the Cell."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import mindspore as ms

from . import Missing, private

_FEATURE = "eager calls inside a Cell with to_float"
_cell_call = private("nn.cell", "Cell._complex_call.__code__", _FEATURE)
_types = private("_c_expression", "MixedPrecisionType", _FEATURE)
_set_type = private("nn.cell", "_pynative_executor._executor.set_mixed_precision_type", _FEATURE)
_missing = [each for each in (_cell_call, _types, _set_type) if isinstance(each, Missing)]

if not _missing:
    _NOT_SET = _types.NOTSET
    _FLOAT_TYPES = {_types.FP16: ms.float16, _types.BF16: ms.bfloat16, _types.FP32: ms.float32}


def enclosing_float_type() -> Any:
    """The type of the innermost running Cell with `to_float`, or None. MindSpore has no getter, and
    asking an operator would double the cost of a call, so this looks through the callers."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is _cell_call:
            wanted = frame.f_locals["self"].mixed_precision_type
            if wanted is not None:
                return _FLOAT_TYPES.get(wanted)
        frame = frame.f_back
    return None


def call_uncast(function: Callable[..., Any], *inputs: Any) -> Any:
    """The executor casts inputs to the type on top of its AMP stack, and would narrow weights and
    grids. Pushing NOTSET turns that off for this call.

    There is no `finally` on purpose. When MindSpore raises, which may be an earlier operator's late
    error, it empties the stack, and popping an empty one crashes the process. So `function` may
    raise only through MindSpore.
    """
    _set_type(_NOT_SET, True)
    outputs = function(*inputs)
    _set_type(_NOT_SET, False)
    return outputs


def _refuse_enclosing_float_type() -> None:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        cell = frame.f_locals.get("self") if frame.f_code.co_name == "construct" else None
        if isinstance(cell, ms.nn.Cell) and {"fp16", "bf16", "fp32"} & set(cell.get_flags()):
            _missing[0]()
        frame = frame.f_back


if _missing:
    enclosing_float_type = _refuse_enclosing_float_type

    def call_uncast(function: Callable[..., Any], *inputs: Any) -> Any:
        return function(*inputs)
