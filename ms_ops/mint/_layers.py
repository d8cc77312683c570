"""mint's layers on our functions."""

from __future__ import annotations

from mindspore import Tensor, mint

from .._ops.dense import apply_dense
from .._ops.gelu import gelu
from .._runtime.mixed_precision import autocast, call_in_type


class Linear(mint.nn.Linear):
    """:class:`mindspore.mint.nn.Linear` on :func:`ms_ops.dense`, with the same checkpoints."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, x: Tensor) -> Tensor:
        x, weight, bias = autocast("mint.nn.Linear", x, self.weight, self.bias)
        return call_in_type(self.amp_dtype, apply_dense, x, weight, bias, None)


class GELU(mint.nn.GELU):
    """:class:`mindspore.mint.nn.GELU` on :func:`ms_ops.gelu`."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, input: Tensor) -> Tensor:
        return call_in_type(self.amp_dtype, gelu, input, self.approximate)

    def extend_repr(self) -> str:
        return f"approximate={self.approximate!r}"
