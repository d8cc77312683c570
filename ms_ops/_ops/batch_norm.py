"""The norm's kernels over each channel of a whole batch, for mint's batch_norm."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from .._mindspore.state import takes_exact_floats
from .._runtime import glue
from .._runtime.arguments import optional_parameter, require_float
from .._runtime.compiling import has_unknown_rank
from .._runtime.launch import cast, launcher, result_type, widened
from .._runtime.scalars import float_operand
from .move_channels import channels_first, channels_last
from .norm import OPERATOR

_NAME = "batch_norm"
# `to_float` must not round the statistics.
_launch = launcher(OPERATOR, follows_to_float=False)


@takes_exact_floats
def over_batch(x: Tensor, weight: Any, bias: Any, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """The result, and each channel's mean and unbiased variance."""
    out, mean, variance = _launch(
        "BatchNorm", _NAME, _options(weight), _with_planes(x), float_operand(_NAME, "eps", eps),
        optional_parameter(_NAME, "weight", weight, x),
        optional_parameter(_NAME, "bias", bias, x),
    )  # fmt: skip
    return _like_input(out, x), mean, variance


@takes_exact_floats
def with_statistics(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Any, bias: Any, eps: float
) -> Tensor:
    out = _launch(
        "FrozenNorm", _NAME, _options(weight), _with_planes(x), float_operand(_NAME, "eps", eps),
        optional_parameter(_NAME, "running_mean", mean, x),
        optional_parameter(_NAME, "running_var", variance, x),
        optional_parameter(_NAME, "weight", weight, x),
        optional_parameter(_NAME, "bias", bias, x),
    )  # fmt: skip
    return _like_input(out, x)


def _options(weight: Any) -> dict[str, Any]:
    return {"statistics": "batch_variance", "groups": 1, "has_weight": weight is not None}


def _is_matrix(x: Tensor) -> bool:
    return not has_unknown_rank(x.shape) and x.ndim == 2


def _with_planes(x: Tensor) -> Tensor:
    """The kernels are fast on runs of one channel, so a matrix's columns become such runs."""
    require_float(_NAME, "input", x)
    return channels_first(glue.reshape(widened(x), (1, *x.shape))) if _is_matrix(x) else x


def _like_input(out: Tensor, x: Tensor) -> Tensor:
    shaped = glue.reshape_result(channels_last(out), x.shape) if _is_matrix(x) else out
    return cast(shaped, result_type(x))
