"""The attention of encoders: BERT and its kin, DistilBERT, CLIP and those of speech."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ...._ops.attention.apply import attend
from ...._runtime import glue
from ..adapter import Adapter, stands_for
from ..parts import UnlessIdle, as_added
from .llama import dropout_in
from .norms import PACKAGE

_LOWEST_FLOAT32 = -3.4028234e38


@stands_for(
    PACKAGE,
    {
        "96507b6e7cfc": "models.bert.modeling_bert:BertSelfAttention",
        "e441e5751530": "models.roberta.modeling_roberta:RobertaSelfAttention",
        "e740ca5602c8": "models.xlm_roberta.modeling_xlm_roberta:XLMRobertaSelfAttention",
        "2d2efb6d8a2a": "models.electra.modeling_electra:ElectraSelfAttention",
    },
)
class BertAttention(Adapter):
    drop = UnlessIdle("dropout")

    def construct(
        self,
        hidden_states: Tensor,
        attention_mask: Any = None,
        head_mask: Any = None,
        encoder_hidden_states: Any = None,
        encoder_attention_mask: Any = None,
        past_key_value: Any = None,
        output_attentions: Any = False,
    ) -> Any:
        is_plain = head_mask is None and encoder_hidden_states is None and past_key_value is None
        is_encoder = self.position_embedding_type == "absolute" and not self.is_decoder
        if output_attentions or not is_plain or not is_encoder:
            rest = (
                encoder_hidden_states,
                encoder_attention_mask,
                past_key_value,
                output_attentions,
            )
            return self.their_construct(hidden_states, attention_mask, head_mask, *rest)
        query, key, value = (
            self.query(hidden_states),
            self.key(hidden_states),
            self.value(hidden_states),
        )
        heads, mask = self.num_attention_heads, as_added(attention_mask)
        return (attend(query, key, value, mask, heads, heads, False, None, self.drop),)


def _padding_mask(is_token: Tensor) -> Tensor:
    """Finite, so that a row of nothing but padding gets the mean of the values."""
    is_padding = (is_token == 0).reshape(is_token.shape[0], 1, 1, -1)
    return ops.masked_fill(ops.zeros(is_padding.shape, ms.float32), is_padding, _LOWEST_FLOAT32)


@stands_for(
    PACKAGE, {"f6b3745377c3": "models.distilbert.modeling_distilbert:MultiHeadSelfAttention"}
)
class DistilBertAttention(Adapter):
    drop = UnlessIdle("dropout")

    def construct(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor,
        head_mask: Any = None,
        output_attentions: bool = False,
    ) -> Any:
        if output_attentions or head_mask is not None:
            return self.their_construct(query, key, value, mask, head_mask, output_attentions)
        q, k, v, heads = self.q_lin(query), self.k_lin(key), self.v_lin(value), self.n_heads
        added = glue.in_own_types(_padding_mask, mask)
        return (self.out_lin(attend(q, k, v, added, heads, heads, False, None, self.drop)),)


class ProjectedAttention(Adapter):
    def attend_to(self, x: Tensor, mask: Any, scale: float) -> Tensor:
        query, key, value, heads = self.q_proj(x), self.k_proj(x), self.v_proj(x), self.num_heads
        drop = dropout_in(self.training, self.dropout)
        return self.out_proj(attend(query, key, value, mask, heads, heads, False, scale, drop))


@stands_for(PACKAGE, {"1851e651bd81": "models.clip.modeling_clip:CLIPAttention"})
class ClipAttention(ProjectedAttention):
    def construct(
        self,
        hidden_states: Tensor,
        attention_mask: Any = None,
        causal_attention_mask: Any = None,
        output_attentions: Any = False,
    ) -> Any:
        if output_attentions:
            return self.their_construct(hidden_states, attention_mask, causal_attention_mask, True)
        mask, causal = as_added(attention_mask), as_added(causal_attention_mask)
        if causal is not None:
            mask = causal if mask is None else causal + mask
        return self.attend_to(hidden_states, mask, self.scale), None


@stands_for(PACKAGE, {"14f6675bb177": "models.whisper.modeling_whisper:WhisperAttention"})
class WhisperAttention(ProjectedAttention):
    """A decoder's must also return its keys and values."""

    def construct(
        self,
        hidden_states: Tensor,
        key_value_states: Any = None,
        past_key_value: Any = None,
        attention_mask: Any = None,
        layer_head_mask: Any = None,
        output_attentions: Any = False,
    ) -> Any:
        is_plain = key_value_states is None and past_key_value is None and layer_head_mask is None
        if output_attentions or not is_plain or self.is_decoder:
            rest = (past_key_value, attention_mask, layer_head_mask, output_attentions)
            return self.their_construct(hidden_states, key_value_states, *rest)
        return self.attend_to(hidden_states, as_added(attention_mask), self.scaling), None, None
