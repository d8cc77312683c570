"""bias_add and its drop-in classes."""

from __future__ import annotations

from mindspore import Tensor

from .._aot import launcher
from .._tensors import as_parameter, require_tensor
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
    require_tensor("bias_add", "input_x", input_x)
    require_tensor("bias_add", "bias", bias)
    options = {"data_format": data_format, "activation": activation}
    return _launch("BiasAdd", options, input_x, as_parameter(bias, input_x))
