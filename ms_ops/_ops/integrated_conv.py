"""integrated_conv and its layers."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
from mindspore import Parameter, Tensor, nn
from mindspore.common.initializer import Normal, initializer

from .. import _self_check as self_check
from .._runtime.arguments import as_int, as_parameter, require_tensor
from .._runtime.call import Operator
from .._runtime.launch import launcher
from ..bprop.integrated_conv import rules

_launch = launcher(Operator(rules))


def integrated_conv(input: Tensor, pos_add: Tensor, pos_mul: Tensor) -> Tensor:
    r"""Daniel Povey's integrated convolution: a depthwise convolution with a relu inside each tap.

    .. math::
        out_{n,c,h,w} = \sum_{i,j} mul_{c,i,j} \cdot
        relu(src_{n,c,h+i-kH/2,w+j-kW/2} + dest_{n,c,h,w} + add_{c,i,j})

    `src` is 0 outside the image, and such taps still count. The gradient passes where the argument
    of relu is exactly 0.

    Args:
        input (Tensor): Shape :math:`(N, 2C, H, W)` or :math:`(N, 2C, W)`, of a float type. The
            first :math:`C` channels are `src` and the last are `dest`.
        pos_add (Tensor): Shape :math:`(C, kH, kW)` or :math:`(C, kW)`, of any float type. The
            window's sizes are odd, and may exceed the image's.
        pos_mul (Tensor): The shape of `pos_add`, of any float type.

    Returns:
        Tensor of shape :math:`(N, C, H, W)` or :math:`(N, C, W)`, with the type of `input`.

    Raises:
        TypeError: If an argument is not a float Tensor.
        ValueError: If the shapes do not fit, or a size of the window is even.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> src_and_dest = Tensor([[[1.0, -4.0, 3.0], [0.0, 1.0, 0.0]]])
        >>> pos_add, pos_mul = Tensor([[0.0, 0.0, 0.0]]), Tensor([[1.0, 10.0, 100.0]])
        >>> print(ms_ops.integrated_conv(src_and_dest, pos_add, pos_mul))
        [[[ 10. 402.  30.]]]
    """
    require_tensor("integrated_conv", "input", input)
    require_tensor("integrated_conv", "pos_add", pos_add)
    require_tensor("integrated_conv", "pos_mul", pos_mul)
    add, mul = as_parameter(pos_add, input), as_parameter(pos_mul, input)
    return _launch("IntegratedConv", "integrated_conv", {}, input, add, mul)


class _IntegratedConv(nn.Cell):
    def __init__(self, channels: int, kernel_size: Any, axes: int) -> None:
        super().__init__()
        layer = type(self).__name__
        self.channels = _positive_int(layer, "channels", channels)
        self.kernel_size = _window(layer, kernel_size, axes)
        shape = (self.channels, *self.kernel_size)
        # For src and dest of variance v, relu(src + dest) has mean square v. Independent weights
        # of variance 1 / taps then give the output that mean square too.
        spread = Normal(sigma=math.prod(self.kernel_size) ** -0.5)
        self.pos_add = Parameter(initializer("zeros", shape, ms.float32), name="pos_add")
        self.pos_mul = Parameter(initializer(spread, shape, ms.float32), name="pos_mul")

    def construct(self, input: Tensor) -> Tensor:
        return integrated_conv(input, self.pos_add, self.pos_mul)

    def extend_repr(self) -> str:
        return f"channels={self.channels}, kernel_size={self.kernel_size}"


class IntegratedConv1d(_IntegratedConv):
    """:func:`ms_ops.integrated_conv` from :math:`(N, 2C, W)` to :math:`(N, C, W)`, with its
    parameters as in :class:`IntegratedConv2d`. `kernel_size` is an odd int.

    Examples:
        >>> import ms_ops
        >>> from mindspore import ops
        >>> layer = ms_ops.nn.IntegratedConv1d(8, 31)
        >>> layer(ops.ones((2, 16, 100))).shape
        (2, 8, 100)
    """

    def __init__(self, channels: int, kernel_size: int) -> None:
        super().__init__(channels, kernel_size, axes=1)


class IntegratedConv2d(_IntegratedConv):
    """:func:`ms_ops.integrated_conv` over images, with its parameters.

    Takes :math:`(N, 2C, H, W)` and gives :math:`(N, C, H, W)`, where C is `channels`. `kernel_size`
    is an odd int or a pair of them. `pos_add` starts at zero and `pos_mul` normal with variance
    :math:`1 / (kH kW)`, which keeps the input's scale.

    Examples:
        >>> import ms_ops
        >>> from mindspore import ops
        >>> layer = ms_ops.nn.IntegratedConv2d(8, (3, 5))
        >>> layer(ops.ones((2, 16, 7, 7))).shape
        (2, 8, 7, 7)
    """

    def __init__(self, channels: int, kernel_size: int | tuple[int, int]) -> None:
        super().__init__(channels, kernel_size, axes=2)


def _positive_int(layer: str, argument: str, value: Any) -> int:
    if as_int(layer, argument, value) < 1:
        raise ValueError(f"{layer}: {argument} must be positive, got {value}")
    return int(value)


def _window(layer: str, kernel_size: Any, axes: int) -> tuple[int, ...]:
    sizes = kernel_size if isinstance(kernel_size, (tuple, list)) else [kernel_size] * axes
    if len(sizes) != axes:
        raise ValueError(f"{layer}: kernel_size must have length {axes}, got {kernel_size}")
    window = tuple(_positive_int(layer, "kernel_size", size) for size in sizes)
    if any(size % 2 == 0 for size in window):
        raise ValueError(f"{layer}: kernel_size must be odd, got {kernel_size}")
    return window


self_check.declare(
    "integrated_conv",
    integrated_conv,
    [[[[1], [2]]], [[0, 0, 0]], [[1, 1, 1]]],
    [[[7]]],
    [[[1], [3]]],
)
