"""The attention of Llama, and of the families that share it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mindspore import Tensor

from ...._ops.attention.apply import attend
from ...._ops.rotary import rotary_embedding
from ...._runtime import glue
from ...supplied.random import dropout
from ..adapter import Adapter, stands_for
from ..parts import as_added
from .norms import PACKAGE


def is_eager(layer: Any) -> bool:
    """Whether the model is set to its plain attention. Others take other masks and caches."""
    return bool(layer.config._attn_implementation == "eager")


def dropout_in(is_training: bool, share: float) -> Callable[[Tensor], Tensor] | None:
    """For `attend`."""

    def drop(weights: Tensor) -> Tensor:
        return dropout(weights, share)

    return drop if is_training and share > 0 else None


def _unpacked(x: Tensor, width: int) -> Tensor:
    return glue.reshape(x, x.shape[:-1] + (x.shape[-1] // width, width))


def _by_head(x: Tensor, width: int) -> Tensor:
    return glue.swap_axes(_unpacked(x, width), 1, 2)


class RotaryAttention(Adapter):
    def score_scale(self) -> float:
        return float(self.scaling)

    def query_and_key(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.q_proj(x), self.k_proj(x)

    def attend_to(
        self, x: Tensor, tables: Any, mask: Any, cache: Any, cache_position: Any
    ) -> tuple[Tensor, None]:
        """The heads stay packed, but for those that go into a cache."""
        (cos, sin), width = tables, self.head_dim
        query, key = self.query_and_key(x)
        query, key = rotary_embedding(query, cos, sin), rotary_embedding(key, cos, sin)
        value = self.v_proj(x)
        heads, key_heads = query.shape[-1] // width, key.shape[-1] // width
        if cache is not None:
            notes = {"sin": sin, "cos": cos, "cache_position": cache_position}
            key, value = cache.update(
                _by_head(key, width), _by_head(value, width), self.layer_idx, notes
            )
            key_heads = 0
        if mask is not None and mask.shape[-1] != key.shape[-2]:
            mask = mask[:, :, :, : key.shape[-2]]
        drop = dropout_in(self.training, self.attention_dropout)
        mask, scale = as_added(mask), self.score_scale()
        out = attend(query, key, value, mask, heads, key_heads, False, scale, drop)
        return self.o_proj(out), None


@stands_for(PACKAGE, {"f87ca8ada13e": "models.llama.modeling_llama:LlamaAttention"})
class LlamaAttention(RotaryAttention):
    def construct(
        self,
        hidden_states: Tensor,
        position_embeddings: Any,
        attention_mask: Any,
        past_key_values: Any = None,
        cache_position: Any = None,
        **kwargs: Any,
    ) -> Any:
        rest = (position_embeddings, attention_mask, past_key_values, cache_position)
        if kwargs.get("output_attentions", False) or not is_eager(self):
            return self.their_construct(hidden_states, *rest, **kwargs)
        return self.attend_to(hidden_states, *rest)


@stands_for(
    PACKAGE,
    {
        "370a1a362d6f": "models.mistral.modeling_mistral:MistralAttention",
        "c46ce3857072": "models.gemma.modeling_gemma:GemmaAttention",
        "4b31cbe461eb": "models.mixtral.modeling_mixtral:MixtralAttention",
        "be86d98ed742": "models.granite.modeling_granite:GraniteAttention",
    },
)
class MistralAttention(RotaryAttention):
    """Its cache has another name."""

    def construct(
        self,
        hidden_states: Tensor,
        position_embeddings: Any,
        attention_mask: Any,
        past_key_value: Any = None,
        cache_position: Any = None,
        **kwargs: Any,
    ) -> Any:
        rest = (position_embeddings, attention_mask, past_key_value, cache_position)
        if kwargs.get("output_attentions", False) or not is_eager(self):
            return self.their_construct(hidden_states, *rest, **kwargs)
        return self.attend_to(hidden_states, *rest)


@stands_for(PACKAGE, {"e3e519394ab8": "models.qwen2.modeling_qwen2:Qwen2Attention"})
class Qwen2Attention(RotaryAttention):
    def score_scale(self) -> float:
        return float(self.head_dim**-0.5)

    def construct(
        self,
        hidden_states: Tensor,
        attention_mask: Any = None,
        position_ids: Any = None,
        past_key_values: Any = None,
        output_attentions: bool = False,
        use_cache: bool = False,
        cache_position: Any = None,
        position_embeddings: Any = None,
        **kwargs: Any,
    ) -> Any:
        if output_attentions or not is_eager(self):
            first = (hidden_states, attention_mask, position_ids, past_key_values)
            last = (output_attentions, use_cache, cache_position, position_embeddings)
            return self.their_construct(*first, *last, **kwargs)
        rest = (position_embeddings, attention_mask, past_key_values, cache_position)
        return self.attend_to(hidden_states, *rest)


@stands_for(PACKAGE, {"82c376fc2912": "models.qwen3.modeling_qwen3:Qwen3Attention"})
class Qwen3Attention(RotaryAttention):
    """It normalizes each head of the queries and keys, and gives its cache as a third result."""

    def query_and_key(self, x: Tensor) -> tuple[Tensor, Tensor]:
        query, key = self.q_proj(x), self.k_proj(x)
        return (
            glue.reshape(self.q_norm(_unpacked(query, self.head_dim)), query.shape),
            glue.reshape(self.k_norm(_unpacked(key, self.head_dim)), key.shape),
        )

    def construct(
        self,
        hidden_states: Tensor,
        position_embeddings: Any,
        attention_mask: Any,
        past_key_value: Any = None,
        cache_position: Any = None,
        **kwargs: Any,
    ) -> Any:
        rest = (position_embeddings, attention_mask, past_key_value, cache_position)
        if (
            kwargs.get("output_attentions", False)
            or not is_eager(self)
            or past_key_value is not None
        ):
            return self.their_construct(hidden_states, *rest, **kwargs)
        return self.attend_to(hidden_states, *rest)[0], None, None
