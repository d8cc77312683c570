"""Attention on heads in either layout, for the public function and the adapters."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ..._mindspore.state import takes_exact_floats
from ..._runtime import glue
from ..._runtime.arguments import compute_type, require_float, require_tensor
from ..._runtime.call import Operator
from ..._runtime.cpu_only import runs_cpu_kernels
from ..._runtime.launch import cast, launcher, result_type
from ..._runtime.scalars import float_operand
from ...bprop import softmax
from ...bprop.attention import rules
from .built_in import NAME, attend_on_built_ins, weights_of

_OPTIONS = (*softmax.OPTIONS, "query_heads", "key_heads", "is_causal", "scale")
launch = launcher(Operator(rules, rule_options=_OPTIONS), follows_to_float=False)


@takes_exact_floats
def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Any, query_heads: int, key_heads: int,
    is_causal: bool, scale: Any, drop: Any,
) -> Tensor:  # fmt: skip
    """With a number of heads, the query and the result, or the key and the value, are packed as
    (*, length, heads * width). With 0 they are (*, heads, length, width). `drop` is None, or is
    applied to the weights."""
    require_float(NAME, "query", query)
    dtype, wide = result_type(query), compute_type(query)
    q, k, v = cast(query, wide), cast(key, wide), cast(value, wide)
    added = None if mask is None else _additive(mask, wide)
    factor = None if scale is None else float_operand(NAME, "scale", scale)
    if not runs_cpu_kernels():
        rest = (query_heads, key_heads, is_causal, scale, drop)
        return cast(attend_on_built_ins(q, k, v, added, *rest), dtype)
    options = {
        "query_heads": query_heads,
        "key_heads": key_heads,
        "is_causal": is_causal,
        "scale": "by_width" if scale is None else "given",
    }
    if drop is None:
        return cast(launch("Attention", NAME, options, q, k, v, factor, added)[0], dtype)
    weights = drop(weights_of(launch("AttentionScores", NAME, options, q, k, factor, added)))
    options = {"query_heads": query_heads, "key_heads": key_heads, "scale": "one"}
    return cast(launch("AttentionMixKeys", NAME, options, q, v, cast(weights, wide)), dtype)


def _additive(mask: Any, dtype: Any) -> Tensor:
    require_tensor(NAME, "attn_mask", mask)
    if mask.dtype == ms.bool_:
        return glue.in_own_types(_hide_unseen, mask, dtype)
    require_float(NAME, "attn_mask", mask)
    return cast(mask, dtype)


def _hide_unseen(is_seen: Tensor, dtype: Any) -> Tensor:
    return ops.masked_fill(ops.zeros(is_seen.shape, dtype), ops.logical_not(is_seen), float("-inf"))
