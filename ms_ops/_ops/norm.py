"""layer_norm, rms_norm and group_norm."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from mindspore import Tensor, ops

from .. import _self_check as self_check
from .._mindspore.state import takes_exact_floats
from .._runtime.arguments import is_int, optional_parameter, require_tensor
from .._runtime.call import Operator
from .._runtime.compiling import constexpr, fail, has_unknown_rank, is_compiling
from .._runtime.launch import launcher
from .._runtime.mixed_precision import autocast
from .._runtime.scalars import float_operand
from ..bprop.norm import rules

OPERATOR = Operator(rules)
launch = launcher(OPERATOR)


@takes_exact_floats
def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Computes ``(input - mean) / sqrt(variance + eps) * weight + bias`` over the last axes.

    Args:
        input (Tensor): Of a float type, with a shape that ends in `normalized_shape`.
        normalized_shape (Union[int, Sequence[int]]): The sizes of the axes that share a mean.
        weight (Tensor, optional): Of that shape, and of any float type.
        bias (Tensor, optional): Likewise.
        eps (float): Is added to the variance.

    Returns:
        Tensor with the shape and type of `input`. A large mean does not spoil it.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.layer_norm(Tensor([30000.0, 30001.0, 30002.0]), 3).asnumpy().round(4))
        [-1.2247  0.      1.2247]
    """
    input, weight, bias = autocast("ops.layer_norm", input, weight, bias)
    return over_last_axes(input, normalized_shape, weight, bias, eps, "layer_norm", "variance")


@takes_exact_floats
def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float = 1e-6,
) -> Tensor:
    """Computes ``input / sqrt(mean(input ** 2) + eps) * weight`` over the last axes.

    Args:
        input (Tensor): Of a float type, with a shape that ends in `normalized_shape`.
        normalized_shape (Union[int, Sequence[int]]): The sizes of the axes that share a mean.
        weight (Tensor, optional): Of that shape, and of any float type.
        eps (float): Is added inside the root.

    Returns:
        Tensor with the shape and type of `input`.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.rms_norm(Tensor([300.0, -400.0]), 2).asnumpy().round(4))
        [ 0.8485 -1.1314]
    """
    return over_last_axes(input, normalized_shape, weight, None, eps, "rms_norm", "mean_square")


@takes_exact_floats
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """As :func:`layer_norm`, over each group of one sample's channels.

    Args:
        input (Tensor): Shape :math:`(N, C, *)`, of a float type.
        num_groups (int): Must divide :math:`C`.
        weight (Tensor, optional): Shape :math:`(C,)`, of any float type.
        bias (Tensor, optional): Likewise.
        eps (float): Is added to the variance.

    Returns:
        Tensor with the shape and type of `input`.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit, or `num_groups` does not divide the channels.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.group_norm(Tensor([[1.0, 3.0, 20.0, 10.0]]), 2).asnumpy().round(4))
        [[-1.  1.  1. -1.]]
    """
    input, weight, bias = autocast("ops.group_norm", input, weight, bias)
    return over_groups(input, num_groups, weight, bias, eps)


@takes_exact_floats
def over_groups(x: Tensor, groups: int, weight: Any, bias: Any, eps: float) -> Tensor:
    """group_norm, once mixed precision has chosen the types."""
    return _normalize(x, weight, bias, eps, "group_norm", "variance", _group_count(groups), 0, 0)


@takes_exact_floats
def over_last_axes(
    x: Tensor, shape: Any, weight: Any, bias: Any, eps: float, name: str, statistics: str
) -> Tensor:
    """layer_norm or rms_norm, likewise. With the `statistics` "none" it only scales and shifts."""
    require_tensor(name, "input", x)
    if is_compiling() and not ops.isconstant(shape):
        axes = len(shape) if isinstance(shape, (tuple, list)) else 1
        return _normalize(x, weight, bias, eps, name, statistics, 0, axes, 0)
    sizes, length = _sizes_of(name, shape)
    if not has_unknown_rank(x.shape):
        last = x.shape[max(len(x.shape) - len(sizes), 0) :]
        if (not is_compiling() or ops.isconstant(last)) and last != sizes:
            fail("ValueError", name, ": input must end in the shape ", sizes, ", got ", last)
    return _normalize(x, weight, bias, eps, name, statistics, 0, len(sizes), length)


@takes_exact_floats
def _normalize(
    x: Tensor, weight: Any, bias: Any, eps: float, name: str, statistics: str,
    groups: int, axes: int, length: int,
) -> Tensor:  # fmt: skip
    require_tensor(name, "input", x)
    weight = optional_parameter(name, "weight", weight, x)
    bias = optional_parameter(name, "bias", bias, x)
    options = {
        "statistics": statistics,
        "groups": groups,
        "axes": axes,
        "length": length,
        "has_weight": weight is not None,
    }
    return launch("Norm", name, options, x, float_operand(name, "eps", eps), weight, bias)


@constexpr
def _sizes_of(name: str, shape: Any) -> tuple[tuple[int, ...], int]:
    """As a tuple, and their product."""
    sizes = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
    if not all(map(is_int, sizes)):
        raise TypeError(f"{name}: normalized_shape must be an int or ints, got {shape!r}")
    if not sizes or min(sizes) < 0:
        raise ValueError(f"{name}: normalized_shape must be one or more sizes, got {shape!r}")
    return tuple(map(int, sizes)), int(math.prod(sizes))


@constexpr
def _group_count(groups: Any) -> int:
    if not is_int(groups):
        raise TypeError(f"group_norm: num_groups must be a constant int, got {groups!r}")
    if not 1 <= groups < 2**31:
        raise ValueError(f"group_norm: num_groups must be from 1 to 2^31 - 1, got {groups}")
    return int(groups)


self_check.declare("layer_norm", lambda x: layer_norm(x, 2, eps=3), [[1, 3]], [-0.5, 0.5], [0, 0])
self_check.declare("rms_norm", lambda x: rms_norm(x, 1, eps=7), [[3]], [0.75], [7 / 64])
self_check.declare(
    "group_norm", lambda x: group_norm(x, 1, eps=3), [[[1, 3]]], [[-0.5, 0.5]], [[0, 0]]
)
