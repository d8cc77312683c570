"""The convolutions, with PyTorch's arguments, which are also mint's."""

from __future__ import annotations

from collections.abc import Sequence

from mindspore import Tensor

from ... import _self_check as self_check
from ..._runtime.mixed_precision import autocast
from . import settings
from .apply import convolve


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """:func:`ms_ops.conv2d` over one axis.

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> signal, weight = Tensor([[1.0, 2.0, 3.0, 4.0, 5.0]]), Tensor([[[1.0, 10.0]]])
        >>> print(ms_ops.conv1d(signal, weight, stride=2, padding=1))
        [[10. 32. 54.]]
    """
    options = settings.as_in_pytorch("conv1d", 1, stride, padding, dilation, groups)
    input, weight, bias = autocast("mint.nn.functional.conv1d", input, weight, bias)
    return convolve(input, weight, bias, "conv1d", "Conv", options)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """Slides filters over images, and adds a bias.

    Args:
        input (Tensor): Shape :math:`(N, C_{in}, H, W)` or :math:`(C_{in}, H, W)`, of a float type.
        weight (Tensor): Shape :math:`(C_{out}, C_{in} / groups, kH, kW)`, of any float type.
        bias (Tensor, optional): Shape :math:`(C_{out},)`, of any float type.
        stride (int | Sequence[int]): The step between windows, for all axes or for each.
        padding (int | Sequence[int] | str): The zeros on both sides of an axis, or ``"valid"`` for
            none, or, at stride 1, ``"same"`` for a result of the input's size.
        dilation (int | Sequence[int]): The step between a window's elements.
        groups (int): Each of so many groups of outputs reads its own group of input channels.

    Returns:
        Tensor of shape :math:`(N, C_{out}, H_{out}, W_{out})`, without :math:`N` if `input` has
        none, and of the type of `input`.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit, or an option is out of range.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import ops
        >>> print(ms_ops.conv2d(ops.ones((1, 2, 3)), ops.ones((1, 1, 3, 3)), padding="same"))
        [[[4. 6. 4.]
          [4. 6. 4.]]]
    """
    options = settings.as_in_pytorch("conv2d", 2, stride, padding, dilation, groups)
    input, weight, bias = autocast("mint.nn.functional.conv2d", input, weight, bias)
    return convolve(input, weight, bias, "conv2d", "Conv", options)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """:func:`ms_ops.conv2d` over three axes."""
    options = settings.as_in_pytorch("conv3d", 3, stride, padding, dilation, groups)
    input, weight, bias = autocast("mint.nn.functional.conv3d", input, weight, bias)
    return convolve(input, weight, bias, "conv3d", "Conv", options)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    output_padding: int | Sequence[int] = 0,
    groups: int = 1,
    dilation: int | Sequence[int] = 1,
) -> Tensor:
    """The transpose of :func:`ms_ops.conv2d` with the same options, plus a bias.

    `weight` has the shape :math:`(C_{in}, C_{out} / groups, kH, kW)`. Several sizes convolve to the
    input's, and `output_padding`, which must be below `stride` or `dilation`, says how much larger
    than the smallest the result is.

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> row, weight = Tensor([[[1.0, 2.0]]]), Tensor([[[[1.0, 10.0, 100.0]]]])
        >>> print(ms_ops.conv_transpose2d(row, weight, stride=2))
        [[[  1.  10. 102.  20. 200.]]]
    """
    name = "conv_transpose2d"
    options = settings.transposed_as_in_pytorch(
        name, 2, stride, padding, output_padding, groups, dilation
    )
    input, weight, bias = autocast("mint.nn.functional.conv_transpose2d", input, weight, bias)
    return convolve(input, weight, bias, name, "ConvTranspose", options)


self_check.declare(
    "conv_transpose2d", conv_transpose2d, [[[[[2]]]], [[[[1, 10]]]]], [[[[2, 20]]]], [[[[11]]]]
)
self_check.declare(
    "conv2d", conv2d, [[[[[1, 2, 3]]]], [[[[1, 10]]]], [5]], [[[[26, 37]]]], [[[[1, 11, 10]]]]
)
