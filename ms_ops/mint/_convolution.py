"""mint's convolution layers on our functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mindspore import Tensor, mint, nn

from .._mindspore.convolution import PADDING_WIDTHS, output_padding_for
from .._ops.convolution.functions import conv1d, conv2d, conv3d, conv_transpose2d
from .._runtime.mixed_precision import call_in_type
from .._switching.supplied.shapes import pad


def _apply(layer: nn.Cell, function: Callable[..., Tensor], x: Tensor) -> Tensor:
    padding = layer.padding
    if layer.padding_mode != "zeros":
        x, padding = pad(x, getattr(layer, PADDING_WIDTHS), layer.padding_mode), 0
    options = layer.stride, padding, layer.dilation, layer.groups
    return call_in_type(layer.amp_dtype, function, x, layer.weight, layer.bias, *options)


class Conv1d(mint.nn.Conv1d):
    """:class:`mindspore.mint.nn.Conv1d` on :func:`ms_ops.conv1d`, with the same checkpoints."""

    amp_dtype = None

    def construct(self, input: Tensor) -> Tensor:
        return _apply(self, conv1d, input)


class Conv2d(mint.nn.Conv2d):
    """:class:`mindspore.mint.nn.Conv2d` on :func:`ms_ops.conv2d`, with the same checkpoints."""

    amp_dtype = None

    def construct(self, input: Tensor) -> Tensor:
        return _apply(self, conv2d, input)


class Conv3d(mint.nn.Conv3d):
    """:class:`mindspore.mint.nn.Conv3d` on :func:`ms_ops.conv3d`, with the same checkpoints."""

    amp_dtype = None

    def construct(self, input: Tensor) -> Tensor:
        return _apply(self, conv3d, input)


class ConvTranspose2d(mint.nn.ConvTranspose2d):
    """:class:`mindspore.mint.nn.ConvTranspose2d` on :func:`ms_ops.conv_transpose2d`."""

    amp_dtype = None

    def construct(self, input: Tensor, output_size: Any = None) -> Tensor:
        extra = output_padding_for(
            self, input, output_size, self.stride, self.padding, self.kernel_size, 2, self.dilation
        )
        rest = self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation
        return call_in_type(self.amp_dtype, conv_transpose2d, input, *rest)
