"""Losses."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, mint, ops

from ..._runtime.arguments import targets_gpu
from ..._runtime.compiling import fail
from ..._runtime.launch import cast, widened
from .blocks import average, take_along, total
from .common import (
    as_float,
    fill,
    is_variable,
    like,
    log_of_one_plus_exp,
    number,
    promoted,
    require_choice,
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


@supplies("F.nll_loss")
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """MindSpore's takes only two axes."""
    logs, axis = widened(input), min(input.ndim - 1, 1)
    wanted = logs.shape[:axis] + logs.shape[axis + 1 :]
    if not is_variable((wanted, target.shape)) and target.shape != wanted:
        fail("ValueError", "nll_loss: input ", logs.shape, " does not fit target ", target.shape)
    is_ignored = target == ignore_index
    classes = fill(target, is_ignored, 0)
    require_in_range("nll_loss", classes, logs.shape[axis])
    weights = like(~is_ignored, logs)
    if weight is not None:
        weights = weights * gather(like(weight, logs), 0, classes)
    losses = -take_along(logs, axis, classes.unsqueeze(axis)).squeeze(axis) * weights
    losses = fill(losses, is_ignored, 0)
    if reduction == "mean":
        return like(total(losses) / total(weights), input)
    return like(_reduce(losses, reduction, logs), input)
