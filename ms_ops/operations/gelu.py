"""gelu's drop-in class."""

from __future__ import annotations

from mindspore import Tensor, nn

from .._ops.gelu import gelu


class GeLU(nn.Cell):
    """:class:`mindspore.ops.GeLU`, which is the tanh form, on :func:`ms_ops.gelu`.

    Inputs:
        - **input** (Tensor) - Any shape, of a float type.

    Returns:
        Tensor with the shape and type of `input`.

    Raises:
        TypeError: As for :func:`ms_ops.gelu`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import GeLU
        >>> print(GeLU()(Tensor([0.0, 1.0])).asnumpy().round(5))
        [0.      0.84119]
    """

    def __init__(self) -> None:
        super().__init__()

    def construct(self, input: Tensor) -> Tensor:
        return gelu(input, "tanh")
