"""Gives a twin the types that `mindspore.amp` would give its built-in.

MindSpore goes by lists of its own primitives and layers, which do not hold our kernels. So each
twin names in the table the primitives that it stands for (`amp_as`), and is cast as they would be.

    level "auto"         the twin calls `autocast` on its operands
    O1 and white lists   _mindspore/rewrite.py casts round its call, or sets a layer's `amp_dtype`
    O2 and O3            these are `to_float`, which launch.py follows
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from .. import _twins as twins
from .._mindspore import amp
from .._mindspore.state import compiles_for_each_call
from .compiling import is_compiling
from .launch import FLOAT_TYPES, cast_float

_multiply, _MATRIX = ops.MatMul(), Tensor(np.zeros((1, 1), np.float32))


@compiles_for_each_call
def auto_type(path: str, *operands: Any) -> Any:
    """The type to which level "auto" casts the float operands of the built-in at `path`, or None.

    A graph decides once for each function whether it is under that level. So call this from the
    twin's own function or `construct`, and not from a helper that twins share."""
    if is_compiling():
        # Only a primitive reveals a graph's level. Nothing uses this product, so it never runs.
        half_type = _multiply(_MATRIX, _MATRIX).dtype
        if half_type == ms.float32:
            return None
        return _type_in_graph(path, half_type, [x.dtype for x in operands if isinstance(x, Tensor)])
    strategy = amp.auto_strategy()
    if strategy is None or amp.enclosing_float_type() is not None:
        return None
    return _type_under(strategy, path, [x.dtype for x in operands if isinstance(x, Tensor)])


@compiles_for_each_call
def autocast(path: str, *operands: Any) -> tuple[Any, ...]:
    """The operands, in their `auto_type`."""
    dtype = auto_type(path, *operands)
    return operands if dtype is None else tuple([cast_float(each, dtype) for each in operands])


def call_in_type(amp_dtype: Any, function: Callable[..., Tensor], x: Any, *rest: Any) -> Tensor:
    """`function(x, *rest)` for a layer. With the `amp_dtype` that level O1 has given the layer, it
    narrows `x` and returns float32."""
    if amp_dtype is None:
        return function(x, *rest)
    return cast_float(function(cast_float(x, amp_dtype), *rest), ms.float32)


@ms.constexpr(check=False, reuse_result=False)
def _type_in_graph(path: str, half_type: Any, dtypes: Any) -> Any:
    return _type_under(amp.make_auto_strategy(half_type), path, dtypes)


def _type_under(strategy: Any, path: str, dtypes: Any) -> Any:
    dtype = amp.type_for_primitive(strategy, _primitive_of(path))
    if dtype is not amp.WIDEST:
        return dtype
    floats = {each for each in dtypes if each in FLOAT_TYPES}
    if len(floats) < 2:
        return None
    return ms.float64 if ms.float64 in floats else ms.float32


@functools.cache
def _primitive_of(path: str) -> str:
    (twin,) = (each for each in twins.of_kind(twins.Twin) if each.path == path)
    return twin.amp_as[0]
