"""Matrix products. That with a weight is dense's, and a batch of them is attention's."""

from __future__ import annotations

import math
from typing import Any

from mindspore import Tensor, ops

from ...._mindspore.autograd import is_recording, needs_gradient
from ...._ops import dense
from ...._ops.attention import apply as attention
from ...._runtime import glue
from ...._runtime.launch import in_order
from ...._runtime.strided import is_large
from ...._settings import get_num_threads
from .common import can_compute, speeds_up


def _beside(factor: Tensor, other: Tensor) -> Tensor:
    """Only the other factor's gradient reads this one. If there will be none, it may be written
    afterwards, so the product gets an alias, whose version that leaves alone."""
    is_unread = is_recording() and not needs_gradient(other) and not factor.has_init
    return glue.reshape_result(factor, factor.shape) if is_unread else factor


def _product(a: Tensor, b: Any, swaps_b: bool = False) -> Tensor | None:
    if not isinstance(b, Tensor) or min(a.ndim, b.ndim) < 2:
        return None
    depth, width = b.shape[:-3:-1] if swaps_b else b.shape[-2:]
    if a.shape[-1] != depth:
        return None
    sizes = a.size, b.size, math.prod(a.shape[:-1]) * width
    if 0 in sizes or not is_large(max(sizes)) or not can_compute(a, b):
        return None
    # Attention's products give each matrix to one thread.
    are_batches = a.shape[:-2] == b.shape[:-2] and math.prod(a.shape[:-2]) >= get_num_threads()
    if b.ndim > 2 and not are_batches:
        return None
    if not b.is_contiguous() and b.stride()[-2] == 1:
        b, swaps_b = glue.swap_axes(b, -2, -1), not swaps_b
    a, b = in_order(a), in_order(b)
    a, b = _beside(a, b), _beside(b, a)
    if b.ndim == 2:
        return dense.launch("Dense" if swaps_b else "DenseInputGrad", "matmul", {}, a, b)
    options = {"scale": "one", "is_causal": False}
    if swaps_b:
        return attention.launch("AttentionScores", "matmul", options, a, b)
    # Its first operand tells it only the result's batch and rows.
    return attention.launch("AttentionMixKeys", "matmul", options, a, b, a)


@speeds_up("mint.matmul", "Tensor.matmul", "Tensor.__matmul__")
def matmul(a: Tensor, b: Any = None, /, *rest: Any, **named: Any) -> Tensor | None:
    return None if rest or named else _product(a, b)


@speeds_up("mint.bmm", "Tensor.bmm")
def bmm(a: Tensor, b: Any = None, /, *rest: Any, **named: Any) -> Tensor | None:
    are_batches = isinstance(b, Tensor) and a.ndim == b.ndim == 3
    return _product(a, b) if are_batches and not (rest or named) else None


@speeds_up("ops.BatchMatMul.__call__")
def call_batch_matmul(
    primitive: ops.BatchMatMul, a: Any = None, b: Any = None, /, *rest: Any, **named: Any
) -> Tensor | None:
    are_batches = isinstance(a, Tensor) and isinstance(b, Tensor) and a.ndim == b.ndim > 2
    is_plain = are_batches and not (rest or named or primitive.transpose_a)
    return _product(a, b, primitive.transpose_b) if is_plain else None
