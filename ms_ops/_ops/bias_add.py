"""bias_add."""

from __future__ import annotations

from mindspore import Tensor

from .._runtime.arguments import as_parameter, require_tensor
from .._runtime.call import Operator
from .._runtime.launch import launcher
from ..bprop.bias_add import rules
from . import drop_ins_for_old_pickles

launch = launcher(Operator(rules))
__getattr__ = drop_ins_for_old_pickles(__name__)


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
    display_name: str, input_x: Tensor, bias: Tensor, data_format: str, activation: str | None
) -> Tensor:
    """bias_add on behalf of `display_name`, which its errors name."""
    require_tensor(display_name, "input_x", input_x)
    require_tensor(display_name, "bias", bias)
    options = {"data_format": data_format, "activation": activation}
    return launch("BiasAdd", display_name, options, input_x, as_parameter(bias, input_x))
