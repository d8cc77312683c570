"""Ascend's fused attention, on ours."""

from __future__ import annotations

from typing import Any

import numpy as np
from mindspore import Tensor, ops

from ..._ops.attention.function import attend_by_head
from ..._runtime.compiling import fail
from ..._runtime.launch import widened
from .common import constexpr, fill, like, require_choice, require_unset, scaled
from .random import dropout
from .table import supplies

_NO_LIMIT = 2**31 - 1
#: For each layout, the order that makes (batch, heads, length, width) of it once H is split.
_ORDERS = {
    "BNSD": (0, 1, 2, 3),
    "BSND": (0, 2, 1, 3),
    "BSH": (0, 2, 1, 3),
    "TND": (0, 2, 1, 3),
    "SBH": (1, 2, 0, 3),
}


def _heads_first(x: Tensor, layout: str, heads: int) -> Tensor:
    if layout == "TND":
        x = x.unsqueeze(0)
    elif layout in ("BSH", "SBH"):
        x = x.reshape(x.shape[:2] + (heads, -1))
    return ops.permute(widened(x), _ORDERS[layout])


def _in_layout(x: Tensor, layout: str) -> Tensor:
    x = ops.permute(x, (2, 0, 1, 3) if layout == "SBH" else _ORDERS[layout])
    if layout == "TND":
        return x.squeeze(0)
    return x.reshape(x.shape[:2] + (-1,)) if layout in ("BSH", "SBH") else x


@constexpr
def _hidden_by_position(
    query_ends: Any, key_ends: Any, before: int, after: int, from_last: bool
) -> Tensor:
    """Within each sequence a query sees the keys from `before` its own position to `after` it.
    With `from_last`, the last query and the last key have the same position."""
    hidden = np.ones((query_ends[-1], key_ends[-1]), bool)
    for top, bottom, left, right in zip((0, *query_ends), query_ends, (0, *key_ends), key_ends):
        ahead = np.arange(right - left) - np.arange(bottom - top)[:, None]
        ahead -= ((right - left) - (bottom - top)) * from_last
        hidden[top:bottom, left:right] = (ahead < -before) | (ahead > after)
    return Tensor(hidden)


def _ends(given: Any, length: int) -> tuple[int, ...]:
    if given is None:
        return (length,)
    return tuple(given.tolist() if isinstance(given, Tensor) else given)


@supplies("ops.flash_attention_score")
def flash_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    real_shift: Tensor | None = None,
    drop_mask: Tensor | None = None,
    padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    prefix: Any = None,
    actual_seq_qlen: Any = None,
    actual_seq_kvlen: Any = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = _NO_LIMIT,
    next_tokens: int = _NO_LIMIT,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Tensor:
    """`attn_mask` is true where a key is hidden. In sparse modes 2 to 4 it is a fixed triangle,
    and the mode itself says what is hidden."""
    name = "flash_attention_score"
    require_choice(name, "input_layout", input_layout, ("BNSD", "BSND", "BSH", "SBH", "TND"))
    require_choice(name, "sparse_mode", sparse_mode, (0, 1, 2, 3, 4))
    require_choice(name, "inner_precise", inner_precise, (0,))
    # MindSpore's manuals of its two attention calls add the shift and scale in opposite orders.
    require_unset(name, "real_shift with a scale", None if scalar_value == 1 else real_shift)
    require_unset(name, "drop_mask", drop_mask)
    require_unset(name, "padding_mask", padding_mask)
    require_unset(name, "prefix", prefix)
    is_packed = input_layout == "TND"
    if (actual_seq_qlen is None or actual_seq_kvlen is None) == is_packed:
        fail("ValueError", name, ": actual_seq_qlen and actual_seq_kvlen go with the layout TND")

    q = _heads_first(query, input_layout, head_num)
    key_heads = key.shape[-1] // q.shape[-1]
    k, v = _heads_first(key, input_layout, key_heads), _heads_first(value, input_layout, key_heads)
    if q.shape[1] != head_num or head_num % k.shape[1]:
        fail("ValueError", name, ": head_num ", head_num, " does not fit ", query.shape, key.shape)

    band = (_NO_LIMIT, _NO_LIMIT)
    if sparse_mode in (2, 3):
        band = (_NO_LIMIT, 0)
    elif sparse_mode == 4 or (sparse_mode == 0 and attn_mask is not None):
        band = (pre_tokens, next_tokens)
    hidden = attn_mask.bool() if attn_mask is not None and sparse_mode < 2 else None
    is_causal = (
        band == (_NO_LIMIT, 0) and not is_packed and (sparse_mode < 3 or q.shape[2] == k.shape[2])
    )
    if not is_causal and (is_packed or band != (_NO_LIMIT, _NO_LIMIT)):
        ends = _ends(actual_seq_qlen, q.shape[2]), _ends(actual_seq_kvlen, k.shape[2])
        outside = _hidden_by_position(*ends, *band, sparse_mode > 2)
        hidden = outside if hidden is None else hidden | outside
    added = None if real_shift is None else like(real_shift, q)
    if hidden is not None:
        # Finite, so that a query that sees no key gets the mean of the values.
        lowered = fill(ops.zeros(hidden.shape, q.dtype), hidden, -3e38)
        added = lowered if added is None else added + lowered

    def drop(weights: Tensor) -> Tensor:
        return dropout(weights, 1 - keep_prob)

    out = attend_by_head(q, k, v, added, is_causal, scalar_value, None if keep_prob == 1 else drop)
    return like(_in_layout(out, input_layout), query)


@supplies("ops.speed_fusion_attention")
def speed_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    *,
    pse: Tensor | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tokens: int = _NO_LIMIT,
    next_tokens: int = _NO_LIMIT,
    inner_precise: int = 0,
    prefix: Any = None,
    actual_seq_qlen: Any = None,
    actual_seq_kvlen: Any = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
    pse_type: int = 1,
    q_start_idx: Any = None,
    kv_start_idx: Any = None,
) -> tuple[Any, ...]:
    """The result, then None for the six values that Ascend keeps for its backward pass.
    `gen_mask_parallel` and `sync` schedule Ascend's streams, and change no result."""
    require_choice("speed_fusion_attention", "pse_type", pse_type, (0, 1))
    require_unset("speed_fusion_attention", "q_start_idx", q_start_idx)
    require_unset("speed_fusion_attention", "kv_start_idx", kv_start_idx)
    shift = scaled(pse, scale) if pse is not None and pse_type == 1 else pse
    masks = (shift, None, padding_mask, atten_mask, prefix, actual_seq_qlen, actual_seq_kvlen)
    options = (keep_prob, 1.0, pre_tokens, next_tokens, inner_precise, input_layout, sparse_mode)
    out = flash_attention_score(scaled(query, scale), key, value, head_num, *masks, *options)
    return (out,) + (None,) * 6
