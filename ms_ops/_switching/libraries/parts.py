"""What the adapters of several libraries share."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, mint, nn, ops

from ..._mindspore.cells import can_be_fused
from ..._ops.move_channels import channels_first, channels_last
from ..._ops.norm import layer_norm, over_last_axes
from ..._runtime.launch import cast, widened


class UnlessIdle:
    """A layer's child of that name, or None while it is a dropout that drops nothing and that no
    hook watches. It is not a `property`, whose source a graph would try to compile."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, layer: Any, owner: type) -> Any:
        if layer is None:
            return self
        child = getattr(layer, self._name)
        is_plain = type(child).construct in (nn.Dropout.construct, mint.nn.Dropout.construct)
        if not is_plain or not can_be_fused(child, layer):
            return child
        drops = child.training and child.p != 0 and getattr(child, "keep_prob", None) != 1
        return child if drops else None


def as_added(mask: Any) -> Any:
    """For a model that adds its mask to the scores, whatever its type."""
    return mask if mask is None or ops.is_floating_point(mask) else ops.cast(mask, ms.float32)


def promoted(x: Tensor, weight: Tensor) -> Tensor:
    """In the type of `weight * x`."""
    if x.dtype == weight.dtype:
        return x
    return cast(x, ms.float64) if weight.dtype == ms.float64 else widened(x)


def scale_channels(x: Tensor, scale: Tensor) -> Tensor:
    """`scale * x`, for channels that are last. MindSpore's broadcast is many times slower."""
    return over_last_axes(promoted(x, scale), scale.shape, scale, None, 0, "scale", "none")


def layer_norm_of_channels(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """Of (N, C, *), over C."""
    return channels_first(layer_norm(channels_last(x), weight.shape, weight, bias, eps))
