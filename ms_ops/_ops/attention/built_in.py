"""Attention on MindSpore's products, which on a GPU are cuBLAS's, and our softmax."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from mindspore import Tensor, ops

from ..._abi.library import Spec
from ..._mindspore.state import takes_exact_floats
from ..._runtime import glue
from ..._runtime.compiling import CompileTimeStep, constexpr, is_compiling
from ..._runtime.devices import kernel_of
from ..._runtime.launch import cast, launcher
from ..._runtime.scalars import constant
from ...bprop.attention import OVER_KEYS
from ..matrix_product import batched_product
from ..softmax import OPERATOR

NAME = "scaled_dot_product_attention"
_launch_softmax = launcher(OPERATOR, follows_to_float=False)


def weights_of(scores: Tensor) -> Tensor:
    return _launch_softmax("Softmax", NAME, OVER_KEYS, scores)


class _CheckShapes(CompileTimeStep):
    """By the CPU kernel's rules, so that both devices refuse alike."""

    def __call__(self, query_heads: int, key_heads: int, is_causal: Any, *operands: Any) -> bool:
        shapes = [each.shape for each in operands if each is not None]
        return self._check(query_heads, key_heads, is_causal, shapes)

    def evaluate(self, *arguments: dict[str, Any]) -> bool:
        query_heads, key_heads, is_causal = (each["value"] for each in arguments[:3])
        shapes = [tuple(each["shape"]) for each in arguments[3:] if each["dtype"] is not None]
        return self._check(query_heads, key_heads, is_causal, shapes)

    @staticmethod
    def _check(query_heads: int, key_heads: int, is_causal: Any, shapes: list[Any]) -> bool:
        causal = is_causal.item() if isinstance(is_causal, np.generic) else is_causal
        options = {"query_heads": query_heads, "key_heads": key_heads, "is_causal": causal}
        kernel = kernel_of("Attention")
        header = kernel.header(options, 0, len(shapes), "float32")
        return bool(kernel.infer([header, *(Spec(each, "float32") for each in shapes)]))


_check_shapes = _CheckShapes("check_attention")


@takes_exact_floats
def attend_on_built_ins(
    q: Tensor, k: Tensor, v: Tensor, mask: Any, query_heads: int, key_heads: int,
    is_causal: bool, scale: Any, drop: Any,
) -> Tensor:  # fmt: skip
    """As `attend`, in one float type and with a mask that is added."""
    _check_shapes(query_heads, key_heads, is_causal, q, k, v, mask)
    q, k, v = _unpacked(q, query_heads), _unpacked(k, key_heads), _unpacked(v, key_heads)
    rows, keys = q.shape[:-1], k.shape[-2]
    if 0 in _known(rows + (keys, v.shape[-1])):
        out = glue.zeros_from(rows + v.shape[-1:], q, k, v)
        return _packed(out) if query_heads else out
    # A group's queries follow one another, so they meet their keys in one product.
    grouped = k.shape[:-2] + (rows[-1] * (q.shape[-3] // k.shape[-3] if q.ndim > 2 else 1),)
    if 0 in _known(q.shape[-1:]):
        scores = glue.zeros_from(rows + (keys,), q, k)
    else:
        scaled = glue.in_own_types(ops.mul, q, _factor(scale, q.shape[-1], q.dtype))
        products = batched_product(_with_shape(scaled, grouped + q.shape[-1:]), k, True)
        scores = _with_shape(products, rows + (keys,))
    if mask is not None:
        scores = glue.in_own_types(ops.add, scores, mask)
    if is_causal:
        scores = glue.in_own_types(ops.add, scores, cast(_causal_mask(rows[-1], keys), q.dtype))
    weights = weights_of(scores)
    if drop is not None:
        weights = cast(drop(weights), q.dtype)
    mixed = batched_product(_with_shape(weights, grouped + (keys,)), v, False)
    out = _with_shape(mixed, rows + v.shape[-1:])
    return _packed(out) if query_heads else out


def _is_known(value: Any) -> bool:
    return not is_compiling() or ops.isconstant(value)


def _known(sizes: Any) -> tuple[int, ...]:
    return sizes if _is_known(sizes) else ()


def _with_shape(x: Tensor, shape: Any) -> Tensor:
    return x if _is_known(shape + x.shape) and x.shape == shape else glue.reshape(x, shape)


def _unpacked(x: Tensor, heads: int) -> Tensor:
    if heads == 0:
        return x
    return glue.swap_axes(glue.reshape(x, x.shape[:-1] + (heads, x.shape[-1] // heads)), -3, -2)


def _packed(x: Tensor) -> Tensor:
    shape = x.shape[:-3] + (x.shape[-2], x.shape[-3] * x.shape[-1])
    return glue.reshape(glue.swap_axes(x, -3, -2), shape)


@takes_exact_floats
def _factor(scale: Any, width: Any, dtype: Any) -> Tensor:
    if scale is not None:
        return constant((scale,), dtype)
    if _is_known(width):
        return _inverse_root(width, dtype)
    return ops.rsqrt(ops.scalar_to_tensor(width, dtype))


@constexpr
def _inverse_root(width: int, dtype: Any) -> Tensor:
    return constant((width**-0.5,), dtype)


def _causal_mask(queries: Any, keys: Any) -> Tensor:
    if not is_compiling():
        return _last_causal_mask(queries, keys)
    if _is_known((queries, keys)):
        return _constant_causal_mask(queries, keys)
    is_hidden = ops.arange(keys) > ops.arange(queries).reshape(-1, 1)
    return ops.masked_fill(ops.zeros((queries, keys)), is_hidden, float("-inf"))


def _make_causal_mask(queries: int, keys: int) -> Tensor:
    return Tensor(np.triu(np.full((queries, keys), -np.inf, np.float32), 1))


_constant_causal_mask = constexpr(_make_causal_mask)
# All of a model's layers ask for the same one, which would be copied to the card each time.
_last_causal_mask = functools.lru_cache(maxsize=1)(_make_causal_mask)
