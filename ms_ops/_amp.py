"""Fits the operators into MindSpore's mixed precision, through the internals that this takes."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import mindspore as ms
from mindspore._c_expression import MixedPrecisionType
from mindspore.nn.cell import _pynative_executor
from mindspore.rewrite.common import namespace
from mindspore.rewrite.parsers.assign_parser import AssignParser
from mindspore.train import amp

_CELL_CALL = ms.nn.Cell._complex_call.__code__
_FLOAT_TYPES = {
    MixedPrecisionType.FP16: ms.float16,
    MixedPrecisionType.BF16: ms.bfloat16,
    MixedPrecisionType.FP32: ms.float32,
}


@ms.constexpr(reuse_result=False)
def eager_float_type() -> Any:
    """The type of the innermost eager Cell with `to_float`, or None. A graph casts such a Cell's
    inputs itself. MindSpore has no getter, and asking an operator would cost 40 us a call."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is _CELL_CALL:
            wanted = frame.f_locals["self"].mixed_precision_type
            if wanted is not None:
                return _FLOAT_TYPES.get(wanted)
        frame = frame.f_back
    return None


def call_uncast(primitive: Callable[..., Any], *inputs: Any) -> Any:
    """Inside a Cell with `to_float`, eager mode narrows every float input of every primitive, and
    would do so to weights and grids. It follows the top of a stack of types, so push none."""
    _pynative_executor.set_mixed_precision_type(MixedPrecisionType.NOTSET, True)
    try:
        return primitive(*inputs)
    finally:
        _pynative_executor.set_mixed_precision_type(MixedPrecisionType.NOTSET, False)


def cast_by_level_o1(layer: type) -> None:
    """Level O1 knows the layers to cast by their exact type, and so skips subclasses."""
    amp.AMP_WHITE_LIST.append(layer)


class _Ours(type):
    """Makes a class that is equal to every function of this package, and of which every Cell of
    this package is an instance."""

    __hash__ = type.__hash__

    def __eq__(cls, other: object) -> bool:
        return inspect.isfunction(other) and other.__module__.startswith(f"{__package__}.")

    def __instancecheck__(cls, other: object) -> bool:
        return type(other).__module__.startswith(f"{__package__}.")


# Level O1 pastes the source of the functions and Cells that it meets into a new module, where ours
# lose their globals and closures. It leaves alone whatever it finds in these lists.
_ANYTHING_OF_OURS = _Ours("AnythingOfOurs", (), {})
AssignParser._function_parse_black_list.append(_ANYTHING_OF_OURS)
namespace._subtree_black_list.append(_ANYTHING_OF_OURS)
