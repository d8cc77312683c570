"""GPT-2's projections, activation and attention."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from ...._ops.attention.apply import attend
from ...._ops.dense import dense_by_columns
from ...._ops.gelu import gelu
from ...._runtime.launch import cast, widened
from ..adapter import Adapter, stands_for
from ..parts import UnlessIdle, as_added
from .norms import PACKAGE


@stands_for(PACKAGE, {"eae7a9ebce9d": "mindspore_utils:Conv1D"})
class Conv1D(Adapter):
    """A dense layer whose weight is (in, out)."""

    def construct(self, x: Tensor) -> Tensor:
        return dense_by_columns(x, self.weight, self.bias)


@stands_for(PACKAGE, {"6937c321b85f": "activations:NewGELUActivation"})
class TanhGelu(Adapter):
    def construct(self, input: Tensor) -> Tensor:
        return gelu(input, "tanh")


@stands_for(PACKAGE, {"a10c4a1b1807": "models.gpt2.modeling_gpt2:GPT2Attention"})
class Attention(Adapter):
    drop = UnlessIdle("attn_dropout")

    def construct(
        self,
        hidden_states: Tensor,
        layer_past: Any = None,
        attention_mask: Any = None,
        head_mask: Any = None,
        encoder_hidden_states: Any = None,
        encoder_attention_mask: Any = None,
        use_cache: Any = False,
        output_attentions: Any = False,
    ) -> Any:
        is_plain = layer_past is None and head_mask is None and encoder_hidden_states is None
        if use_cache or output_attentions or not is_plain or self.is_cross_attention:
            rest = (encoder_hidden_states, encoder_attention_mask, use_cache, output_attentions)
            return self.their_construct(hidden_states, layer_past, attention_mask, head_mask, *rest)
        joined, heads = self.c_attn(hidden_states), self.num_heads
        query, key, value = ops.Split(-1, 3)(widened(joined))
        scale = self.head_dim**-0.5 if self.scale_attn_weights else 1.0
        if self.scale_attn_by_inverse_layer_idx:
            scale = scale / (self.layer_idx + 1)
        out = attend(
            query, key, value, as_added(attention_mask), heads, heads, True, scale, self.drop
        )
        return self.resid_dropout(self.c_proj(cast(out, joined.dtype))), None
