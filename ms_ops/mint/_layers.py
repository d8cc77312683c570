"""mint's layers on our functions."""

from __future__ import annotations

from mindspore import Tensor, mint

from .._ops.cross_entropy import cross_entropy
from .._ops.dense import apply_dense
from .._ops.gelu import gelu
from .._ops.norm import group_norm, layer_norm
from .._runtime.mixed_precision import autocast, call_in_type
from ._functions import log_softmax, softmax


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


class LayerNorm(mint.nn.LayerNorm):
    """:class:`mindspore.mint.nn.LayerNorm` on :func:`ms_ops.layer_norm`."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, input: Tensor) -> Tensor:
        rest = (self.normalized_shape, self.weight, self.bias, self.eps)
        return call_in_type(self.amp_dtype, layer_norm, input, *rest)


class GroupNorm(mint.nn.GroupNorm):
    """:class:`mindspore.mint.nn.GroupNorm` on :func:`ms_ops.group_norm`."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, input: Tensor) -> Tensor:
        rest = (self.num_groups, self.weight, self.bias, self.eps)
        return call_in_type(self.amp_dtype, group_norm, input, *rest)


class Softmax(mint.nn.Softmax):
    """:class:`mindspore.mint.nn.Softmax` on :func:`ms_ops.softmax`."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, input: Tensor) -> Tensor:
        return call_in_type(self.amp_dtype, softmax, input, self.dim)


class LogSoftmax(mint.nn.LogSoftmax):
    """:class:`mindspore.mint.nn.LogSoftmax` on :func:`ms_ops.log_softmax`."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, x: Tensor) -> Tensor:
        return call_in_type(self.amp_dtype, log_softmax, x, self.dim)


class CrossEntropyLoss(mint.nn.CrossEntropyLoss):
    """:class:`mindspore.mint.nn.CrossEntropyLoss` on :func:`ms_ops.cross_entropy`."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        rest = (target, self.weight, self.ignore_index, self.reduction, self.label_smoothing)
        return call_in_type(self.amp_dtype, cross_entropy, input, *rest)
