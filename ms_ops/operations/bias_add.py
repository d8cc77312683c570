"""bias_add's drop-in classes."""

from __future__ import annotations

from mindspore import Tensor, nn

from .._mindspore.primitives import gradient_primitive
from .._ops.bias_add import BUILT_IN_TYPES, OPERATOR, add_bias, has_channels_last, launch
from .._runtime.arguments import require_tensor
from .._runtime.launch import cast
from .._runtime.mixed_precision import autocast

_built_in_sum = gradient_primitive("BiasAddGrad")


class BiasAdd(nn.Cell):
    """:class:`mindspore.ops.BiasAdd` on :func:`ms_ops.bias_add`."""

    def __init__(self, data_format: str = "NCHW") -> None:
        super().__init__()
        self.data_format = OPERATOR.usual_spelling("data_format", data_format)

    def construct(self, input_x: Tensor, bias: Tensor) -> Tensor:
        input_x, bias = autocast("ops.BiasAdd", input_x, bias)
        return add_bias("BiasAdd", input_x, bias, self.data_format, None)

    def extend_repr(self) -> str:
        return f"data_format={self.data_format!r}"


class BiasAddGrad(nn.Cell):
    """The gradient of :func:`ms_ops.bias_add` by its bias: `dout` summed over every axis but the
    channels, with the type of `dout`. A half result is rounded once.

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import BiasAddGrad
        >>> print(BiasAddGrad()(Tensor([[1.0, 2.0], [3.0, 4.0]])))
        [4. 6.]
    """

    def __init__(self, data_format: str = "NCHW") -> None:
        super().__init__()
        self.data_format = OPERATOR.usual_spelling("data_format", data_format)

    def construct(self, dout: Tensor) -> Tensor:
        require_tensor("BiasAddGrad", "dout", dout)
        if dout.dtype in BUILT_IN_TYPES:
            last_is_channels = has_channels_last("BiasAddGrad", self.data_format, dout.shape)
            return _built_in_sum("NHWC" if last_is_channels else "NCHW")(dout)
        options = {"data_format": self.data_format}
        return cast(launch("BiasAddGrad", "BiasAddGrad", options, dout), dout.dtype)

    def extend_repr(self) -> str:
        return f"data_format={self.data_format!r}"
