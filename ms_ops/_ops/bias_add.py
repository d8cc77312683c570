"""bias_add."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from .. import _self_check as self_check
from .. import _twins as twins
from .._abi.library import Spec
from .._runtime.arguments import as_parameter, require_tensor
from .._runtime.call import KernelCall, Operator
from .._runtime.launch import launcher
from .._runtime.mixed_precision import autocast
from ..bprop.bias_add import rules

_FORMATS = {"data_format": ("NCHW", "NHWC", "NCDHW")}
OPERATOR = Operator(rules, in_any_case=_FORMATS)
launch = launcher(OPERATOR)
#: The types that MindSpore's BiasAdd takes and our kernels do not.
BUILT_IN_TYPES = (
    ms.int8,
    ms.int16,
    ms.uint8,
    ms.uint16,
    ms.uint32,
    ms.uint64,
    ms.complex64,
    ms.complex128,
)
_add_along_second, _add_along_last = ops.BiasAdd("NCHW"), ops.BiasAdd("NHWC")


def bias_add(
    input_x: Tensor, bias: Tensor, data_format: str = "NCHW", activation: str | None = None
) -> Tensor:
    """Adds a bias to each channel, then applies an activation, in one pass.

    Args:
        input_x (Tensor): Two or more axes, of a float type, or without activation of any integer or
            complex type.
        bias (Tensor): Shape :math:`(C,)`. Any float type with float data, else the data's type.
        data_format (str): ``"NCHW"`` and ``"NCDHW"`` add along axis 1, ``"NHWC"`` along the last.
        activation (str, optional): ``"relu"``, ``"gelu"`` (the tanh form), ``"gelu_erf"`` or
            ``"silu"``.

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
    input_x, bias = autocast("ops.bias_add", input_x, bias)
    return add_bias("bias_add", input_x, bias, data_format, activation)


def add_bias(
    display_name: str, input_x: Tensor, bias: Tensor, data_format: str, activation: str | None
) -> Tensor:
    """bias_add on behalf of `display_name`, which its errors name."""
    require_tensor(display_name, "input_x", input_x)
    require_tensor(display_name, "bias", bias)
    if input_x.dtype in BUILT_IN_TYPES and bias.dtype == input_x.dtype and activation is None:
        last_is_channels = has_channels_last(display_name, data_format, input_x.shape, bias.shape)
        return (_add_along_last if last_is_channels else _add_along_second)(input_x, bias)
    options = {"data_format": data_format, "activation": activation}
    return launch("BiasAdd", display_name, options, input_x, as_parameter(bias, input_x))


@ms.constexpr(check=False)
def has_channels_last(display_name: str, data_format: str, *shapes: Any) -> bool:
    """For a call that goes to a built-in. Our kernel's rules check it all the same, on int32."""
    kernel = "BiasAdd" if len(shapes) == 2 else "BiasAddGrad"
    call = KernelCall.on_current_device(
        OPERATOR, kernel, display_name, {"data_format": data_format}
    )
    header = call.header(["int32"] * len(shapes))
    if all(shape is not None and None not in shape for shape in shapes):
        call.infer([header, *(Spec(shape, "int32") for shape in shapes)])
    return call.options["data_format"] == "NHWC"


self_check.declare(
    "bias_add",
    lambda x, bias: bias_add(x, bias, activation="relu"),
    [[[1, 2]], [10, -3]],
    [[11, 0]],
    [[1, 0]],
)
twins.declare(
    twins.Function("ops.bias_add", amp_as=["BiasAdd"]),
    twins.Primitive("ops.BiasAdd", ["data_format"], _FORMATS),
    twins.Primitive("ops.BiasAddGrad", ["data_format"], _FORMATS),
    changes="The bias gradient does not drift with the batch size.",
)
