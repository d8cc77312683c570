"""Losses."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, mint, ops

from ..._runtime.arguments import is_float, targets_gpu
from ..._runtime.compiling import fail
from ..._runtime.launch import cast, widened
from .activations import log_softmax
from .blocks import average, take_along, total
from .common import (
    along,
    as_float,
    fill,
    is_variable,
    like,
    log_of_one_plus_exp,
    number,
    promoted,
    require_choice,
    scaled,
)
from .indexing import gather, require_in_range
from .table import supplies

_gpu_soft_margin_loss = mint.nn.functional.soft_margin_loss


def _reduce(losses: Tensor, reduction: str, *operands: Tensor) -> Tensor:
    require_choice("a loss", "reduction", reduction, ("none", "mean", "sum"))
    if reduction != "none":
        losses = average(losses) if reduction == "mean" else total(losses)
    return cast(losses, promoted(*operands))


@supplies("F.mse_loss", "mint.nn.MSELoss().mse_loss")
def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    error = widened(as_float(input)) - widened(target)
    return _reduce(error * error, reduction, as_float(input), target)


@supplies("F.l1_loss")
def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    return _reduce(
        ops.abs(widened(as_float(input)) - widened(target)), reduction, as_float(input), target
    )


@supplies("mint.nn.L1Loss.construct")
def _l1_layer(self: Any, logits: Tensor, labels: Tensor) -> Tensor:
    return l1_loss(logits, labels, self.reduction)


@supplies("F.soft_margin_loss")
def soft_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    if targets_gpu():
        return _gpu_soft_margin_loss(input, target, reduction)
    return _reduce(log_of_one_plus_exp(-widened(input) * widened(target)), reduction, input)


@supplies("F.kl_div")
def kl_div(
    input: Tensor, target: Tensor, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    x, y = widened(input), widened(target)
    losses = ops.exp(y) * (y - x) if log_target else y * (ops.log(fill(y, y == 0, 1)) - x)
    if reduction == "batchmean":
        return _reduce(losses / (x.shape[0] if x.ndim else 1), "sum", input, target)
    return _reduce(losses, reduction, input, target)


@supplies("F.cosine_embedding_loss")
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    x, y = widened(input1), widened(input2)
    squares = (total(x * x, -1) + 1e-12) * (total(y * y, -1) + 1e-12)
    cosine = total(x * y, -1) * ops.rsqrt(squares)
    apart = fill(ops.relu(cosine - number(margin, cosine.dtype)), target != -1, 0)
    return _reduce(mint.where(target == 1, 1 - cosine, apart), reduction, input1)


@supplies("F.cross_entropy")
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    if not 0 <= label_smoothing <= 1:
        fail("ValueError", "cross_entropy: label_smoothing must be 0 to 1, got ", label_smoothing)
    axis = min(input.ndim - 1, 1)
    logs = log_softmax(widened(input), axis)
    if not is_float(target):
        loss = _class_loss(logs, target, weight, ignore_index, reduction, label_smoothing)
        return like(loss, input)
    fits = is_variable((input.shape, target.shape)) or target.shape == input.shape
    if not fits or ignore_index >= 0:
        fail("ValueError", "cross_entropy: probabilities need input's shape, and no ignore_index")
    shares = scaled(like(target, logs), 1 - label_smoothing)
    shares = shares + number(label_smoothing / input.shape[axis], logs.dtype)
    return _reduce(-total(shares * _weighted(logs, weight, axis), axis), reduction, input)


@supplies("F.nll_loss")
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """MindSpore's takes only two axes."""
    return like(_class_loss(widened(input), target, weight, ignore_index, reduction, 0.0), input)


def _weighted(logs: Tensor, weight: Tensor | None, axis: int) -> Tensor:
    return logs if weight is None else logs * along(like(weight, logs), axis, logs.ndim)


def _class_loss(
    logs: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    axis = min(logs.ndim - 1, 1)
    wanted = logs.shape[:axis] + logs.shape[axis + 1 :]
    if not is_variable((wanted, target.shape)) and target.shape != wanted:
        fail(
            "ValueError", "cross_entropy: input ", logs.shape, " does not fit target ", target.shape
        )
    is_ignored = target == ignore_index
    classes = fill(target, is_ignored, 0)
    require_in_range("cross_entropy", classes, logs.shape[axis])
    weights = like(~is_ignored, logs)
    if weight is not None:
        weights = weights * gather(like(weight, logs), 0, classes)
    losses = -take_along(logs, axis, classes.unsqueeze(axis)).squeeze(axis) * weights
    if smoothing:
        uniform = -average(_weighted(logs, weight, axis), axis)
        losses = scaled(losses, 1 - smoothing) + scaled(uniform, smoothing)
    losses = fill(losses, is_ignored, 0)
    if reduction == "mean":
        return total(losses) / total(weights)
    return _reduce(losses, reduction, logs)
