"""The RMS norms, of which nearly every model has a copy of its own."""

from __future__ import annotations

import mindspore as ms
from mindspore import Tensor

from ...._ops.norm import rms_norm
from ...._runtime import glue
from ...._runtime.launch import cast, widened
from ..adapter import Adapter, stands_for
from ..parts import promoted

PACKAGE = "mindone.transformers"


@stands_for(
    PACKAGE,
    {
        "093cd9056e10": "models.llama.modeling_llama:LlamaRMSNorm",
        "5b4cf5066719": "models.mistral.modeling_mistral:MistralRMSNorm",
        "aa6211e67175": "models.ernie4_5.modeling_ernie4_5:Ernie4_5RMSNorm",
        "76f87b0b1b32": "models.qwen2_moe.modeling_qwen2_moe:Qwen2MoeRMSNorm",
    },
)
class RmsNorm(Adapter):
    def construct(self, hidden_states: Tensor) -> Tensor:
        x = promoted(hidden_states, self.weight)
        return rms_norm(x, x.shape[-1], self.weight, self.variance_epsilon)


@stands_for(PACKAGE, {"c5ed658cd1f0": "models.qwen2.modeling_qwen2:Qwen2RMSNorm"})
class Qwen2Norm(RmsNorm):
    """It keeps its input's type, whatever the weight's."""

    def construct(self, hidden_states: Tensor) -> Tensor:
        return rms_norm(hidden_states, hidden_states.shape[-1], self.weight, self.variance_epsilon)


@stands_for(PACKAGE, {"d6b9587e6d1c": "models.t5.modeling_t5:T5LayerNorm"})
class T5Norm(Adapter):
    def construct(self, hidden_states: Tensor) -> Tensor:
        x = widened(hidden_states)
        out = rms_norm(x, x.shape[-1], self.weight, self.variance_epsilon)
        return out if self.weight.dtype == ms.float32 else cast(out, self.weight.dtype)


@stands_for(PACKAGE, {"71b95e6ad295": "models.gemma.modeling_gemma:GemmaRMSNorm"})
class GemmaNorm(Adapter):
    """It stores its weight less 1."""

    def construct(self, x: Tensor) -> Tensor:
        weight = glue.in_own_types(ms.ops.add, widened(self.weight), 1.0)
        return rms_norm(x, x.shape[-1], weight, self.eps)
