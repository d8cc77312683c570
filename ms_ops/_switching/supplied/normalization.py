"""Norms. The variance is of the centred values, so a large mean does not spoil it."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from ..._runtime.compiling import fail
from ..._runtime.launch import widened
from .blocks import average
from .common import along, axes_of, is_variable, like, number, product, scaled
from .reductions import vector_norm
from .table import supplies
from .writing import moving_average


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    if weight is not None:
        x = x * like(weight, x)
    return x if bias is None else x + like(bias, x)


def _last_axes(function: str, x: Tensor, shape: Any) -> tuple[int, ...]:
    sizes = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
    got = x.shape[x.ndim - len(sizes) :]
    if not is_variable(got) and got != sizes:
        fail("ValueError", function, ": input must end in the shape ", sizes, ", got ", x.shape)
    return axes_of(tuple(range(-len(sizes), 0)), x.ndim)


def _inverse_root(mean_square: Tensor, eps: float) -> Tensor:
    return ops.rsqrt(mean_square + number(eps, mean_square.dtype))


@supplies("F.layer_norm")
def layer_norm(
    input: Tensor,
    normalized_shape: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    x, axes = widened(input), _last_axes("layer_norm", input, normalized_shape)
    centred = x - average(x, axes, True)
    normalized = centred * _inverse_root(average(centred * centred, axes, True), eps)
    return like(_affine(normalized, weight, bias), input)


@supplies("ops.rms_norm")
def rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """The result, and the reciprocal of the root mean square."""
    wide, axes = widened(x), _last_axes("rms_norm", x, gamma.shape)
    factor = _inverse_root(average(wide * wide, axes, True), epsilon)
    return like(_affine(wide * factor, gamma, None), x), factor


def _channel_means(x: Tensor) -> Tensor:
    """In two steps, since a long sum over a leading axis drifts."""
    return average(average(x.reshape(x.shape[:2] + (-1,)), 2), 0)


def _per_channel(vector: Tensor | None, x: Tensor) -> Tensor | None:
    return None if vector is None else along(like(vector, x), 1, x.ndim)


@supplies("F.batch_norm")
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    x = widened(input)
    if training:
        count = product(x.shape[:1] + x.shape[2:])
        if not is_variable(count) and count == 1:
            fail("ValueError", "batch_norm: training needs more than 1 value for each channel")
        mean = _channel_means(x)
        centred = x - _per_channel(mean, x)
        variance = _channel_means(centred * centred)
        if running_mean is not None:
            moving_average(running_mean, ops.stop_gradient(mean), 1 - momentum)
        if running_var is not None:
            unbiased = scaled(ops.stop_gradient(variance), count / (count - 1))
            moving_average(running_var, unbiased, 1 - momentum)
    else:
        if running_mean is None or running_var is None:
            fail("ValueError", "batch_norm: needs running_mean and running_var unless training")
        centred = x - ops.stop_gradient(_per_channel(running_mean, x))
        variance = ops.stop_gradient(like(running_var, x))
    factor = _affine(_inverse_root(variance, eps), weight, None)
    return like(_affine(centred, _per_channel(factor, x), _per_channel(bias, x)), input)


@supplies("F.normalize")
def normalize(input: Tensor, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Tensor:
    x = widened(input)
    return like(x / ops.maximum(vector_norm(x, p, dim, True), number(eps, x.dtype)), input)
