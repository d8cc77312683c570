"""The twins of MindSpore's convolution layers. On a GPU and for ONNX each is its base class."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, nn, ops

from ..._runtime import glue
from ..._runtime.arguments import require_tensor
from ..._runtime.cpu_only import runs_cpu_kernels
from ..._runtime.mixed_precision import auto_type
from . import settings
from .mixed_precision import convolve_then_add_bias


class _Call:
    """The layer's name, kernel and options. Like the base class, it goes by the layer's primitive.
    It is not a `property`, whose source a graph would try to compile."""

    def __init__(self, name: str, axes: int, primitive: str) -> None:
        self.name, self.axes, self.primitive = name, axes, primitive

    def __get__(self, layer: nn.Cell | None, owner: type) -> Any:
        if layer is None:
            return None
        attributes, is_transposed = vars(layer)[self.primitive].attrs, "Transpose" in self.name
        # That layer calls its primitive once for each group.
        groups = layer.group if self.name == "Conv3d" else attributes["groups"]
        options = settings.of_primitive(self.name, self.axes, attributes, groups, is_transposed)
        return self.name, "ConvTranspose" if is_transposed else "Conv", options


def _apply(layer: nn.Cell, x: Tensor, dtype: Any) -> Tensor:
    name, kernel, options = layer.call
    require_tensor(name, "input", x)
    weight, bias = layer.weight, layer.bias if layer.has_bias else None
    if options["spatial_axes"] == 1:
        weight = glue.reshape(weight, weight.shape[:2] + weight.shape[3:])
    return convolve_then_add_bias(x, weight, bias, name, kernel, options, dtype, layer.amp_dtype)


@settings.constexpr
def _zeros_after(output_padding: Any, pad_mode: str, stride: Any, dilation: Any) -> tuple[int, ...]:
    """That layer's `output_padding` appends zeros, where PyTorch's extends the result."""
    name = "Conv2dTranspose"
    options = settings.transposed_as_in_pytorch(name, 2, stride, 0, output_padding, 1, dilation)
    extra = settings.per_axis(options, "output_padding")
    if any(extra) and pad_mode != "pad":
        raise ValueError(f"{name}: output_padding needs pad_mode 'pad', got {pad_mode!r}")
    return tuple(extra)


class Conv1d(nn.Conv1d):
    """:class:`mindspore.nn.Conv1d` on :func:`ms_ops.conv1d`, with the same checkpoints."""

    call, amp_dtype = _Call("Conv1d", 1, "conv2d"), None

    def construct(self, x: Tensor) -> Tensor:
        if not runs_cpu_kernels():
            return super().construct(x)
        return _apply(self, x, auto_type("nn.Conv1d", x, self.weight))


class Conv2d(nn.Conv2d):
    """:class:`mindspore.nn.Conv2d` on :func:`ms_ops.conv2d`, with the same checkpoints."""

    call, amp_dtype = _Call("Conv2d", 2, "conv2d"), None

    def construct(self, x: Tensor) -> Tensor:
        if not runs_cpu_kernels():
            return super().construct(x)
        return _apply(self, x, auto_type("nn.Conv2d", x, self.weight))


class Conv3d(nn.Conv3d):
    """:class:`mindspore.nn.Conv3d` on :func:`ms_ops.conv3d`, with the same checkpoints."""

    call, amp_dtype = _Call("Conv3d", 3, "conv3d"), None

    def construct(self, x: Tensor) -> Tensor:
        if not runs_cpu_kernels():
            return super().construct(x)
        return _apply(self, x, auto_type("nn.Conv3d", x, self.weight))


class Conv1dTranspose(nn.Conv1dTranspose):
    """:class:`mindspore.nn.Conv1dTranspose` on the kernel of :func:`ms_ops.conv_transpose2d`."""

    call, amp_dtype = _Call("Conv1dTranspose", 1, "conv2d_transpose"), None

    def construct(self, x: Tensor) -> Tensor:
        if not runs_cpu_kernels():
            return super().construct(x)
        return _apply(self, x, auto_type("nn.Conv1dTranspose", x, self.weight))


class Conv2dTranspose(nn.Conv2dTranspose):
    """:class:`mindspore.nn.Conv2dTranspose` on the kernel of :func:`ms_ops.conv_transpose2d`."""

    call, amp_dtype = _Call("Conv2dTranspose", 2, "conv2d_transpose"), None

    def construct(self, x: Tensor) -> Tensor:
        if not runs_cpu_kernels():
            return super().construct(x)
        out = _apply(self, x, auto_type("nn.Conv2dTranspose", x, self.weight))
        extra = _zeros_after(self.output_padding, self.pad_mode, self.stride, self.dilation)
        return ops.Pad(((0, 0), (0, 0), (0, extra[0]), (0, extra[1])))(out) if max(extra) else out


class Conv3dTranspose(nn.Conv3dTranspose):
    """:class:`mindspore.nn.Conv3dTranspose` on the kernel of :func:`ms_ops.conv_transpose2d`."""

    call, amp_dtype = _Call("Conv3dTranspose", 3, "conv3d_transpose"), None

    def construct(self, x: Tensor) -> Tensor:
        if not runs_cpu_kernels():
            return super().construct(x)
        return _apply(self, x, auto_type("nn.Conv3dTranspose", x, self.weight))
