"""gelu's drop-in class."""

from __future__ import annotations

from mindspore import Tensor, nn

from .._ops.gelu import gelu


class GeLU(nn.Cell):
    """:class:`mindspore.ops.GeLU`, which is the tanh form, on :func:`ms_ops.gelu`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, input: Tensor) -> Tensor:
        return gelu(input, "tanh")
