"""The public function, and what it must do to give the kernels PyTorch's meaning."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mindspore import Tensor, ops

from ... import _self_check as self_check
from ..._mindspore.state import takes_exact_floats
from ..._runtime import glue
from ..._runtime.arguments import require_float
from ..._runtime.compiling import constexpr, has_unknown_rank, is_compiling
from ..._runtime.launch import cast, widened
from .apply import NAME, attend


@takes_exact_floats
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """Computes ``softmax(scale * query @ key.T + attn_mask) @ value``, as PyTorch does.

    On CPU and without dropout it never holds all the scores, forward or backward.

    Args:
        query (Tensor): Shape :math:`(*, heads, L, E)` or :math:`(L, E)`, of a float type.
        key (Tensor): Shape :math:`(*, key\\_heads, S, E)`. With fewer heads than `query`, each
            serves a group of neighbouring ones.
        value (Tensor): Shape :math:`(*, key\\_heads, S, V)`.
        attn_mask (Tensor, optional): Broadcasts to :math:`(*, heads, L, S)`. A bool is true where a
            key is seen, and a float is added to the score.
        dropout_p (float): The share of the weights to drop, whether or not the network is training.
        is_causal (bool): Whether query :math:`i` sees only the keys up to :math:`i`.
        scale (float, optional): By default :math:`1 / \\sqrt{E}`.

    Returns:
        Tensor of shape :math:`(*, heads, L, V)`, with the type of `query`. A query that sees no key
        gives zeros.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit, or `dropout_p` is not from 0 to 1.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor, ops
        >>> query, key, value = ops.zeros((2, 4)), ops.zeros((3, 4)), Tensor([[1.0], [2.0], [6.0]])
        >>> print(ms_ops.scaled_dot_product_attention(query, key, value, is_causal=True).T)
        [[1.  1.5]]
    """
    return attend_by_head(query, key, value, attn_mask, is_causal, scale, dropout_of(dropout_p))


@takes_exact_floats
def attend_by_head(
    query: Tensor, key: Tensor, value: Tensor, mask: Any, is_causal: bool, scale: Any, drop: Any
) -> Tensor:
    """`attend`, for heads that are not packed and batches that may broadcast."""
    require_float(NAME, "query", query)
    require_float(NAME, "key", key)
    require_float(NAME, "value", value)
    if not is_compiling() or _are_static(query.shape, key.shape, value.shape):
        shapes = _common_batch(query.shape, key.shape, value.shape)
        query, key, value = (
            _expand(query, shapes[0]),
            _expand(key, shapes[1]),
            _expand(value, shapes[2]),
        )
    if not is_compiling() and _is_transposed(query):
        return _attend_packed(query, key, value, mask, is_causal, scale, drop)
    return attend(query, key, value, mask, 0, 0, is_causal, scale, drop)


def dropout_of(share: float) -> Callable[[Tensor], Tensor] | None:
    """For `attend`."""
    checked = _checked_share(share)

    def drop(weights: Tensor) -> Tensor:
        return weights * 0 if checked == 1 else ops.dropout(weights, checked)

    return drop if checked > 0 else None


@constexpr
def _checked_share(share: Any) -> float:
    if isinstance(share, bool) or not hasattr(share, "__float__") or isinstance(share, Tensor):
        raise TypeError(f"{NAME}: dropout_p must be a constant number, got {share!r}")
    if not 0 <= share <= 1:
        raise ValueError(f"{NAME}: dropout_p must be from 0 to 1, got {share}")
    return float(share)


def _are_static(first: Any, second: Any, third: Any) -> bool:
    if has_unknown_rank(first) or has_unknown_rank(second) or has_unknown_rank(third):
        return False
    return ops.isconstant(first + second + third)


@constexpr
def _common_batch(query: Any, key: Any, value: Any) -> tuple[Any, ...]:
    """The shapes, with every 1 among their leading axes at the others' size. Keys' heads stay as
    few as they may. Whatever then does not fit, the kernel refuses."""
    rank = max(map(len, (query, key, value)))
    if min(map(len, (query, key, value))) < 2:
        return query, key, value
    shapes = [[1] * (rank - len(each)) + list(each) for each in (query, key, value)]
    for axis in range(rank - 2):
        for index, shape in enumerate(shapes):
            among = shapes[1:] if index > 0 and axis == rank - 3 else shapes
            if shape[axis] == 1:
                shape[axis] = next((each[axis] for each in among if each[axis] != 1), 1)
    return tuple(map(tuple, shapes))


def _expand(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return x if x.shape == shape else cast(glue.broadcast_to(widened(x), shape), x.dtype)


def _is_transposed(x: Tensor) -> bool:
    """Whether it is a view of (*, length, heads, width), as models make of a projection. The
    kernels can read that layout without a copy."""
    if x.ndim < 3 or x.is_contiguous() or x.size == 0:
        return False
    heads, _, width = x.shape[-3:]
    return tuple(x.stride()[-3:]) == (width, heads * width, 1)


def _packed(x: Tensor) -> Tensor:
    heads, length, width = x.shape[-3:]
    return glue.reshape(glue.swap_axes(x, -3, -2), (*x.shape[:-3], length, heads * width))


def _attend_packed(query: Tensor, key: Tensor, value: Tensor, mask: Any, *rest: Any) -> Tensor:
    """The result is a view like the query, which the model's own transpose undoes."""
    heads, key_heads = query.shape[-3], 0
    if _is_transposed(key) and _is_transposed(value) and key.shape[:-1] == value.shape[:-1]:
        key_heads, key, value = key.shape[-3], _packed(key), _packed(value)
    out = attend(_packed(query), key, value, mask, heads, key_heads, *rest)
    return glue.swap_axes(
        glue.reshape(out, (*out.shape[:-1], heads, out.shape[-1] // heads)), -3, -2
    )


self_check.declare(
    NAME, scaled_dot_product_attention, [[[0]], [[1], [3]], [[2], [4]]], [[3]], [[1]]
)
