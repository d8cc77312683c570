"""mindcv's ViT and ConvNeXt."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, nn, ops

from ... import _twins as twins
from ..._ops.attention.apply import attend
from ..._ops.move_channels import channels_first, channels_last
from ..._ops.norm import layer_norm
from ..._runtime.compiling import constexpr
from ..._runtime.launch import cast, widened
from .adapter import Adapter, stands_for
from .parts import UnlessIdle, layer_norm_of_channels, scale_channels

_MODELS = "mindcv.models"


@constexpr
def _number_in(scale: Any) -> float:
    return float(scale.asnumpy() if isinstance(scale, Tensor) else scale)


@stands_for(_MODELS, {"0ae83c2db913": "vit:Attention"})
class Attention(Adapter):
    drop = UnlessIdle("attn_drop")

    def construct(self, x: Tensor) -> Tensor:
        if not isinstance(self.q_norm, nn.Identity) or not isinstance(self.k_norm, nn.Identity):
            return self.their_construct(x)
        joined, heads = self.qkv(x), self.num_heads
        query, key, value = ops.Split(-1, 3)(widened(joined))
        out = attend(
            query, key, value, None, heads, heads, False, _number_in(self.scale), self.drop
        )
        return self.proj_drop(self.proj(cast(out, joined.dtype)))


@stands_for(_MODELS, {"0717e61317ab": "convnext:ConvNextLayerNorm"})
class ConvNextLayerNorm(Adapter):
    eps = twins.Setting("layer_norm.epsilon")

    def construct(self, input_x: Tensor) -> Tensor:
        if self.norm_axis == 1:
            return layer_norm_of_channels(input_x, self.gamma, self.beta, self.eps)
        return layer_norm(input_x, self.gamma.shape, self.gamma, self.beta, self.eps)


@stands_for(_MODELS, {"4348662b4eb9": "convnext:Block"})
class ConvNextBlock(Adapter):
    def construct(self, x: Tensor) -> Tensor:
        hidden = self.act(self.pwconv1(self.norm(channels_last(self.dwconv(x)))))
        update = self.pwconv2(self.grn(hidden) if self.use_grn else hidden)
        if self.gamma_ is not None:
            update = scale_channels(update, self.gamma_)
        return x + self.drop_path(channels_first(update))
