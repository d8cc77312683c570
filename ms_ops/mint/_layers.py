"""mint's layers on our functions."""

from __future__ import annotations

from mindspore import Tensor, mint

from .._ops.dense import apply_dense
from .._ops.gelu import gelu
from .._runtime.mixed_precision import autocast, call_in_type


class Linear(mint.nn.Linear):
    """:class:`mindspore.mint.nn.Linear` on :func:`ms_ops.dense`, with the same checkpoints.

    Args:
        in_features (int): The size of the input's last axis.
        out_features (int): The size of the output's last axis.
        bias (bool): Whether there is a bias.
        weight_init (Union[Tensor, str, Initializer, numbers.Number], optional): As in MindSpore.
        bias_init (Union[Tensor, str, Initializer, numbers.Number], optional): As in MindSpore.
        dtype (mindspore.dtype, optional): The type of the parameters.

    Inputs:
        - **x** (Tensor) - Shape :math:`(*, in\\_features)`.

    Returns:
        Tensor of shape :math:`(*, out\\_features)`, with the type of `x`.

    Raises:
        TypeError: As for :func:`ms_ops.dense`.
        ValueError: As for :func:`ms_ops.dense`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import ops
        >>> from ms_ops import mint
        >>> mint.nn.Linear(4, 3)(ops.ones((2, 4))).shape
        (2, 3)
    """

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, x: Tensor) -> Tensor:
        x, weight, bias = autocast("mint.nn.Linear", x, self.weight, self.bias)
        return call_in_type(self.amp_dtype, apply_dense, x, weight, bias, None)


class GELU(mint.nn.GELU):
    """:class:`mindspore.mint.nn.GELU` on :func:`ms_ops.gelu`.

    Args:
        approximate (str): ``"none"`` for the erf form, or ``"tanh"``.

    Inputs:
        - **input** (Tensor) - Any shape, of a float type.

    Returns:
        Tensor with the shape and type of `input`.

    Raises:
        TypeError: As for :func:`ms_ops.gelu`.
        ValueError: As for :func:`ms_ops.gelu`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops import mint
        >>> print(mint.nn.GELU()(Tensor([1.0])).asnumpy().round(5))
        [0.84134]
    """

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, input: Tensor) -> Tensor:
        return call_in_type(self.amp_dtype, gelu, input, self.approximate)

    def extend_repr(self) -> str:
        return f"approximate={self.approximate!r}"
