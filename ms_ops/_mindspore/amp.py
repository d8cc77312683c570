"""Eager `to_float`, which casts the inputs of every primitive that runs inside the Cell, and AMP
level "auto", which casts those of the primitives in its lists."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

import mindspore as ms

from . import Missing, concurrency, private
from .autograd import BLOCK, BLOCK_WRAPPER, has_saved_tensor_hooks

_FEATURE = "eager calls inside a Cell with to_float"
_cell_call = private("nn.cell.Cell._complex_call.__code__", _FEATURE)
_types = private("_c_expression.MixedPrecisionType", _FEATURE)
_set_type = private("nn.cell._pynative_executor._executor.set_mixed_precision_type", _FEATURE)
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
    return _recomputed_float_type() if has_saved_tensor_hooks() else None


def _recomputed_float_type() -> Any:
    """`Cell.recompute(use_reentrant=False)` runs `construct` again without its `to_float`."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == BLOCK_WRAPPER:
            cell = getattr(frame.f_locals.get(BLOCK), "__self__", None)
            if getattr(cell, "mixed_precision_type", None) in _FLOAT_TYPES:
                return _FLOAT_TYPES[cell.mixed_precision_type]  # type: ignore[union-attr]
    return None


def call_uncast(function: Callable[..., Any], *inputs: Any) -> Any:
    """The executor casts inputs to the type on top of its AMP stack, and would narrow weights and
    grids. Pushing NOTSET turns that off for this call. Every eager operator that we launch passes
    through here, one thread at a time.

    There is no `finally` on purpose. When MindSpore raises, which may be an earlier operator's late
    error, it empties the stack, and popping an empty one crashes the process. So `function` may
    raise only through MindSpore.
    """
    if concurrency.problem:
        raise RuntimeError(f"ms_ops: {concurrency.problem}")
    with concurrency.launch_lock:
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
        with concurrency.launch_lock:
            return function(*inputs)


_AUTO = 'AMP level "auto"'
_auto = private("_c_expression.amp", _AUTO)
_current_strategy = private("_c_expression.amp.get_curr_amp_strategy", _AUTO)
_cast_for_primitive = private("_c_expression.amp.get_prim_cast_strategy_info", _AUTO)

#: The lists and the half type of the level "auto" that an eager call is under, or None.
auto_strategy: Callable[[], Any] = _current_strategy or (lambda: None)

#: Stands for the widest type among a primitive's operands.
WIDEST = object()


def make_auto_strategy(half_type: Any) -> Any:
    """The one that `auto_mixed_precision` makes."""
    white, black = _auto_list("WHITE"), _auto_list("BLACK")
    return _auto.create_amp_strategy(_auto.AmpLevel.AmpAuto, half_type, white, black)


def _auto_list(colour: str) -> list[tuple[str, list[int]]]:
    """Each primitive's name, and the numbers of the operands to cast, where none means all."""
    return [(each.__name__, []) for each in private(f"train.amp.AMP_AUTO_{colour}_LIST", _AUTO)]


def type_for_primitive(strategy: Any, name: str) -> Any:
    """The type to which the strategy casts a primitive's operands: a type, WIDEST or None."""
    found = _cast_for_primitive(strategy, name)
    if found.strategy == _auto.PrimCastStrategy.AmpAutoPromote:
        return WIDEST
    return found.dtype if found.strategy == _auto.PrimCastStrategy.AmpDoCast else None


def exempt_from_auto(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps level "auto" from casting inside a function, in a graph. See also `call_exempt`."""
    if _auto:
        function.amp_strategy = _auto.create_amp_strategy(*_no_lists())  # type: ignore[attr-defined]
    return function


def call_exempt(function: Callable[..., Any], *inputs: Any) -> Any:
    """As `call_uncast`, and keeps level "auto" from casting too."""
    if auto_strategy() is None:
        return call_uncast(function, *inputs)
    _auto.push_amp_strategy(*_no_lists())
    try:
        return call_uncast(function, *inputs)
    finally:
        _auto.pop_amp_strategy()


def _no_lists() -> tuple[Any, ...]:
    return _auto.AmpLevel.AmpAuto, ms.float16, [], []
