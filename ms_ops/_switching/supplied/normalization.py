"""The norms that have no twin."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ..._mindspore.autograd import recording
from ..._ops import norm
from ..._ops.batch_norm import over_batch, with_statistics
from ..._ops.moving_average import moving_average_
from ..._runtime.compiling import fail, is_compiling
from ..._runtime.launch import widened
from .blocks import average
from .common import axes_of, like, number, product, scaled
from .reductions import vector_norm
from .table import supplies
from .writing import store


def _inverse_root(mean_square: Tensor, eps: float) -> Tensor:
    return ops.rsqrt(mean_square + number(eps, mean_square.dtype))


@supplies("ops.rms_norm")
def rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """The result, and the reciprocal of the root mean square."""
    out, wide = norm.rms_norm(x, gamma.shape, gamma, epsilon), widened(x)
    axes = axes_of(tuple(range(-gamma.ndim, 0)), x.ndim)
    return out, _inverse_root(average(wide * wide, axes, True), epsilon)


def _follow(states: tuple[Any, Any], values: tuple[Tensor, Tensor], decay: Any) -> tuple[Any, Any]:
    """Moves the running statistics. A layer's take one call, in place of eight. Returns `states`,
    since a graph's gradient may keep a None that follows a write, as a step in Python."""
    if not is_compiling() and _are_a_layers(states) and 0 <= decay <= 1:
        _follow_in_one_call(states, values, decay)
        return states
    for state, value in zip(states, values):
        if state is not None:
            step = scaled(ops.stop_gradient(value), 1 - decay)
            store(state, scaled(like(state, value), decay) + step)
    return states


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
    if not training:
        if running_mean is None or running_var is None:
            fail("ValueError", "batch_norm: needs running_mean and running_var unless training")
        return with_statistics(input, running_mean, running_var, weight, bias, eps)
    out, mean, variance = over_batch(input, weight, bias, eps)
    # An empty batch has no statistics to follow.
    share = momentum * (product(input.shape) > 0)
    _follow((running_mean, running_var), (mean, variance), 1 - share)
    return out


@supplies("F.normalize")
def normalize(input: Tensor, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Tensor:
    x = widened(input)
    return like(x / ops.maximum(vector_norm(x, p, dim, True), number(eps, x.dtype)), input)
