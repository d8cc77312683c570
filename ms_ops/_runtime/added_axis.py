"""Keeps 0-d results of our primitives out of graphs.

A graph may infer a primitive again without its Python object: after a step in Python, or once it
has been loaded. It then asks the library, and takes a 0-d result for a Python number. So a
primitive whose result may be 0-d puts an axis of size 1 before all its results. A built-in removes
that axis, and the rules never see it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops


def _reshaped(change: Callable[..., Tensor], tensor: Tensor) -> Tensor:
    """A graph cannot reshape bfloat16."""
    if tensor.dtype == ms.bfloat16:
        return ops.cast(change(ops.cast(tensor, ms.float32), 0), ms.bfloat16)
    return change(tensor, 0)


def removed(result: Tensor) -> Tensor:
    """Of one tensor. A gradient's graph would compile a function of a tuple once for all tuples of
    that type, and put 0 in place of their elements that the first caller does not use."""
    return _reshaped(ops.squeeze, result)


def hide_from_gradients(gradients: Callable[..., Any]) -> Callable[..., Any]:
    def with_axis(operands: Any, out: Any, dout: Any) -> Any:
        if not isinstance(out, tuple):
            return gradients(operands, removed(out), removed(dout))
        results: tuple[Tensor, ...] = ()
        slopes: tuple[Tensor, ...] = ()
        for index in range(len(out)):
            results += (removed(out[index]),)
            slopes += (removed(dout[index]),)
        return gradients(operands, results, slopes)

    return with_axis


def add_to_vmap_rule(rule: Callable[..., Any]) -> Callable[..., Any]:
    """`rule(*operands)` gives a pair (tensor, mapped axis) for each result."""

    def with_axis(*operands: Any) -> Any:
        pairs: tuple[Any, ...] = ()
        for result, axis in rule(*operands):
            pairs += ((_reshaped(ops.expand_dims, result), None if axis is None else axis + 1),)
        return pairs

    return with_axis
