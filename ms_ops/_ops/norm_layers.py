"""The layers of the norms, and the table's row for all their twins."""

from __future__ import annotations

from mindspore import Tensor, nn

from .. import _twins as twins
from .._runtime.mixed_precision import autocast, call_in_type
from .norm import over_groups, over_last_axes


class LayerNorm(nn.LayerNorm):
    """:class:`mindspore.nn.LayerNorm` on :func:`ms_ops.layer_norm`, with the same checkpoints."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None
    first_axis = twins.Setting("layer_norm.begin_norm_axis")
    eps = twins.Setting("layer_norm.epsilon")

    def construct(self, input_x: Tensor) -> Tensor:
        shape = self.gamma.shape
        axes = -self.first_axis if self.first_axis < 0 else input_x.ndim - self.first_axis
        if axes != len(shape):
            # Its parameters cover other axes than its means do.
            return super().construct(input_x)
        x, weight, bias = autocast("nn.LayerNorm", input_x, self.gamma, self.beta)
        rest = (shape, weight, bias, self.eps, "layer_norm", "variance")
        return call_in_type(self.amp_dtype, over_last_axes, x, *rest)


class GroupNorm(nn.GroupNorm):
    """:class:`mindspore.nn.GroupNorm` on :func:`ms_ops.group_norm`, with the same checkpoints."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, x: Tensor) -> Tensor:
        x, weight, bias = autocast("nn.GroupNorm", x, self.gamma, self.beta)
        return call_in_type(self.amp_dtype, over_groups, x, self.num_groups, weight, bias, self.eps)


twins.declare(
    twins.Function("ops.layer_norm", amp_as=["LayerNormExt"]),
    twins.Function("mint.nn.functional.layer_norm", amp_as=["LayerNormExt"]),
    twins.Layer("nn.LayerNorm", {"layer_norm": twins.is_plain("LayerNorm")}, amp_as=["LayerNorm"]),
    twins.Layer("mint.nn.LayerNorm", amp_as=["LayerNormExt"]),
    twins.Function("ops.group_norm", amp_as=["GroupNorm"]),
    twins.Function("mint.nn.functional.group_norm", amp_as=["GroupNorm"]),
    twins.Layer("nn.GroupNorm", amp_as=["GroupNorm"]),
    twins.Layer("mint.nn.GroupNorm", amp_as=["GroupNorm"]),
    changes="A large mean does not spoil the variance, and the parameters' gradients do not drift. "
    "All run on CPU and GPU.",
)
