"""Matrix products. That with a weight is dense's, and a batch of them is attention's."""

from __future__ import annotations

import math
from typing import Any

from mindspore import Tensor

from ...._ops import dense
from ...._ops.attention import apply as attention
from ...._runtime import glue
from ...._runtime.launch import in_order
from ...._runtime.strided import is_large
from ...._settings import get_num_threads
from .common import can_compute, speeds_up


def _product(a: Tensor, b: Any) -> Tensor | None:
    if not isinstance(b, Tensor) or min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-2]:
        return None
    sizes = a.size, b.size, math.prod(a.shape[:-1]) * b.shape[-1]
    if 0 in sizes or not is_large(max(sizes)) or not can_compute(a, b):
        return None
    is_transposed = not b.is_contiguous() and b.stride()[-2] == 1
    if b.ndim == 2:
        if is_transposed:
            return dense.launch("Dense", "matmul", {}, a, glue.swap_axes(b, 0, 1))
        return dense.launch("DenseInputGrad", "matmul", {}, a, b)
    # Attention's products give each matrix to one thread.
    if a.shape[:-2] != b.shape[:-2] or math.prod(a.shape[:-2]) < get_num_threads():
        return None
    options = {"scale": "one", "is_causal": False}
    if is_transposed:
        return attention.launch("AttentionScores", "matmul", options, a, glue.swap_axes(b, -2, -1))
    weights = in_order(a)
    return attention.launch("AttentionMixKeys", "matmul", options, weights, b, weights)


@speeds_up("mint.matmul", "Tensor.matmul", "Tensor.__matmul__")
def matmul(a: Tensor, b: Any = None, /, *rest: Any, **named: Any) -> Tensor | None:
    return None if rest or named else _product(a, b)


@speeds_up("mint.bmm", "Tensor.bmm")
def bmm(a: Tensor, b: Any = None, /, *rest: Any, **named: Any) -> Tensor | None:
    are_batches = isinstance(b, Tensor) and a.ndim == b.ndim == 3
    return _product(a, b) if are_batches and not (rest or named) else None
