"""bias_add and its drop-in classes."""

from __future__ import annotations

from mindspore import Tensor, nn

from .._aot import launcher
from .._tensors import as_parameter, cast, require_tensor
from ..bprop.bias_add import rules

_launch = launcher(rules)


def bias_add(
    input_x: Tensor, bias: Tensor, data_format: str = "NCHW", activation: str | None = None
) -> Tensor:
    """Adds a bias to each channel, then applies an activation, in one pass.

    Args:
        input_x (Tensor): Two or more axes, of a float type, or int32 or int64 without activation.
        bias (Tensor): Shape :math:`(C,)`. Any float type with float data, else the data's type.
        data_format (str): ``"NCHW"`` and ``"NCDHW"`` add along axis 1, ``"NHWC"`` along the last.
        activation (str, optional): ``"relu"``, ``"gelu"`` (the tanh form) or ``"silu"``.

    Returns:
        Tensor with the shape and type of `input_x`.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit, or an option has an unknown value.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> x = Tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> print(ms_ops.bias_add(x, Tensor([10.0, -3.0]), activation="relu"))
        [[11.  0.]
         [13.  1.]]
    """
    return add_bias("bias_add", input_x, bias, data_format, activation)


def add_bias(
    function: str, input_x: Tensor, bias: Tensor, data_format: str, activation: str | None
) -> Tensor:
    """bias_add on behalf of `function`, which its errors name."""
    require_tensor(function, "input_x", input_x)
    require_tensor(function, "bias", bias)
    options = {"function": function, "data_format": data_format, "activation": activation}
    return _launch("BiasAdd", options, input_x, as_parameter(bias, input_x))


class BiasAdd(nn.Cell):
    """:class:`mindspore.ops.BiasAdd` on :func:`ms_ops.bias_add`.

    Args:
        data_format (str): ``"NCHW"`` and ``"NCDHW"`` add along axis 1, ``"NHWC"`` along the last.

    Inputs:
        - **input_x** (Tensor) - Two or more axes, of a float type, int32 or int64.
        - **bias** (Tensor) - Shape :math:`(C,)`.

    Returns:
        Tensor with the shape and type of `input_x`.

    Raises:
        TypeError: As for :func:`ms_ops.bias_add`.
        ValueError: As for :func:`ms_ops.bias_add`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import BiasAdd
        >>> print(BiasAdd()(Tensor([[1.0, 2.0]]), Tensor([10.0, 20.0])))
        [[11. 22.]]
    """

    def __init__(self, data_format: str = "NCHW") -> None:
        super().__init__()
        self.data_format = data_format

    def construct(self, input_x: Tensor, bias: Tensor) -> Tensor:
        return add_bias("BiasAdd", input_x, bias, self.data_format, None)

    def extend_repr(self) -> str:
        return f"data_format={self.data_format!r}"


class BiasAddGrad(nn.Cell):
    """The gradient of :class:`BiasAdd` by its bias: a sum over every axis but the channels.

    Args:
        data_format (str): As for :class:`BiasAdd`.

    Inputs:
        - **dout** (Tensor) - The gradient of the output of :class:`BiasAdd`.

    Returns:
        Tensor of shape :math:`(C,)`, with the type of `dout`. A half result is rounded once.

    Raises:
        TypeError: If `dout` is not a tensor of a float type, int32 or int64.
        ValueError: If `dout` has fewer than two axes, or `data_format` has an unknown value.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import BiasAddGrad
        >>> print(BiasAddGrad()(Tensor([[1.0, 2.0], [3.0, 4.0]])))
        [4. 6.]
    """

    def __init__(self, data_format: str = "NCHW") -> None:
        super().__init__()
        self.data_format = data_format

    def construct(self, dout: Tensor) -> Tensor:
        require_tensor("BiasAddGrad", "dout", dout)
        options = {"function": "BiasAddGrad", "data_format": self.data_format}
        return cast(_launch("BiasAddGrad", options, dout), dout.dtype)

    def extend_repr(self) -> str:
        return f"data_format={self.data_format!r}"
