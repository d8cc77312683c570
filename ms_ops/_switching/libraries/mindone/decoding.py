"""Llama's decoder layer, as two calls while a token is generated.

Those calls pass over the layer's children, so they serve only where each child is as published and
nothing watches it. Otherwise the layer runs its own code, on its adapted children.
"""

from __future__ import annotations

import functools
from typing import Any

from mindspore import Tensor

from .... import mint, nn
from ...._mindspore import amp, context
from ...._mindspore.autograd import is_recording
from ...._mindspore.cells import can_be_fused
from ...._ops.decoding import attention_half, mlp_half
from ...._runtime.compiling import is_compiling
from ..adapter import Adapter, stands_for
from ..fingerprint import fingerprint
from .llama import RotaryAttention, is_eager
from .norms import PACKAGE, RmsNorm

#: With more sequences, matrix products beat the kernels' dot products.
_MOST_SEQUENCES = 8
#: The code of other classes that the two calls stand for.
BYPASSED = {
    "mlp": {
        "7e6da24a0f99": "models.llama.modeling_llama:LlamaMLP",
        "cd370d6b0531": "models.qwen2.modeling_qwen2:Qwen2MLP",
    },
    "activation": {"0f770b6fbbcf": "activations:SiLUActivation"},
}


@functools.cache
def _fingerprint(kind: Any, construct: Any) -> str | None:
    return fingerprint(kind)


def _is_known(role: str, child: Any) -> bool:
    kind: Any = type(child)
    return _fingerprint(kind, kind.construct) in BYPASSED[role]


def _is_plain_dense(layer: Any) -> bool:
    is_dense = type(layer) is nn.Dense and not layer.activation_flag
    return (is_dense or type(layer) is mint.nn.Linear) and layer.amp_dtype is None


def _growing_cache(cache: Any, number: int) -> Any:
    """The layer's part of a cache, if that holds the prompt and will only append the next token."""
    layers = cache.layers if type(cache).__name__ == "DynamicCache" else ()
    own: Any = layers[number] if number < len(layers) else None
    kind = type(own).__name__
    if kind == "DynamicSlidingWindowLayer" and own.cumulative_length + 1 < own.sliding_window:
        kind = "DynamicLayer"
    return own if kind == "DynamicLayer" and own.is_initialized else None


def _weights_of(layer: Any) -> tuple[list[Tensor], list[Tensor]] | None:
    """Those of the two halves, or None if some child must be called."""
    attention, mlp = layer.self_attn, layer.mlp
    norms = layer.input_layernorm, layer.post_attention_layernorm
    if not isinstance(attention, RotaryAttention) or not _is_known("mlp", mlp):
        return None
    projections = attention.q_proj, attention.k_proj, attention.v_proj, attention.o_proj
    gated = mlp.gate_proj, mlp.up_proj, mlp.down_proj
    is_as_published = (
        is_eager(attention)
        and type(attention).query_and_key is RotaryAttention.query_and_key
        and not attention.training
        and _is_known("activation", mlp.act_fn)
        and all(isinstance(each, RmsNorm) for each in norms)
        and all(map(_is_plain_dense, projections + gated))
        and all(
            can_be_fused(x, layer)
            for x in (attention, mlp, mlp.act_fn, *norms, *projections, *gated)
        )
    )
    if not is_as_published or any(each.bias is not None for each in (projections[3], *gated)):
        return None
    biases = [each.bias for each in projections[:3] if each.bias is not None]
    if len(biases) not in (0, 3):
        return None
    first = [each.weight for each in (norms[0], *projections)]
    return first + biases, [each.weight for each in (norms[1], *gated)]


def _decode(layer: Any, x: Tensor, named: dict[str, Any]) -> Tensor | None:
    """None if the two calls cannot serve."""
    mask, tables = named.get("attention_mask"), named.get("position_embeddings")
    if x.shape[1:-1] != (1,) or x.shape[0] > _MOST_SEQUENCES or mask is None or tables is None:
        return None
    if named.get("output_attentions") or is_recording() or context.device_target() != "CPU":
        return None
    if amp.auto_strategy() is not None or amp.enclosing_float_type() is not None:
        return None
    weights = _weights_of(layer)
    cache = named.get("past_key_values", named.get("past_key_value"))
    own = weights and _growing_cache(cache, layer.self_attn.layer_idx)
    if weights is None or own is None or mask.shape[1:3] != (1, 1):
        return None
    operands = [*tables, own.keys, own.values, mask, *weights[0]]
    if {each.dtype for each in operands + weights[1]} != {x.dtype}:
        return None
    eps, scale = layer.input_layernorm.variance_epsilon, layer.self_attn.score_scale()
    x, own.keys, own.values = attention_half(x, eps, scale, *operands)
    if own.is_sliding:
        own.cumulative_length += 1
    return mlp_half(x, layer.post_attention_layernorm.variance_epsilon, *weights[1])


@stands_for(PACKAGE, {"254bcccf8659": "models.llama.modeling_llama:LlamaDecoderLayer"})
class LlamaLayer(Adapter):
    def construct(self, hidden_states: Tensor, *args: Any, **kwargs: Any) -> Any:
        out = None if is_compiling() or args else _decode(self, hidden_states, kwargs)
        return self.their_construct(hidden_states, *args, **kwargs) if out is None else out


@stands_for(
    PACKAGE,
    {
        "42293186cb37": "models.mistral.modeling_mistral:MistralDecoderLayer",
        "2099ec72aeb2": "models.qwen2.modeling_qwen2:Qwen2DecoderLayer",
    },
)
class MistralLayer(Adapter):
    """It gives a tuple."""

    def construct(self, hidden_states: Tensor, *args: Any, **kwargs: Any) -> Any:
        out = None if is_compiling() or args else _decode(self, hidden_states, kwargs)
        return self.their_construct(hidden_states, *args, **kwargs) if out is None else (out,)
