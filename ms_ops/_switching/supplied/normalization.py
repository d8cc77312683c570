"""Norms. The variance is of the centred values, so a large mean does not spoil it."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ..._mindspore import context
from ..._mindspore.autograd import recording
from ..._ops import norm
from ..._ops.moving_average import moving_average_
from ..._runtime.compiling import fail, is_compiling
from ..._runtime.launch import widened
from .blocks import average
from .common import along, axes_of, is_empty, is_variable, like, number, product, scaled
from .creation import clone
from .higher_order import is_nested
from .reductions import vector_norm
from .table import supplies
from .writing import store


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    if weight is not None:
        x = x * like(weight, x)
    return x if bias is None else x + like(bias, x)


def _inverse_root(mean_square: Tensor, eps: float) -> Tensor:
    return ops.rsqrt(mean_square + number(eps, mean_square.dtype))


@supplies("ops.rms_norm")
def rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """The result, and the reciprocal of the root mean square."""
    out, wide = norm.rms_norm(x, gamma.shape, gamma, epsilon), widened(x)
    axes = axes_of(tuple(range(-gamma.ndim, 0)), x.ndim)
    return out, _inverse_root(average(wide * wide, axes, True), epsilon)


def _channel_means(x: Tensor) -> Tensor:
    """In two steps, since a long sum over a leading axis drifts."""
    return average(average(x.reshape(x.shape[:2] + (-1,)), 2), 0)


def _per_channel(vector: Tensor | None, x: Tensor) -> Tensor | None:
    return None if vector is None else along(like(vector, x), 1, x.ndim)


def _composed(
    x: Tensor, weight: Any, bias: Any, statistics: tuple[Tensor, ...], eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The result, the mean and the variance. Those are the batch's if `statistics` is empty."""
    mean = statistics[0] if statistics else _channel_means(x)
    centred = x - _per_channel(mean, x)
    variance = statistics[1] if statistics else _channel_means(centred * centred)
    factor = _affine(_inverse_root(variance, eps), weight, None)
    return _affine(centred, _per_channel(factor, x), _per_channel(bias, x)), mean, variance


def _fused(
    x: Tensor, weight: Any, bias: Any, statistics: tuple[Tensor, ...], eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The same ten times as fast, on the primitive of `nn.BatchNorm2d`."""

    def filled(value: float) -> Tensor:
        return Tensor(np.full(x.shape[1], value, np.float32))

    scale = filled(1) if weight is None else like(weight, x)
    shift = filled(0) if bias is None else like(bias, x)
    # New tensors, since the primitive writes to them in training and keeps them for its gradient.
    mean, variance = map(clone, statistics) if statistics else (filled(0), filled(1))
    out, _, _, *found = ops.BatchNorm(not statistics, eps)(x, scale, shift, mean, variance)
    return out, *(statistics or found)


def _can_fuse(x: Tensor, eps: Any) -> bool:
    """Only first derivatives are sure, and only on CPU are its last results those statistics."""
    is_plain = x.ndim == 4 and x.dtype == ms.float32 and isinstance(eps, float) and 0 < eps <= 1
    return is_plain and not is_empty(x) and not is_nested() and context.device_target() == "CPU"


def _follow(states: tuple[Any, Any], values: tuple[Tensor, Tensor], decay: Any) -> None:
    """Moves the running statistics. A layer's take one call, in place of eight."""
    if not is_compiling() and _are_a_layers(states) and 0 <= decay <= 1:
        return _follow_in_one_call(states, values, decay)
    for state, value in zip(states, values):
        if state is not None:
            store(state, scaled(like(state, value), decay) + scaled(value, 1 - decay))


def _follow_in_one_call(states: Any, values: Any, decay: Any) -> None:
    """A function of its own, since a graph cannot parse this `with`."""
    with recording(False):
        moving_average_(states, values, decay)


def _are_a_layers(states: tuple[Any, Any]) -> bool:
    return all(isinstance(each, ms.Parameter) and each.dtype == ms.float32 for each in states)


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
    x, count = widened(input), product(input.shape[:1] + input.shape[2:])
    statistics: tuple[Tensor, ...] = ()
    if not training:
        if running_mean is None or running_var is None:
            fail("ValueError", "batch_norm: needs running_mean and running_var unless training")
        statistics = tuple([ops.stop_gradient(like(v, x)) for v in (running_mean, running_var)])
    elif not is_variable(count) and count == 1:
        fail("ValueError", "batch_norm: training needs more than 1 value for each channel")
    if not is_compiling() and _can_fuse(x, eps):
        out, mean, variance = _fused(x, weight, bias, statistics, eps)
    else:
        out, mean, variance = _composed(x, weight, bias, statistics, eps)
    if training:
        unbiased = scaled(ops.stop_gradient(variance), count / (count - 1))
        _follow((running_mean, running_var), (ops.stop_gradient(mean), unbiased), 1 - momentum)
    return like(out, input)


@supplies("F.normalize")
def normalize(input: Tensor, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Tensor:
    x = widened(input)
    return like(x / ops.maximum(vector_norm(x, p, dim, True), number(eps, x.dtype)), input)
