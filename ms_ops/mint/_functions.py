"""Our functions under mint's signatures."""

from __future__ import annotations

from mindspore import Tensor

from .._ops.dense import dense
from .._ops.gelu import gelu as _gelu
from .._ops.grid_sample import grid_sample as _grid_sample
from .._ops.median import median as _median


def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """:func:`mindspore.mint.median` on :func:`ms_ops.median`.

    Args:
        input (Tensor): As for :func:`ms_ops.median`.
        dim (int, optional): The axis to reduce; ``None`` means all.
        keepdim (bool): Whether `dim` stays, with size 1. Ignored without `dim`.

    Returns:
        The medians and their indices, or without `dim` the median alone.

    Raises:
        TypeError: As for :func:`ms_ops.median`.
        ValueError: As for :func:`ms_ops.median`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops import mint
        >>> print(mint.median(Tensor([[4.0, 1.0], [3.0, 2.0]])))
        2.0
    """
    return _median(input, None)[0] if dim is None else _median(input, dim, keepdim)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """:func:`mindspore.mint.nn.functional.linear` on :func:`ms_ops.dense`.

    Args:
        input (Tensor): Shape :math:`(*, in)`.
        weight (Tensor): Shape :math:`(out, in)` or :math:`(in,)`.
        bias (Tensor, optional): Shape :math:`(out,)`, or one element.

    Returns:
        ``input @ weight.T + bias``.

    Raises:
        TypeError: As for :func:`ms_ops.dense`.
        ValueError: As for :func:`ms_ops.dense`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.mint.nn import functional
        >>> print(functional.linear(Tensor([1.0, 2.0]), Tensor([3.0, 4.0])))
        11.0
    """
    return dense(input, weight, bias)


def gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    """:func:`mindspore.mint.nn.functional.gelu` on :func:`ms_ops.gelu`.

    Args:
        input (Tensor): Any shape, of a float type.
        approximate (str): ``"none"`` for the erf form, or ``"tanh"``.

    Returns:
        Tensor with the shape and type of `input`.

    Raises:
        TypeError: As for :func:`ms_ops.gelu`.
        ValueError: As for :func:`ms_ops.gelu`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.mint.nn import functional
        >>> print(functional.gelu(Tensor([1.0])).asnumpy().round(5))
        [0.84134]
    """
    return _gelu(input, approximate)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """:func:`mindspore.mint.nn.functional.grid_sample` on :func:`ms_ops.grid_sample`.

    Args:
        input (Tensor): Shape :math:`(N, C, *size)`.
        grid (Tensor): Shape :math:`(N, *points, D)`, from -1 to 1.
        mode (str): As for :func:`ms_ops.grid_sample`.
        padding_mode (str): As for :func:`ms_ops.grid_sample`.
        align_corners (bool, optional): As for :func:`ms_ops.grid_sample`.

    Returns:
        Tensor of shape :math:`(N, C, *points)` with the type of `input`.

    Raises:
        TypeError: As for :func:`ms_ops.grid_sample`.
        ValueError: As for :func:`ms_ops.grid_sample`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.mint.nn import functional
        >>> print(functional.grid_sample(Tensor([[[[10.0, 20.0]]]]), Tensor([[[[0.0, 0.0]]]])))
        [[[[15.]]]]
    """
    return _grid_sample(input, grid, mode, padding_mode, align_corners)
