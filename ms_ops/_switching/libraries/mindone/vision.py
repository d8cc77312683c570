"""ViT's attention, ConvNeXt's layers, and deformable attention."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from ...._mindspore.cells import has_wrapped_construct
from ...._ops.attention.apply import attend
from ...._ops.deformable_attention import deformable_attention
from ...._ops.move_channels import channels_first, channels_last
from ...._ops.norm import layer_norm
from ...._ops.softmax import softmax
from ...._runtime.compiling import constexpr, is_compiling
from ..adapter import Adapter, stands_for
from ..parts import layer_norm_of_channels, promoted, scale_channels
from .llama import dropout_in, is_eager
from .norms import PACKAGE


class PatchAttention(Adapter):
    def attend_to(self, x: Tensor) -> Tensor:
        query, key, value = self.query(x), self.key(x), self.value(x)
        heads, drop = self.num_attention_heads, dropout_in(self.training, self.dropout_prob)
        return attend(query, key, value, None, heads, heads, False, self.scaling, drop)


@stands_for(PACKAGE, {"56859e2a217e": "models.vit.modeling_vit:ViTSelfAttention"})
class VitAttention(PatchAttention):
    def construct(self, hidden_states: Tensor, head_mask: Any = None) -> Any:
        # That is how the model collects the weights, for `output_attentions`.
        is_watched = not is_compiling() and has_wrapped_construct(self)
        if is_watched or head_mask is not None or not is_eager(self):
            return self.their_construct(hidden_states, head_mask)
        return self.attend_to(hidden_states), None


@stands_for(
    PACKAGE,
    {
        "1692978168f9": "models.dinov2.modeling_dinov2:Dinov2SelfAttention",
        "8bd39a85d75d": "models.deit.modeling_deit:DeiTSelfAttention",
    },
)
class DeitAttention(PatchAttention):
    """It gives its weights only when asked."""

    def construct(
        self, hidden_states: Tensor, head_mask: Any = None, output_attentions: bool = False
    ) -> Any:
        if output_attentions or head_mask is not None or not is_eager(self):
            return self.their_construct(hidden_states, head_mask, output_attentions)
        return (self.attend_to(hidden_states),)


@stands_for(PACKAGE, {"d31cb50841c3": "models.convnext.modeling_convnext:ConvNextLayerNorm"})
class ConvNextLayerNorm(Adapter):
    def construct(self, x: Tensor) -> Tensor:
        if self.data_format == "channels_last":
            return layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)
        return layer_norm_of_channels(promoted(x, self.weight), self.weight, self.bias, self.eps)


@stands_for(PACKAGE, {"b7590fdcbdb8": "models.convnext.modeling_convnext:ConvNextLayer"})
class ConvNextLayer(Adapter):
    def construct(self, hidden_states: Tensor) -> Tensor:
        normalized = self.layernorm(channels_last(self.dwconv(hidden_states)))
        update = self.pwconv2(self.act(self.pwconv1(normalized)))
        if self.layer_scale_parameter is not None:
            update = scale_channels(update, self.layer_scale_parameter)
        return hidden_states + self.drop_path(channels_first(update))


@stands_for(
    PACKAGE,
    {
        "e45c3973e111": "models.rt_detr.modeling_rt_detr:MultiScaleDeformableAttention",
        "0223358f5e49": "models.grounding_dino.modeling_grounding_dino"
        ":MultiScaleDeformableAttention",
    },
)
class DeformableSampling(Adapter):
    def construct(
        self,
        value: Tensor,
        value_spatial_shapes: Any,
        value_spatial_shapes_list: Any,
        level_start_index: Any,
        sampling_locations: Tensor,
        attention_weights: Tensor,
        im2col_step: int,
    ) -> Tensor:
        levels = _as_ints(value_spatial_shapes_list)
        return deformable_attention(value, levels, sampling_locations, attention_weights)


@constexpr
def _as_ints(levels: Any) -> tuple[tuple[int, int], ...]:
    return tuple((int(height), int(width)) for height, width in levels)


@constexpr
def _sides_of(levels: Any) -> Tensor:
    """(levels, 1, 2), with x first."""
    return Tensor([[[float(width), float(height)]] for height, width in levels])


@stands_for(
    PACKAGE,
    {
        "e713b2725f51": "models.mask2former.modeling_mask2former:"
        "Mask2FormerPixelDecoderEncoderMultiscaleDeformableAttention"
    },
)
class Mask2FormerAttention(Adapter):
    def construct(
        self,
        hidden_states: Tensor,
        attention_mask: Any = None,
        encoder_hidden_states: Any = None,
        encoder_attention_mask: Any = None,
        position_embeddings: Any = None,
        reference_points: Any = None,
        spatial_shapes_list: Any = None,
        level_start_index: Any = None,
        output_attentions: bool = False,
    ) -> Any:
        queries = self.with_pos_embed(hidden_states, position_embeddings)
        if reference_points.shape[-1] != 2:
            rest = (reference_points, spatial_shapes_list, level_start_index, output_attentions)
            return self.their_construct(
                queries, attention_mask, encoder_hidden_states, None, None, *rest
            )
        value, levels = self.value_proj(encoder_hidden_states), _as_ints(spatial_shapes_list)
        if attention_mask is not None:
            value = value.masked_fill(attention_mask.unsqueeze(-1), 0.0)
        by_head = queries.shape[:2] + (self.n_heads,)
        samples = by_head + (self.n_levels, self.n_points)
        weights = softmax(self.attention_weights(queries).reshape(by_head + (-1,))).reshape(samples)
        offsets = self.sampling_offsets(queries).reshape(samples + (2,))
        locations = reference_points.unsqueeze(2).unsqueeze(4) + offsets / _sides_of(levels)
        value = value.reshape(value.shape[:2] + (self.n_heads, -1))
        return self.output_proj(deformable_attention(value, levels, locations, weights)), weights
